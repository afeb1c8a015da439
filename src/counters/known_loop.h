/* Tries counters on code whose events are known. Some virtual PMUs open events and count nothing.
 */
#pragma once

#include "counters/perf.h"

enum { KNOWN_LOOP_INSTRUCTIONS = 200000, KNOWN_LOOP_BRANCHES = KNOWN_LOOP_INSTRUCTIONS / 2 };

enum known_loop {
    LOOP_EXACT,  /* those instructions and branches, and a few to start and stop the counter */
    LOOP_VARIED, /* loads, stores, cache and TLB misses, mispredictions and stalls */
};

/*
 * Counts the event in this thread's user mode while it runs a loop, on a CPU that has the
 * encoding. Takes under a millisecond. False if the event got no counter.
 */
bool known_loop_count(const struct encoding *encoding, enum known_loop loop, uint64_t *count);
