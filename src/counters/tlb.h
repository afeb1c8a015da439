/*
 * TLB misses in the terms of Solaris's trapstat. Its `tlb` is the first-level TLB, and its `tsb`,
 * a cache behind that, is the second level: a miss there is a page walk.
 */
#pragma once

#include "counters/roster.h"

enum tlb_side { TLB_INSTRUCTIONS, TLB_DATA, TLB_SIDES };

struct tlb_figure {
    double value;       /* NaN if there is none */
    const char *reason; /* why the CPU cannot give it; NULL if it just was not counted */
    double share;       /* of the time for which its events were counted */
    bool is_estimate;
};

/* The figures of one CPU, mode and page size. */
struct tlb_line {
    struct tlb_figure misses[TLB_SIDES];
    struct tlb_figure walks[TLB_SIDES];
    struct tlb_figure walk_time[TLB_SIDES]; /* as a share of the CPU's */
};

struct tlb_plan;

/* NULL if the machine has no PMU. */
struct tlb_plan *tlb_plan_new(bool by_size);
void tlb_plan_free(struct tlb_plan *plan);
struct roster *tlb_plan_roster(const struct tlb_plan *plan);

/* An array of char *: how the figures differ from their titles. */
const GPtrArray *tlb_plan_notes(const struct tlb_plan *plan);

/*
 * The page sizes, in bytes, by which a kind of core is counted, ending with 0; just that if none.
 * `core` is its PMU's name, or NULL where all cores are alike.
 */
const uint64_t *tlb_plan_sizes(const struct tlb_plan *plan, const char *core);

/* From one CPU's figures for the roster. The size 0 stands for all. */
struct tlb_line tlb_plan_line(struct tlb_plan *plan, const char *core, enum event_mode mode,
                              uint64_t size, const struct figure *figures);

/* A sum is missing if any part is. */
void tlb_figure_add(struct tlb_figure *sum, struct tlb_figure part);
