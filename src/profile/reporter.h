/* Showing an experiment: as one of the tables of views.h, or whole in a format of output/profile.h.
 */
#pragma once

#include "output/printer.h"

enum view {
    VIEW_FUNCTIONS,
    VIEW_LINES,
    VIEW_PCS,
    VIEW_PROCESSES,
    VIEW_PROGRAMS,
    VIEW_DATA,
    VIEW_CALLERS,
    VIEW_SOURCE,
    VIEW_DISASSEMBLY
};

struct report_request {
    const char *path;
    const char *base_path; /* or NULL */
    enum view view;
    const char *subject; /* of the last two views */
    const char *sort;    /* or NULL */
    const char *process; /* a pid or a glob for a program, to keep only those; or NULL */
    uint64_t limit;      /* 0 for none */
};

/* Whether the format shows whole stacks, rather than a table. */
bool report_is_of_stacks(const struct print_options *print);

bool reporter_run(const struct report_request *request, const struct print_options *print,
                  GError **error);
