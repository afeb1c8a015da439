/* What one -c option of cpustat or cputrack, together with -M, asks to see. */
#pragma once

#include "counters/metric.h"
#include "counters/roster.h"

enum set_column_kind {
    SET_COUNT,      /* of one entry */
    SET_DIFFERENCE, /* a count too, but worked out like a metric */
    SET_METRIC,
};

struct set_column {
    enum set_column_kind kind;
    char *name;
    int pic;               /* the counter that it was given as, or -1 */
    bool is_helper;        /* counted only for a metric's sake */
    struct metric_use use; /* a count's has one event and no metric */
};

struct event_set {
    char *text;
    struct roster *roster;
    GPtrArray *columns;
    GPtrArray *notes;     /* where what is counted is not quite what was asked for */
    enum event_mode mode; /* of the events that have none of their own */
};

/* What was written. */
struct set_request {
    GPtrArray *specifications; /* see counters/set_syntax.h */
    GPtrArray *metrics;        /* each the name of a metric or of a group */
    bool adds_timestamp_counter;
};

/* An array of struct event_set: one for each specification, or else a single one. Unref it. */
GPtrArray *event_sets_new(const struct set_request *request, enum roster_scope scope,
                          GError **error);
