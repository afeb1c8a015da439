/* What a thread, a process or the machine did on each node. */
#pragma once

#include <glib.h>

enum quantity {
    QUANTITY_RMA, /* accesses to another node's memory, from a counter */
    QUANTITY_LMA,
    QUANTITY_CYCLES,
    QUANTITY_INSTRUCTIONS,
    QUANTITY_REMOTE_SAMPLES, /* sampled loads, or pages with hint faults */
    QUANTITY_LOCAL_SAMPLES,
    QUANTITY_ACCESS_OVERFLOWS, /* how many samples RMA and LMA rest on */
    QUANTITY_INSTRUCTION_OVERFLOWS,
    QUANTITY_CPU_NS,
    QUANTITIES,
};

struct usage {
    double of[QUANTITIES];
};

/* Each has a usage for each node. */
struct meter {
    struct usage *open;   /* the interval that is under way */
    struct usage *closed; /* the last one, which views show */
};

static inline struct meter meter_new(int nodes)
{
    return (struct meter){g_new0(struct usage, nodes), g_new0(struct usage, nodes)};
}

static inline void meter_clear(struct meter *meter)
{
    g_free(meter->open);
    g_free(meter->closed);
}

static inline void meter_close(struct meter *meter, int nodes)
{
    *meter = (struct meter){.open = meter->closed, .closed = meter->open};
    memset(meter->open, 0, nodes * sizeof *meter->open);
}

static inline void usage_add(struct usage *sum, const struct usage *part)
{
    for (int i = 0; i < QUANTITIES; i++)
        sum->of[i] += part->of[i];
}

static inline struct usage usage_sum(const struct usage *by_node, int nodes)
{
    struct usage sum = {0};
    for (int node = 0; node < nodes; node++)
        usage_add(&sum, &by_node[node]);
    return sum;
}
