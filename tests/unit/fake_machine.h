/* Stands in another machine's /sys, /proc and /etc, and its kernel's perf events, through `os`. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Loads tests/fixtures/machines/NAME.txt, in which "[FOLDER]" is followed by "FILE CONTENT" lines.
 * The files follow what the kernel's drivers publish, with only the entries that tests need.
 */
void fake_machine_use(const char *name);
void fake_machine_write(const char *path, const char *content);
void fake_machine_delete(const char *path);

/* A cmocka teardown. It fails if an event is still open. */
int fake_machine_remove(void **state);

struct fake_event {
    struct perf_event_attr attr;
    int fd;
    int cpu;
    int group_fd;
    int program_fd;
    bool is_displaced; /* in the error state of a pinned event without a counter */
    uint64_t count;
    uint64_t enabled_at;
    uint64_t stopped_at;
    unsigned restarts;
    struct perf_event_mmap_page *ring;
    size_t ring_size; /* with its first page */
};

struct fake_kernel {
    unsigned counters; /* for hardware events, on each CPU */
    int (*refuse)(const struct perf_event_attr *attr, int cpu); /* gives an errno, or 0 */
    /* Changes the count, the time enabled and the time running that a read gives. */
    void (*measure)(const struct fake_event *event, uint64_t reading[3]);
    int calls_left; /* the call that takes this from 1 to 0 fails */
};

extern struct fake_kernel fake_kernel;

/* Hold this while looking at events during sampling: the governor's thread uses them too. */
extern GRecMutex fake_kernel_lock;

/* The open event with that program on that CPU, or NULL. */
struct fake_event *fake_event_find(int program_fd, int cpu);
/* The first open event on that CPU with that type and config, or NULL. */
struct fake_event *fake_event_of(uint32_t type, uint64_t config, int cpu);
unsigned fake_event_count(void);

/* Writes a record into the event's ring, and wakes its reader. The second one holds a time. */
void fake_event_write(struct fake_event *event, uint32_t type, const uint64_t *words, size_t count);
void fake_event_record(struct fake_event *event, uint32_t type, uint64_t time);
