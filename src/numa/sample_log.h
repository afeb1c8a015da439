/*
 * A process's recent samples of one kind, in bounded memory. When there are too many, a fair part
 * of them stands for all, with greater weights.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "counters/sample.h"

struct logged_sample {
    uint64_t time, pc;
    uint64_t address; /* of the data; 0 if it is not known */
    GBytes *frames;   /* as bpf/unwind_walk.h describes them; or NULL */
    double weight;
    uint32_t latency; /* in cycles; 0 if it is not known */
    pid_t tid;
    int16_t home; /* the node of the data, or NO_NODE */
    enum data_source source;
};

/* Starts zeroed. */
struct sample_log {
    GArray *samples;
    unsigned thinning; /* one sample in two to the power of this is kept */
};

/* Returns the copy, which owns any frames that it is then given; or NULL if it is passed over. */
struct logged_sample *sample_log_add(struct sample_log *log, struct logged_sample sample);

void sample_log_forget_before(struct sample_log *log, uint64_t time);
void sample_log_clear(struct sample_log *log);

#define FOR_EACH_SAMPLE(sample, log)                                                              \
    for (const struct logged_sample *sample = (log)->samples ? (void *)(log)->samples->data       \
                                                             : NULL,                              \
                                    *sample##_end = sample ? sample + (log)->samples->len : NULL; \
         sample != sample##_end; sample++)
