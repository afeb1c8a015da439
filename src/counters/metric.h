/*
 * Named ratios of events, such as instructions per cycle. One table defines them for every command:
 * cpustat and cputrack ask which events a metric needs, and funcstat and report ask which metrics
 * their events allow.
 */
#pragma once

#include "counters/event.h"

struct metric {
    const char *name; /* a column's */
    const char *group;
    const char *formula; /* of event names, numbers, + - * / and brackets, with spaces between */
    int decimals;
    const char *description;
    unsigned models; /* of enum cpu_model; 0 for all */
};

enum { METRIC_MOST_EVENTS = 12 };

/* A metric, and where in some list of events each event in its formula is. */
struct metric_use {
    const struct metric *metric;
    unsigned event_count;
    unsigned events[METRIC_MOST_EVENTS];
    double scales[METRIC_MOST_EVENTS];
};

/*
 * An array of struct metric_use: each metric whose events are all in the list, in one mode, under
 * any of their names. A spec without an event is skipped.
 */
GArray *metrics_allowed_by(const struct event_spec *specs, unsigned count);

/* Fails unless some CPU has a metric or a group of that name. */
bool metrics_check_name(const char *name, GError **error);

/* An array of struct metric: those of that name or group that this CPU may have. Unref it. */
GPtrArray *metrics_named(const char *name);

/* The events in the formula, in order and perhaps repeated. Free with g_strfreev. */
char **metric_event_names(const struct metric *metric);

/* `counts` is in the order of that list. NaN if one of those used is, or a divisor is 0. */
double metric_value(const struct metric_use *use, const double *counts);
