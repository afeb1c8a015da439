/*
 * Turns samples into an experiment's records. An address becomes a place in a file at once, while
 * the history of its process is known; each stack is written once, and then only counted.
 */
#pragma once

#include "profile/naming.h"
#include "profile/plan.h"
#include "profile/store.h"
#include "symbols/spaces.h"

struct sample {
    const struct channel *channel;
    uint64_t periods;
    pid_t pid, tid;
    uint64_t time, pc, data_address, page_size;
    /* The innermost first; the user's as bpf/unwind_walk.h describes them. */
    const uint64_t *kernel_frames, *user_frames;
    size_t kernel_depth, user_depth;
};

struct recorder;

/*
 * Takes over `naming`. `command` and `method` say what is sampled, and how. Free it before the
 * store and the spaces.
 */
struct recorder *recorder_new(struct store *store, struct spaces *spaces, struct naming *naming,
                              const struct plan *plan, const char *command, const char *method);
void recorder_free(struct recorder *recorder);

void recorder_add(struct recorder *recorder, const struct sample *sample);

/* Events whose samples found no room. `all_periods` counts from the start. */
void recorder_set_lost(struct recorder *recorder, const struct channel *channel,
                       uint64_t all_periods);

/* Tells a channel's true total, at the end. What no sample stands for is recorded as such. */
void recorder_set_total(struct recorder *recorder, const struct channel *channel, uint64_t events);

/* For the experiment and for standard error. */
void recorder_note(struct recorder *recorder, const char *format, ...) G_GNUC_PRINTF(2, 3);

uint64_t recorder_sample_count(const struct recorder *recorder);

/* Each writes what there is so far. Only a finished experiment is whole. */
void recorder_flush(struct recorder *recorder, uint64_t duration_ns);
void recorder_finish(struct recorder *recorder, uint64_t duration_ns);
