/* A count, and what is known of the time that it stands for. */
#pragma once

#include <math.h>

#include "counters/perf.h"

struct figure {
    double value;        /* scaled up, where the event had a counter for only part of the time */
    uint64_t enabled_ns; /* for which it was wanted */
    uint64_t running_ns; /* for which it had a counter */
    uint64_t owed_ns;    /* in which it never had one, so that `value` does not stand for them */
    uint64_t
        unsure_ns; /* before a new thread was told from its creator; these are not scaled for */
    bool is_known; /* false where the event does not exist */
};

static inline struct figure figure_of(struct perf_reading reading, double scale)
{
    if (!reading.running_ns)
        return (struct figure){
            .enabled_ns = reading.enabled_ns, .owed_ns = reading.enabled_ns, .is_known = true};
    uint64_t running = MIN(reading.running_ns, reading.enabled_ns);
    double stretch = running ? (double)reading.enabled_ns / (double)running : 1;
    return (struct figure){.value = (double)reading.count * scale * stretch,
                           .enabled_ns = reading.enabled_ns,
                           .running_ns = running,
                           .is_known = true};
}

/* For figures from different places. */
static inline void figure_add(struct figure *sum, struct figure part)
{
    sum->value += part.value;
    sum->enabled_ns += part.enabled_ns;
    sum->running_ns += part.running_ns;
    sum->owed_ns += part.owed_ns;
    sum->unsure_ns += part.unsure_ns;
    sum->is_known |= part.is_known;
}

/* For one place's next interval. That pays what is owed, so `value` never has to fall. */
static inline void figure_extend(struct figure *total, struct figure next)
{
    if (next.running_ns) {
        total->value += next.value * (double)total->owed_ns / (double)next.enabled_ns;
        total->owed_ns = 0;
    }
    figure_add(total, next);
}

/* Without a guess at what is owed: a total that never falls. */
static inline struct figure figure_settled(struct figure figure)
{
    figure.owed_ns = 0;
    return figure;
}

/* NaN if the event was wanted and never counted. */
static inline double figure_value(struct figure figure)
{
    if (!figure.is_known || (figure.enabled_ns && !figure.running_ns))
        return NAN;
    return figure.owed_ns ? figure.value * (double)figure.enabled_ns /
                                (double)(figure.enabled_ns - figure.owed_ns)
                          : figure.value;
}

/* The share of the time for which it was counted. */
static inline double figure_share(struct figure figure)
{
    if (!figure.is_known)
        return NAN;
    return figure.enabled_ns ? (double)figure.running_ns / (double)figure.enabled_ns : 1;
}
