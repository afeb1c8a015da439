/* Sites that fire when a counter or a clock overflows: what cpc, profile and tick probes share. */
#pragma once

#include "providers/provider.h"

/*
 * Plans the probe's site. With `periods_per_firing`, the probe is a tick: it fires once for that
 * many periods, on one CPU. Otherwise its firings are weighted.
 */
bool overflow_plan(struct catalog *catalog, struct probe *probe, struct event_spec spec,
                   uint64_t periods_per_firing, GError **error);
bool overflow_attach(struct catalog *catalog, struct site *site, GError **error);
bool overflow_typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                             struct typed_argument *argument);
