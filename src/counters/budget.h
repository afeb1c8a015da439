/*
 * How one CPU's probes share its time. Arithmetic only.
 *
 * Periods stay as they were asked for while their interrupts take up to a quarter of the CPU, since
 * a longer period blurs what a predicate selects. Beyond that they must grow anyway, and then they
 * grow until the interrupts take a tenth. Probes that need less than an equal part of it keep their
 * periods, and the others divide the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUDGET_TOLERATED 0.25
#define BUDGET_GOVERNED 0.10

/* A stride is a period as a multiple of COUNT. */
struct demand {
    double rate;    /* events a nanosecond */
    double cost_ns; /* of one firing */
    uint64_t count;
    uint64_t least_stride;
    uint64_t step; /* strides are multiples of this */

    uint64_t stride;    /* in: the one in force, or 0; out: the one to use */
    bool is_rationed;   /* in and out: the CPU's probes ask for more than is tolerated */
    double shortest_ns; /* out: firings closer together than this call for a new plan */
};

/* The kernel throttles an event that fires more than `sample_rate` times a second. */
void budget_plan(struct demand *const *demands, size_t count, uint64_t sample_rate);

/* The smallest multiple of `step` that makes a period of at least `period`. */
uint64_t budget_stride(double period, uint64_t count, uint64_t step);
