/* The kernel's records of what happens to address spaces, from all CPUs, in order of time. */
#pragma once

#include "symbols/procfs.h"

enum change_kind {
    CHANGE_MAP,
    CHANGE_EXEC,
    CHANGE_FORK,
    CHANGE_EXIT, /* of the first thread; others may run on */
    CHANGE_LOST, /* records are missing between `lost_since` and `time` */
};

struct change {
    enum change_kind kind;
    uint64_t time;
    pid_t pid;
    pid_t parent;                /* fork; 0 if it is outside our pid namespace */
    struct code_mapping mapping; /* map */
    uint64_t lost_since, lost_count;
};

struct sideband;

/* `threads` (of pid_t) and what they start; or, for NULL, the whole machine. */
struct sideband *sideband_open(const GArray *threads, bool wants_data, GError **error);
void sideband_close(struct sideband *sideband);

/* Sleeps until it is time to read, or `stop_fd` is readable. May run beside a read. */
void sideband_wait(struct sideband *sideband, int stop_fd);

/* Hands over every change up to `now`, a time that has passed. */
void sideband_read(struct sideband *sideband, uint64_t now,
                   void (*apply)(const struct change *change, void *data), void *data);
