/*
 * Keeps the placements of running processes fresh, within a small share of one CPU. A large process
 * takes long to read, so it is read seldom, and on a thread of its own.
 */
#pragma once

#include "numa/census.h"

struct placer;

struct placer *placer_new(const struct topology *topology, GError **error);
void placer_free(struct placer *placer);

/* Reads what is due. A reading that takes longer than `patience_ns` is taken up the next time. */
void placer_update(struct placer *placer, const struct census *census, uint64_t patience_ns);

/* Reads this one now, whatever that costs. */
void placer_insist(struct placer *placer, struct process *process, uint64_t patience_ns);
