/* trapstat's tables. Each adds one interval's to the printer. */
#pragma once

#include "counters/tlb.h"
#include "counters/traps.h"
#include "output/printer.h"

enum trap_layout { LAYOUT_TEXT, LAYOUT_PARSEABLE, LAYOUT_DATA, LAYOUT_PROMETHEUS };

struct trap_view {
    struct printer *printer;
    enum trap_layout layout;
    bool shows_totals;
    bool shows_sizes;
    char **entries; /* the vectors and names of the only traps to show, or NULL */
    uint64_t now;
    double factor;   /* turns an interval's count into what is shown */
    unsigned tables; /* so far */
};

/* A new table in text, and otherwise more rows for the one that there is. */
static inline struct sheet *trap_view_new_sheet(struct trap_view *view, const char *name)
{
    g_autofree char *numbered = g_strdup_printf("%s %u", name, view->tables++);
    return sheet_new(view->layout == LAYOUT_TEXT ? numbered : name);
}

/* Nanoseconds with -P, and seconds in CSV and JSON. The others have no such column. */
void trap_view_add_time_column(const struct trap_view *view, struct sheet *sheet);
void trap_view_add_time(const struct trap_view *view, struct sheet *sheet);

/* Adds notes on CPUs that came or went, prints the sheet and frees it. */
void trap_view_print(const struct trap_view *view, struct sheet *sheet,
                     const struct cpu_tallies *tallies);

/* Fails if -e names something that is not there. */
bool trap_view_check_entries(const struct trap_view *view, const struct traps *traps,
                             GError **error);

void trap_view_add_traps(struct trap_view *view, const struct traps *traps, const char *note);
void trap_view_add_names(struct trap_view *view, const struct traps *traps);
void trap_view_add_tlb(struct trap_view *view, struct tlb_plan *plan,
                       const struct cpu_tallies *tallies);
