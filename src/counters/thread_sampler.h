/*
 * Sampling without privilege: events that follow some threads and what they start, and samples
 * that hold a copy of the user's stack. The kernel does not let the periods of such events change,
 * so there is no governor; what a full buffer or throttling loses is in the account.
 *
 * The order of calls: new, add for each event, start, read, stop, read, the account, and free.
 */
#pragma once

#include <sys/types.h>

#include "counters/sample.h"
#include "counters/sampler.h"

struct thread_sampler;

struct thread_account {
    uint64_t period;
    unsigned precision;
    uint64_t events; /* a clock's cover both modes */
    uint64_t lost_samples;
    uint64_t throttlings;
    bool lacked_counter; /* for some of the time */
};

/* The modes that this process may sample in its own threads; 0 and the reason if none. */
enum event_mode thread_sampler_allowed_modes(GError **error);

struct thread_sampler *thread_sampler_new(void);
void thread_sampler_free(struct thread_sampler *sampler);

/* Indexes count from 0. With `takes_stacks`, samples have registers and stacks. */
bool thread_sampler_add(struct thread_sampler *sampler, const struct sampler_request *request,
                        GError **error);

/* `threads` holds pid_t. */
bool thread_sampler_start(struct thread_sampler *sampler, const GArray *threads, GError **error);
void thread_sampler_stop(struct thread_sampler *sampler);

/* Becomes readable as a buffer starts to fill. */
int thread_sampler_fd(const struct thread_sampler *sampler);

/* Takes at most a buffer's worth from each CPU, however fast they come. False after a loss. */
bool thread_sampler_read(struct thread_sampler *sampler,
                         void (*take)(int index, const struct perf_sample *sample, void *data),
                         void *data);

struct thread_account thread_sampler_account(const struct thread_sampler *sampler, int index);

/* Appends how what is counted falls short of the event's name, if it does. */
void thread_sampler_remark(const struct thread_sampler *sampler, int index, GString *line);
