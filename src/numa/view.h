/* What numatop shows, as tables and lines, for a screen or for any format. */
#pragma once

#include "numa/survey.h"
#include "output/sheet.h"

enum view_kind {
    VIEW_PROCESSES,
    VIEW_BY_NODE, /* a process or a thread */
    VIEW_THREADS,
    VIEW_AREAS,
    VIEW_HOMES, /* where the pages of a process or an area are */
    VIEW_CODE,
    VIEW_NODES,
    VIEW_NODE,
    VIEW_MATRIX,
    VIEW_ADVICE,
    VIEW_HELP,
};

/* In the order of their keys. */
enum order { ORDER_REMOTE, ORDER_LOCAL, ORDER_RATIO, ORDER_CPI, ORDER_CPU, ORDER_AWAY };

/* What a view or a row is about. What does not apply is 0. */
struct subject {
    pid_t pid, tid;
    uint64_t area; /* its start */
    int node;
};

struct page {
    enum view_kind kind;
    struct subject subject;
    enum order order;
    enum code_measure measure;
    bool is_per_instruction;
};

enum audience {
    AUDIENCE_NARROW, /* a screen of 80 columns */
    AUDIENCE_WIDE,
    AUDIENCE_REPORT, /* text that cannot be scrolled, so long lists are cut */
    AUDIENCE_DATA,
    AUDIENCE_PROMETHEUS,
};

enum style { STYLE_PLAIN, STYLE_HEADING, STYLE_ALERT, STYLE_ASIDE, STYLE_COMMAND, STYLE_VERBATIM };

/* A table, or else a line of text. */
struct block {
    struct sheet *sheet;
    char *text;
    enum style style;
};

/* One that can be chosen, in the view's first table. */
struct view_row {
    struct subject subject;
    bool is_alert;
};

struct view {
    struct survey *survey;
    struct page page;
    enum audience audience;
    struct process *process; /* the subject's */
    char *title;
    GPtrArray *remarks; /* the evidence first, and then what else must be known about the figures */
    GPtrArray *blocks;
    GArray *rows;
};

struct view *view_build(struct survey *survey, struct page page, enum audience audience);
void view_free(struct view *view);

static inline bool view_is_text(const struct view *view)
{
    return view->audience < AUDIENCE_DATA;
}

/* Which sources are missing, and why; a line for each. Unref it. */
GPtrArray *view_missing_sources(const struct survey *survey);

/* A view as text. No character in it can drive a terminal. */
struct view_line {
    char *text;
    enum style style;
    int row; /* among the view's, or -1 */
};

/* Arrays of struct view_line. Sentences are wrapped at `width`; tables, commands and verbatim lines
 * never. */
GArray *view_body_lines(const struct view *view, int width);
GArray *view_remark_lines(const struct view *view, int width);

/* Appends both, and an empty line. */
void view_append_lines(GString *out, const GArray *body, const GArray *remarks);
