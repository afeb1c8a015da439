/*
 * The governor keeps each CPU's interrupts within the budget (counters/budget.h). It reviews the
 * cells a few times a second, which disturbs no other CPU, and at once when a program sees its
 * firings come too fast and wakes it.
 *
 * A period that suits a quiet event is dangerous when the event bursts. Two things make it safe.
 * The alarm comes within two windows of at most 16 firings, long before the kernel throttles. And
 * no period is ever so short that handlers alone could cause the next interrupt, so the governor's
 * thread gets to run even if there is only one CPU.
 */
#pragma once

#include "counters/probe.h"

/* Enables the counters at periods that the budget allows, and starts the thread. */
bool governor_start(struct sampler *sampler, GError **error);

/* Ends the thread, and closes the counters. A failure is left in the sampler. */
void governor_stop(struct sampler *sampler);
