/*
 * Inside the sampler: a probe, and its counter on each CPU. Between sampler_start() and
 * sampler_stop() all of this belongs to the governor's thread.
 */
#pragma once

#include "counters/budget.h"
#include "counters/sampler.h"
#include "counters/setup.h"

struct counter {
    struct probe *probe;
    int cpu;
    int fd;            /* -1 while closed */
    int leader_fd;     /* -1 unless the event needs a group leader */
    struct ring *ring; /* NULL if the event raises no interrupts */
    volatile struct sampler_cell *cell;
    struct demand demand;
    double handler_ns; /* what the program has lately taken for a firing */

    uint64_t throttled_at; /* on the kernel's perf clock; 0 while it is not throttled */
    uint64_t throttle_seen_at;
    uint64_t checked_at; /* when it was last known to be counting */
    uint64_t checked_enabled_ns;

    /* The cell as the governor last saw it. */
    struct sampler_mark reviewed;
    uint64_t reviewed_firings;
    uint64_t reviewed_windows;
    uint64_t patrolled_firings;
};

struct probe {
    struct sampler_request request; /* with its own label, and a reference to the event */
    guint index;
    GArray *setups;
    int program_fd;
    bool awaits_cpu; /* a CPU was listed as online, but not ready for events */
    double interrupt_ns;
    double pace;                    /* events a nanosecond in plain code */
    double shortest_period;         /* from which the governor can still brake a burst */
    struct counter *counters;       /* by CPU */
    struct sampler_account account; /* complete once every counter is closed */
};

struct sampler {
    GPtrArray *probes;
    int cpu_limit;
    GArray *online;
    uint64_t first_sample_rate;
    uint64_t sample_rate;
    bool is_gauged;            /* the cost of interrupts has been measured */
    struct governor *governor; /* NULL unless sampling */
    int failure_fd;
    GError *failure;
};

static inline bool probe_is_governed(const struct probe *probe)
{
    return sampler_governs(&probe->request);
}

/* Opens the probe's event on the counter's CPU, disabled, if that CPU has it and is still online.
 */
bool counter_open(struct counter *counter, GError **error);
bool counter_attach(struct counter *counter, GError **error);
bool counter_enable(struct counter *counter, GError **error);
void counter_disable(struct counter *counter);

/* Begins a new period, of the stride in the counter's demand. This also ends throttling. */
bool counter_restart(struct counter *counter, GError **error);

/* Reads the kernel's records. Returns whether the counter is throttled now. */
bool counter_drain(struct counter *counter);

enum counter_health {
    COUNTER_COUNTING,
    COUNTER_DISPLACED, /* the PMU has no room for it */
    COUNTER_DETACHED,  /* its CPU has been offline, which ends an event for good */
};

/* `now` is from before the call. *stopped_ns is how long ago a detached counter stopped. */
enum counter_health counter_check(struct counter *counter, uint64_t now, uint64_t *stopped_ns);

/* Adds the counter's figures to the probe's account. */
void counter_close(struct counter *counter);

/* Runs the statement that follows with `counter` set to each of the probe's open counters. */
#define FOR_EACH_COUNTER(counter, sampler, probe)                                            \
    for (struct counter *counter = (probe)->counters;                                        \
         (probe)->counters && counter < (probe)->counters + (sampler)->cpu_limit; counter++) \
        if (counter->fd >= 0)

/* Opens the counters that the online CPUs lack, and adds them to `opened` if that is not NULL. */
bool sampler_open_missing(struct sampler *sampler, GPtrArray *opened, GError **error);

/* kernel.perf_event_max_sample_rate, and its value until the kernel lowers it. */
enum { USUAL_SAMPLE_RATE = 100000 };
uint64_t sampler_read_sample_rate(void);
