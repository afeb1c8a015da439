/* trapstat -t and -T, in Solaris's columns. */
#include "base/arena.h"
#include "commands/figure_cells.h"
#include "commands/trap_sheets.h"

static const struct side_names {
    const char *label, *misses, *miss_time, *walks, *walk_time;
} names[TLB_SIDES] = {{"instruction", "itlb-miss", "itlb-%tim", "itsb-miss", "itsb-%tim"},
                      {"data", "dtlb-miss", "dtlb-%tim", "dtsb-miss", "dtsb-%tim"}};

struct table {
    struct trap_view *view;
    struct sheet *sheet;
    bool has_cores;
};

static void add_rule_column(const struct table *table)
{
    if (table->view->layout == LAYOUT_TEXT)
        sheet_add_column(table->sheet, (struct column){.name = "|"});
}

static void add_rule(const struct table *table)
{
    if (table->view->layout == LAYOUT_TEXT)
        sheet_add_text(table->sheet, "|");
}

static void add_time_column(struct sheet *sheet, const char *name)
{
    sheet_add_column(sheet, (struct column){name, "%tim", .width = 4, .decimals = 1});
}

static void add_series_columns(struct sheet *sheet)
{
    sheet_add_column(sheet, (struct column){.name = "tlb"});
    sheet_add_column(sheet, (struct column){"cpctrace_tlb_misses_total",
                                            .help = "Misses of the first-level TLB."});
    sheet_add_column(sheet, (struct column){"cpctrace_page_walks_total",
                                            .help = "Misses of every level of the TLB."});
    sheet_add_column(sheet, (struct column){"cpctrace_page_walk_time_ratio",
                                            .help = "The share of the last interval with a page "
                                                    "walk under way; by size, an estimate."});
    sheet_add_column(sheet, (struct column){"cpctrace_tlb_counted_ratio",
                                            .help = "The share of the time from which the walks "
                                                    "are scaled up."});
}

static void add_columns(const struct table *table)
{
    struct sheet *sheet = table->sheet;
    enum trap_layout layout = table->view->layout;
    trap_view_add_time_column(table->view, sheet);
    sheet_add_column(sheet, (struct column){.name = "cpu"});
    if (table->has_cores)
        sheet_add_column(sheet, (struct column){.name = "core"});
    sheet_add_column(sheet, (struct column){"mode", .title = "m"});
    if (table->view->shows_sizes)
        sheet_add_column(sheet, (struct column){.name = "size"});
    if (layout == LAYOUT_PROMETHEUS) {
        add_series_columns(sheet);
        return;
    }
    for (int side = 0; side < TLB_SIDES; side++) {
        add_rule_column(table);
        sheet_add_column(sheet, (struct column){.name = names[side].misses});
        add_time_column(sheet, names[side].miss_time);
        sheet_add_column(sheet, (struct column){.name = names[side].walks});
        add_time_column(sheet, names[side].walk_time);
    }
    add_rule_column(table);
    if (layout != LAYOUT_PARSEABLE)
        add_time_column(sheet, "%tim");
    sheet_add_column(sheet, (struct column){"counted", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"estimated", .use = SHOWN_IN_DATA});
}

/* `row` gathers the row's least share, and whether it has an estimate. */
static void add_figure(struct sheet *sheet, const char *name, struct tlb_figure figure,
                       double factor, struct tlb_figure *row)
{
    tlb_figure_add(row, figure);
    if (figure.reason)
        sheet_note(sheet, "%s: %s", name, figure.reason);
    if (isnan(figure.value)) {
        sheet_add_missing(sheet, figure.reason ? NULL : NOT_COUNTED);
        if (!figure.reason)
            sheet_note(sheet, "%s: not counted, since other events held the counters", name);
        return;
    }
    if (factor == 1 && figure.value >= 1 && !strchr(name, '%'))
        sheet_add_count(sheet, (uint64_t)(figure.value + 0.5));
    else
        sheet_add_real(sheet, figure.value * factor);
    mark_scaled(sheet, figure.share, figure.is_estimate);
    if (figure.is_estimate)
        sheet_note(sheet, "~: an estimate, which takes walks to all page sizes to be equally long");
}

static void add_line(const struct table *table, const struct tlb_line *line)
{
    struct sheet *sheet = table->sheet;
    struct tlb_figure row = {.share = 1}, time = {.share = 1};
    for (int side = 0; side < TLB_SIDES; side++) {
        add_rule(table);
        add_figure(sheet, names[side].misses, line->misses[side], table->view->factor, &row);
        sheet_add_missing(sheet, NULL);
        add_figure(sheet, names[side].walks, line->walks[side], table->view->factor, &row);
        add_figure(sheet, "tsb %tim", line->walk_time[side], 100, &row);
        tlb_figure_add(&time, line->walk_time[side]);
    }
    sheet_note(sheet, "tlb %%tim: no CPU times the misses that its second-level TLB serves");
    add_rule(table);
    if (table->view->layout != LAYOUT_PARSEABLE)
        add_figure(sheet, "tsb %tim", time, 100, &row);
    sheet_add_real(sheet, row.share);
    sheet_add_count(sheet, row.is_estimate);
}

