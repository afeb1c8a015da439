/* How to sample an event on each kind of core, found by trying what the kernel accepts. */
#pragma once

#include "counters/perf.h"
#include "counters/sampler.h"

struct setup {
    const struct encoding *encoding;
    struct perf_event_attr attr;
    uint64_t step;      /* the hardware takes periods that are multiples of `step` times COUNT */
    bool is_per_thread; /* it is tried on this thread, which takes no privilege */
    bool has_leader;
    struct perf_event_attr leader; /* an event that must head the sampled one's group */
};

/* An array of struct setup for the kinds of core that can sample as requested: one at least. */
GArray *setup_find(const struct sampler_request *request, GError **error);

/* The one for a CPU's kind of core, or NULL. */
const struct setup *setup_on_cpu(const GArray *setups, int cpu);

/* The lowest precise_ip among them. */
unsigned setup_precision(const GArray *setups);

/* Appends, if it is so, that they count something else than the name says, or not everywhere. */
void setup_remark_on_coverage(GString *line, const struct event *event, const GArray *setups);

/* Returns the event's descriptor, or -1 and errno. *leader_fd is -1 if there is no leader. */
int setup_open(const struct setup *setup, uint64_t period, int cpu, int *leader_fd);
