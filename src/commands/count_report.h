/*
 * The table of cpustat and cputrack. The command adds the columns and cells that say when and
 * where, and these functions add the figures.
 *
 * Text has a column for each counter, as on Solaris. CSV and JSON have one for each event, and
 * another for the share of the time for which it was counted. Prometheus gets series instead.
 */
#pragma once

#include "commands/count_options.h"

struct count_report {
    GPtrArray *sets;
    struct printer *printer;
    struct sheet *sheet;
    bool is_text, is_prometheus;

    GPtrArray *slots;            /* the columns of figures */
    struct sheet *metric_series; /* `sheet` has the events' */
    bool publishes_each_interval;
};

/* Looks the events up, and opens the output. The name is that of the rows in JSON. */
struct count_report *count_report_open(const struct count_options *options, enum roster_scope scope,
                                       const struct print_options *print, const char *name,
                                       GError **error);

/* Writes what is left and frees it. Returns `has_gone_well`, unless that fails. */
bool count_report_close(struct count_report *report, bool has_gone_well, GError **error);

void count_report_add_columns(struct count_report *report);
/* `index` is the set's. */
void count_report_add_figures(struct count_report *report, unsigned index,
                              const struct figure *figures);
bool count_report_flush(struct count_report *report, GError **error);

/* Series are named cpctrace_SUBJECT_..., and have these labels, which end with NULL, and others. */
void count_report_name_series(struct count_report *report, const char *subject,
                              const char *const *labels);

/* A value for each label, or NULL for none. Counters come from `totals`, and metrics from `latest`.
 */
void count_report_add_series(struct count_report *report, unsigned index, const char *const *values,
                             const struct figure *totals, const struct figure *latest);

/* For use with Solaris's columns. */
#define TIME_COLUMN ((struct column){"time", .width = 7, .decimals = 3})

static inline struct event_set *count_report_set(const struct count_report *report, unsigned index)
{
    return report->sets->pdata[index];
}
