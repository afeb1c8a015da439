/*
 * One event, sampled on every CPU into rings, without BPF.
 *
 * It is not pinned: it gives way to scripts' probes, and the kernel rotates it. Each sample tells
 * how many events it stands for, so totals stay right when the event is rotated, when samples are
 * lost, and when a CPU's period is lengthened to keep to the rate.
 */
#pragma once

#include "counters/sample.h"

struct cpu_stream;

struct stream_request {
    struct event *event; /* the stream takes its own reference */
    unsigned fields;     /* of enum event_field; with any, samples have a physical address too */
    uint64_t period;     /* the shortest */
    unsigned rate;       /* samples a second on one CPU, beyond which its period grows */
    int epoll_fd;        /* is made readable as a ring starts to fill */

    /*
     * `weight` is the number of events. With `fields`, where the hardware picks only some of them,
     * it is the sample's period as a multiple of the shortest.
     */
    void (*take)(const struct perf_sample *sample, int cpu, double weight, void *data);
    void *data;
};

struct cpu_stream *cpu_stream_open(const struct stream_request *request, GError **error);
void cpu_stream_free(struct cpu_stream *stream);

void cpu_stream_read(struct cpu_stream *stream);

/* From now on samples have, or no longer have, the user's registers and stack. */
bool cpu_stream_take_stacks(struct cpu_stream *stream, bool takes_stacks, GError **error);

struct stream_account {
    double share; /* of the time for which it had a counter, on the CPU where that is least */
    uint64_t lost_samples, throttlings;
    bool has_moved; /* ever */
};

/* What happened since the last call. It also follows the CPUs that came or went meanwhile. */
bool cpu_stream_review(struct cpu_stream *stream, struct stream_account *account, GError **error);
