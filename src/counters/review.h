/* The governor's decisions about periods. */
#pragma once

#include "counters/probe.h"

/* Sets each probe's cost, pace and shortest period, measuring them only if the budget is in doubt.
 */
void review_prepare(struct sampler *sampler);

/* Updates the estimates of one CPU's counters from their cells, and gives them new periods. */
bool review_cpu(struct sampler *sampler, int cpu, GError **error);

/* The most firings a second that can last. */
uint64_t review_highest_rate(const struct probe *probe);

/* Whether some counter waits for its event to calm down. */
bool review_is_pending(const struct sampler *sampler);
