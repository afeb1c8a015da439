/* A survey of a fake machine with two nodes of two CPUs and 16 GiB each, and fake processes. */
#pragma once

#include "fake_counting.h"
#include "numa/view.h"

/* Above any real pid, so that the real kernel knows nothing of them. */
enum { FIRST_PID = 5000001, FAKE_SECONDS = 10, FAKE_CODE = 0x401000 };

#define FAKE_HEAP UINT64_C(0x10000000000)
#define FAKE_TABLE UINT64_C(0x20000000000)

struct fake_process {
    pid_t pid;
    const char *name;
    int cpus[4]; /* of each thread */
    unsigned threads;
    unsigned busy_percent;        /* of each thread */
    unsigned heap_mib[2];         /* on each node */
    unsigned table_mib[2];        /* a second area, which is shared */
    const char *policy, *allowed; /* default, and all CPUs */
    unsigned ticks, reaped_ticks;
};

extern struct survey *survey;

/* Takes a fixture's name. The processes must outlive the test. */
void fake_numa_use(const char *machine, struct fake_process *processes, size_t count);
void fake_numa_start(void);

/* A cmocka teardown. */
int fake_numa_remove(void **state);

/* FAKE_SECONDS pass, in which the processes run, and the interval is closed. */
void fake_numa_pass_interval(void);
void fake_numa_end_process(struct fake_process *process);

/* So many samples, each after `step` more events, with a counter for `share` of the time. */
void fake_overflows(struct fake_event *event, pid_t pid, unsigned count, uint64_t step,
                    double share);

struct fake_load {
    pid_t pid;
    uint64_t pc, address, latency, source;
    int home; /* gives the physical address; or NO_NODE for none */
};

void fake_loads(struct fake_event *event, unsigned count, struct fake_load load);

/* A view as the screen has it, with its remarks. Valid until the next call. */
const char *fake_numa_show(struct page page);
