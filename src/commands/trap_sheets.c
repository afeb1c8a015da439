/* Faults and interrupts: in text a column for each CPU, and otherwise a row. */
#include "commands/trap_sheets.h"

#include "base/arena.h"

enum { CPUS_PER_TABLE = 8, COUNT_WIDTH = 8 };

void trap_view_add_time_column(const struct trap_view *view, struct sheet *sheet)
{
    if (view->layout == LAYOUT_PARSEABLE || view->layout == LAYOUT_DATA)
        sheet_add_column(sheet, (struct column){"time", .is_left_aligned = true});
}

void trap_view_add_time(const struct trap_view *view, struct sheet *sheet)
{
    if (view->layout == LAYOUT_PARSEABLE)
        sheet_add_count(sheet, view->now);
    else if (view->layout == LAYOUT_DATA)
        sheet_add_real(sheet, (double)view->now / 1e9);
}

void trap_view_print(const struct trap_view *view, struct sheet *sheet,
                     const struct cpu_tallies *tallies)
{
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        g_autofree char *change = view->now ? cpu_row_describe_change(row) : NULL;
        if (change)
            sheet_note(sheet, "%s", change);
    }
    printer_add(view->printer, sheet);
    sheet_free(sheet);
}

static bool is_called(const struct trap *trap, const char *entry)
{
    return !g_ascii_strcasecmp(entry, trap->name) ||
           (trap->vector && !g_ascii_strcasecmp(entry, trap->vector));
}

bool trap_view_check_entries(const struct trap_view *view, const struct traps *traps,
                             GError **error)
{
    for (char **entry = view->entries; entry && *entry; entry++) {
        bool exists = false;
        FOR_EACH(struct trap, trap, traps->kinds)
            exists |= is_called(trap, *entry);
        if (!exists)
            return fail(error, "there is no trap '%s'; cpctrace trapstat -l lists them", *entry);
    }
    return true;
}

static uint64_t count_of(const struct trap_view *view, const struct trap *trap, int cpu)
{
    return view->shows_totals ? trap->counts[cpu].total : trap->counts[cpu].latest;
}

static bool is_shown(const struct trap_view *view, const struct trap *trap, const GPtrArray *rows)
{
    for (char **entry = view->entries; entry && *entry; entry++)
        if (is_called(trap, *entry))
            return true;
    bool is_wanted = trap->is_always_shown || view->layout == LAYOUT_PROMETHEUS;
    FOR_EACH(struct cpu_row, row, rows)
        is_wanted |=
            trap->counts[row->place.number].is_known && count_of(view, trap, row->place.number);
    return is_wanted && !view->entries;
}

static void add_name_columns(struct sheet *sheet)
{
    sheet_add_column(sheet, (struct column){"vector", "vct", .width = 4});
    sheet_add_column(sheet, (struct column){"name", .is_left_aligned = true, .width = 26});
}

static void add_name(struct sheet *sheet, const struct trap *trap)
{
    sheet_add_text(sheet, trap->vector);
    sheet_add_text(sheet, trap->name);
    if (trap->absence)
        sheet_note(sheet, "%s: %s", trap->name, trap->absence);
}

static void add_count(const struct trap_view *view, struct sheet *sheet, const struct trap *trap,
                      int cpu)
{
    if (!trap->counts[cpu].is_known)
        sheet_add_missing(sheet, NULL);
    else if (view->factor == 1)
        sheet_add_count(sheet, count_of(view, trap, cpu));
    else
        sheet_add_real(sheet, (double)count_of(view, trap, cpu) * view->factor);
}

static struct sheet *wide_sheet(struct trap_view *view, const GPtrArray *shown,
                                const GPtrArray *rows, guint first)
{
    struct sheet *sheet = trap_view_new_sheet(view, "traps");
    guint end = MIN(first + CPUS_PER_TABLE, rows->len);
    add_name_columns(sheet);
    sheet_add_column(sheet, (struct column){.name = "|"});
    for (guint i = first; i < end; i++) {
        g_autofree char *title =
            g_strdup_printf("cpu%d", ((struct cpu_row *)rows->pdata[i])->place.number);
        sheet_add_column(sheet, (struct column){title, .width = COUNT_WIDTH});
    }
    FOR_EACH(struct trap, trap, shown) {
        add_name(sheet, trap);
        sheet_add_text(sheet, "|");
        for (guint i = first; i < end; i++)
            add_count(view, sheet, trap, ((struct cpu_row *)rows->pdata[i])->place.number);
    }
    return sheet;
}

static struct sheet *long_sheet(struct trap_view *view, const GPtrArray *shown,
                                const GPtrArray *rows)
{
    struct sheet *sheet = trap_view_new_sheet(view, "traps");
    trap_view_add_time_column(view, sheet);
    sheet_add_column(sheet, (struct column){.name = "cpu"});
    add_name_columns(sheet);
    sheet_add_column(sheet,
                     view->layout == LAYOUT_PROMETHEUS
                         ? (struct column){"cpctrace_traps_total", .help = "Faults and interrupts."}
                         : (struct column){.name = "count"});
    FOR_EACH(struct cpu_row, row, rows) {
        FOR_EACH(struct trap, trap, shown) {
            trap_view_add_time(view, sheet);
            sheet_add_count(sheet, row->place.number);
            add_name(sheet, trap);
            add_count(view, sheet, trap, row->place.number);
        }
    }
    return sheet;
}

void trap_view_add_traps(struct trap_view *view, const struct traps *traps, const char *note)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    FOR_EACH(struct cpu_row, row, traps->tallies->rows)
        if (row->is_in_latest)
            g_ptr_array_add(rows, row);
    FOR_EACH(struct trap, trap, traps->kinds)
        if (is_shown(view, trap, rows))
            g_ptr_array_add(shown, trap);
    guint step = view->layout == LAYOUT_TEXT ? CPUS_PER_TABLE : rows->len;
    for (guint first = 0; first < rows->len; first += step) {
        struct sheet *sheet = view->layout == LAYOUT_TEXT ? wide_sheet(view, shown, rows, first)
                                                          : long_sheet(view, shown, rows);
        if (note)
            sheet_note(sheet, "%s", note);
        trap_view_print(view, sheet, traps->tallies);
    }
}

void trap_view_add_names(struct trap_view *view, const struct traps *traps)
{
    struct sheet *sheet = sheet_new("traps");
    add_name_columns(sheet);
    FOR_EACH(struct trap, trap, traps->kinds)
        add_name(sheet, trap);
    trap_view_print(view, sheet, traps->tallies);
}
