/*
 * Measurements that the governor plans from. An interrupt costs a microsecond or two on bare metal
 * and ten times that under some hypervisors, so no fixed rate suits both. Each of these holds the
 * calling thread on one CPU for about half a millisecond at most, and returns `otherwise` on
 * failure.
 */
#pragma once

#include "counters/encoding.h"

/* What a timer's interrupt, or else a counter's, takes from the code that it interrupts, in ns. */
double gauge_interrupt_cost(bool of_timer, double otherwise);

/* How many events a nanosecond plain code causes: code that misses no cache, like a handler's. */
double gauge_pace(const struct encoding *encoding, double otherwise);
