/*
 * The smallest COUNT that a probe may ask for. It depends on the kind of event, and catches a slip
 * of the finger; what protects the machine is the governor, whatever the minimum.
 */
#pragma once

#include "counters/event.h"

struct minimums;

/* The defaults, changed by the file that $CPCTRACE_CONFIG names, or else /etc/cpctrace.conf. */
struct minimums *minimums_load(GError **error);
void minimums_free(struct minimums *minimums);

/* Takes "EVENT:N", or several with commas between: the value of -x cpcmin. The last one wins. */
bool minimums_set(struct minimums *minimums, const char *setting, GError **error);

uint64_t minimums_get(const struct minimums *minimums, const struct event *event);
uint64_t minimums_get_by_name(const struct minimums *minimums, const char *name,
                              enum event_kind kind);
bool minimums_check(const struct minimums *minimums, const struct event_spec *spec, GError **error);
