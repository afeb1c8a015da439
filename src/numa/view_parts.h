/* What the files that build views share. */
#pragma once

#include "numa/view.h"

void view_processes(struct view *view);
void view_by_node(struct view *view);
void view_threads(struct view *view);
void view_areas(struct view *view);
void view_homes(struct view *view);
void view_code(struct view *view);
void view_nodes(struct view *view);
void view_node(struct view *view);
void view_matrix(struct view *view);
void view_advice(struct view *view);
void view_help(struct view *view);

/* The subject's name is added to it. */
void view_set_title(struct view *view, const char *title);
/* One that is there already is not added again. */
void view_remark(struct view *view, const char *format, ...) G_GNUC_PRINTF(2, 3);
void view_line(struct view *view, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void view_add_row(struct view *view, struct subject subject, bool is_alert);

/* A table of a view. In data formats each of its rows starts with the view's subject. */
struct table {
    struct view *view;
    struct sheet *sheet;
};

struct table view_table(struct view *view, const char *name);

/* A column without a title is left out of text. */
void table_label(struct table table, const char *name, const char *title, bool is_left_aligned);
void table_figure(struct table table, const char *name, const char *title, int decimals,
                  const char *help);

void table_start_row(struct table table);
void table_add_name(struct table table, const char *name);
void table_add_address(struct table table, uint64_t address);
void table_add_size(struct table table, uint64_t bytes);
/* Missing if the whole is 0. */
void table_add_percent(struct table table, double part, double whole);

/* The columns of remote and local use, with titles that say what kind of evidence they are. */
enum usage_columns { USAGE_COUNTS = 1, USAGE_PER_INSTRUCTION = 2, USAGE_CPI = 4 };

void table_usage_columns(struct table table, unsigned shown);
void table_add_usage(struct table table, const struct usage *usage);
double usage_sort_key(const struct survey *survey, const struct usage *usage, enum order order);

/* Says what the usage columns stand on, followed by `more`, and what was lost or scaled. */
void view_remark_on_usage(struct view *view, const char *more);

/* What the samples of a feed are, in words. */
const char *feed_meaning(const struct survey *survey, enum feed feed);
void view_remark_on_losses(struct view *view, enum feed feed);

/* For a subject that has a placement. */
void view_remark_on_age_of_pages(struct view *view);

/* The sum of some samples. */
struct sample_sum {
    uint64_t count;
    double weight, remote, local, timed_weight, latency;
};

void sample_sum_add(struct sample_sum *sum, const struct logged_sample *sample);
void table_latency_columns(struct table table);
void table_add_latency(struct table table, const struct sample_sum *sum);

/* NULL if the subject has no area, or the process no longer has that one. */
const struct area *view_area(const struct view *view);
/* Whether the sample is of the subject's thread and area. */
bool view_covers(const struct view *view, const struct area *area,
                 const struct logged_sample *sample);