static void add_size(const struct table *table, uint64_t size)
{
    if (table->view->layout != LAYOUT_TEXT) {
        sheet_add_count(table->sheet, size);
        return;
    }
    int power = size ? (int)(g_bit_storage(size) - 1) / 10 : 0;
    g_autofree char *text = g_strdup_printf("%u%c", (unsigned)(size >> 10 * power), " kmg"[power]);
    sheet_add_text(table->sheet, size ? text : "all");
}

static void start_row(const struct table *table, const struct cpu_row *row, enum event_mode mode,
                      uint64_t size)
{
    trap_view_add_time(table->view, table->sheet);
    sheet_add_count(table->sheet, row->place.number);
    if (table->has_cores)
        sheet_add_text(table->sheet, row->core);
    const char *letter = mode == EVENT_MODE_USER ? "u" : "k";
    sheet_add_text(table->sheet,
                   table->view->layout == LAYOUT_PROMETHEUS ? event_mode_name(mode) : letter);
    if (table->view->shows_sizes)
        add_size(table, size);
}

static void add_series(const struct table *table, struct tlb_plan *plan, const struct cpu_row *row,
                       enum event_mode mode, uint64_t size)
{
    guint entries = tlb_plan_roster(plan)->entries->len;
    g_autofree struct figure *settled = g_new0(struct figure, entries + 1);
    for (guint i = 0; i < entries; i++)
        settled[i] = figure_settled(row->totals[i]);
    struct tlb_line totals = tlb_plan_line(plan, row->core, mode, size, settled);
    struct tlb_line latest = tlb_plan_line(plan, row->core, mode, size, row->latest);
    for (int side = 0; side < TLB_SIDES; side++) {
        struct tlb_figure unused = {0};
        start_row(table, row, mode, size);
        sheet_add_text(table->sheet, names[side].label);
        add_figure(table->sheet, names[side].misses, totals.misses[side], 1, &unused);
        add_figure(table->sheet, names[side].walks, totals.walks[side], 1, &unused);
        add_figure(table->sheet, "tsb %tim", latest.walk_time[side], 1, &unused);
        sheet_add_real(table->sheet, totals.walks[side].reason ? NAN : totals.walks[side].share);
    }
}

static void add_rows(const struct table *table, struct tlb_plan *plan, const struct cpu_row *row,
                     enum event_mode mode, struct tlb_line *total)
{
    const struct figure *figures = table->view->shows_totals ? row->totals : row->latest;
    const uint64_t *sizes = tlb_plan_sizes(plan, row->core);
    for (const uint64_t *size = sizes; *size || size == sizes; size++) {
        if (table->view->layout == LAYOUT_PROMETHEUS) {
            add_series(table, plan, row, mode, *size);
        } else {
            struct tlb_line line = tlb_plan_line(plan, row->core, mode, *size, figures);
            start_row(table, row, mode, *size);
            add_line(table, &line);
        }
    }
    struct tlb_line all = tlb_plan_line(plan, row->core, mode, 0, figures);
    for (int side = 0; side < TLB_SIDES; side++) {
        tlb_figure_add(&total->misses[side], all.misses[side]);
        tlb_figure_add(&total->walks[side], all.walks[side]);
        tlb_figure_add(&total->walk_time[side], all.walk_time[side]);
    }
}

void trap_view_add_tlb(struct trap_view *view, struct tlb_plan *plan,
                       const struct cpu_tallies *tallies)
{
    struct table table = {view, trap_view_new_sheet(view, "tlb"),
                          view->layout != LAYOUT_PARSEABLE && pmu_core_count(tallies->pmus) > 1};
    add_columns(&table);
    struct tlb_line total;
    for (int side = 0; side < TLB_SIDES; side++)
        total.misses[side] = total.walks[side] = total.walk_time[side] =
            (struct tlb_figure){.share = 1};
    unsigned cpus = 0;
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        cpus += row->is_in_latest;
        for (enum event_mode mode = EVENT_MODE_USER; row->is_in_latest && mode <= EVENT_MODE_KERNEL;
             mode++)
            add_rows(&table, plan, row, mode, &total);
    }
    if (view->layout == LAYOUT_TEXT && cpus) {
        sheet_add_text(table.sheet, "ttl");
        for (int blanks = 1 + table.has_cores + view->shows_sizes; blanks > 0; blanks--)
            sheet_add_text(table.sheet, "");
        for (int side = 0; side < TLB_SIDES; side++)
            total.walk_time[side].value /= cpus;
        add_line(&table, &total);
    }
    FOR_EACH(char, note, tlb_plan_notes(plan))
        sheet_note(table.sheet, "%s", note);
    trap_view_print(view, table.sheet, tallies);
}
