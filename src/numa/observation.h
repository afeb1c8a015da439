/* One sample, from whichever source. */
#pragma once

#include "numa/sample_log.h"
#include "numa/usage.h"
#include "symbols/stack_walker.h"

/* The first ones are counters, in the order of their quantities. */
enum feed {
    FEED_RMA = QUANTITY_RMA,
    FEED_LMA = QUANTITY_LMA,
    FEED_CYCLES = QUANTITY_CYCLES,
    FEED_INSTRUCTIONS = QUANTITY_INSTRUCTIONS,
    FEED_ACCESSES, /* loads or hint faults: these have data addresses */
    FEED_CLOCK,
    FEEDS,
};

struct observation {
    enum feed feed;
    pid_t pid;
    int node; /* of its CPU, or NO_NODE */
    struct logged_sample sample;
    struct stack_copy *stack; /* or NULL */
};

struct observer {
    void (*observe)(const struct observation *observation, void *data);
    void *data;
};
