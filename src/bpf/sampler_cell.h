/*
 * What a probe's overflow program and the sampler (counters/sampler.h) share on one CPU. Compiles
 * for BPF and for the host. A probe cannot interrupt itself, so each field has one writer.
 *
 * The program calls sampler_cell_weigh() first and sampler_cell_charge() last.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A point in a probe's run, or the difference of two. */
struct sampler_mark {
    uint64_t ns;
    uint64_t periods;
    uint64_t handler_ns;
};

struct sampler_cell {
    /* Written by the sampler. */
    uint64_t count;       /* the period that was asked for */
    uint64_t stride;      /* the period in force, as a multiple of `count` */
    uint64_t changes;     /* how often the sampler has changed the period */
    uint64_t window;      /* firings between looks at the time; 0 if the probe is not governed */
    uint64_t window_ns;   /* a window that passes faster than this wakes the governor */
    uint64_t counts_time; /* a clock: its count stops while it is throttled, but time does not */
    uint64_t padding[2];

    /* Written by the program. */
    uint64_t firings;
    uint64_t periods;    /* the sum of all weights */
    uint64_t repaired;   /* periods whose own firing never came */
    uint64_t lengthened; /* periods that a longer period in force left without a firing */
    uint64_t handler_ns; /* time spent in the program */
    uint64_t changes_seen;
    uint64_t window_firings;
    struct sampler_mark window_began;
    struct sampler_mark hurried; /* the last window that woke the governor */
    uint64_t hurried_windows;
    uint64_t more_padding[2];
};

/*
 * Whole periods that the counter has advanced beyond what earlier firings were credited with.
 * Interrupts come early and late, so an advance near the expected one counts as expected, and the
 * difference waits for a later firing. The total is never a whole period off.
 */
static inline uint64_t sampler_cell_periods_due(const struct sampler_cell *cell, uint64_t counter,
                                                uint64_t stride)
{
    uint64_t count = cell->count;
    uint64_t credited = cell->periods * count;
    uint64_t expected = credited + stride * count;
    uint64_t generous = counter + count / 8;
    if (counter + count / 2 >= expected && generous < expected + count)
        return stride;
    return generous > credited ? (generous - credited) / count : 0;
}

static inline void sampler_cell_account(struct sampler_cell *cell, uint64_t weight, uint64_t stride)
{
    uint64_t changes = cell->changes;
    uint64_t intervals = (weight + stride / 8) / stride;
    /* After a change of the period, a long interval is the sampler's doing. */
    uint64_t missed = intervals > 1 && changes == cell->changes_seen ? (intervals - 1) * stride : 0;
    cell->changes_seen = changes;
    cell->firings++;
    cell->periods += weight;
    cell->repaired += missed;
    cell->lengthened += weight - 1 - missed;
}

/* Whether firings come faster than the governor allowed, or the program takes a third of the CPU.
 */
static inline bool sampler_cell_is_hurried(struct sampler_cell *cell, uint64_t now)
{
    if (!cell->window || ++cell->window_firings < cell->window)
        return false;
    struct sampler_mark window = {
        .ns = now - cell->window_began.ns,
        .periods = cell->periods - cell->window_began.periods,
        .handler_ns = cell->handler_ns - cell->window_began.handler_ns,
    };
    cell->window_firings = 0;
    cell->window_began = (struct sampler_mark){now, cell->periods, cell->handler_ns};
    if (window.ns >= cell->window_ns && window.ns >= 3 * window.handler_ns)
        return false;
    cell->hurried = window;
    cell->hurried_windows++;
    return true;
}

/*
 * The number of requested periods that this firing stands for: normally 1, and 0 for a firing to
 * skip. `counter` and `enabled` come from bpf_perf_prog_read_value(), which zeroes them when it
 * fails. If *wake is set, the program must return 1, whatever the weight; otherwise 0.
 */
static inline uint64_t sampler_cell_weigh(struct sampler_cell *cell, uint64_t counter,
                                          uint64_t enabled, bool *wake)
{
    uint64_t stride = cell->stride;
    uint64_t position = cell->counts_time ? enabled : counter;
    uint64_t weight = position ? sampler_cell_periods_due(cell, position, stride) : stride;
    if (weight)
        sampler_cell_account(cell, weight, stride);
    *wake = position && sampler_cell_is_hurried(cell, enabled);
    return weight;
}

/* Tells the governor how long the program ran, by bpf_ktime_get_ns() at its start and its end. */
static inline void sampler_cell_charge(struct sampler_cell *cell, uint64_t nanoseconds)
{
    cell->handler_ns += nanoseconds;
}
