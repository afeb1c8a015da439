#include "funcs/report.h"

#include <math.h>

#include "counters/encoding.h"
#include "counters/metric.h"

/* The agent's cost varies by up to about this share of itself. */
#define COST_UNCERTAINTY 0.5

struct report {
    const struct tallies *tallies;
    const struct measures *measures;
    enum breakdown breakdown;
    GArray *metrics;
    struct sheet *sheet;
};

static void add_columns(const struct report *report)
{
    struct sheet *sheet = report->sheet;
    const struct measures *measures = report->measures;
    sheet_add_column(sheet, (struct column){"function", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){.name = "calls"});
    for (unsigned i = 0; i < 2 * measures->shown_count; i++) {
        g_autofree char *name =
            g_strconcat(measures->names[measures->shown[i / 2]], i % 2 ? ".excl" : ".incl", NULL);
        sheet_add_column(sheet, (struct column){.name = name});
    }
    for (guint i = 0; i < report->metrics->len; i++) {
        const struct metric *metric = g_array_index(report->metrics, struct metric_use, i).metric;
        sheet_add_column(sheet, (struct column){metric->name, .use = SHOWN_IN_TEXT,
                                                .decimals = metric->decimals});
    }
    if (report->breakdown == BY_THREAD)
        sheet_add_column(sheet, (struct column){.name = "tid"});
    if (report->breakdown == BY_CALLER)
        sheet_add_column(sheet, (struct column){"caller", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"module", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"method", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"note", .use = SHOWN_IN_DATA});
    /* Names can be very long, so in text they come last. */
    sheet_add_column(
        sheet, (struct column){"label", "function", .use = SHOWN_IN_TEXT, .is_left_aligned = true});
}

/* A thread's first frames can come from before a fork, and then have figures but no calls. */
static bool has_figures(const struct tally *tally)
{
    return tally->function->method != METHOD_NONE && !tally->function->calls_only &&
           (tally->untimed < tally->calls || tally->calls == 0);
}

/* Whether a figure is within the error of what was subtracted from it. Instructions are exact. */
static bool is_too_short(const struct report *report, const struct tally *tally, unsigned index,
                         bool is_exclusive)
{
    const struct event *event = report->measures->specs[index].event;
    g_autofree char *exact = event ? event_identity("instructions") : NULL;
    if (tally->function->method != METHOD_PATCH || (event && g_str_equal(event->identity, exact)))
        return false;
    double subtracted =
        (tally->calls - tally->untimed) * report->tallies->costs[COST_RETURN][index] +
        tally->calls_made * report->tallies->costs[COST_CALL][index];
    return subtracted > 0 && (is_exclusive ? tally->exclusive : tally->inclusive)[index] <
                                 subtracted * COST_UNCERTAINTY;
}

static void remark(GString *remarks, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void remark(GString *remarks, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append(remarks, remarks->len ? "; " : "");
    g_string_append_vprintf(remarks, format, arguments);
    va_end(arguments);
}

static void add_figures(const struct report *report, const struct tally *tally, GString *remarks)
{
    struct sheet *sheet = report->sheet;
    const struct measures *measures = report->measures;
    bool is_short[2] = {false, false};
    for (unsigned i = 0; i < 2 * measures->shown_count; i++) {
        unsigned index = measures->shown[i / 2];
        double figure = (i % 2 ? tally->exclusive : tally->inclusive)[index];
        /* Probes sum a call only at its return. */
        bool is_unknown = i % 2 == 0 && tally->function->method == METHOD_PROBE && tally->calls &&
                          tally->unreturned == tally->calls;
        if (!has_figures(tally) || is_unknown) {
            sheet_add_missing(sheet, NULL);
            continue;
        }
        sheet_add_count(sheet, llround(MAX(figure, 0)));
        if (is_too_short(report, tally, index, i % 2)) {
            is_short[i % 2] = true;
            sheet_mark(sheet, "~");
        }
    }
    if (is_short[0] || is_short[1])
        remark(remarks, is_short[0] ? "too short to measure" : "own part too short to measure");

    double counts[AGENT_MOST_VALUES];
    for (unsigned i = 0; i < measures->count; i++)
        counts[i] =
            has_figures(tally) && !is_too_short(report, tally, i, true) ? tally->exclusive[i] : NAN;
    for (guint i = 0; i < report->metrics->len; i++)
        sheet_add_real(sheet,
                       metric_value(&g_array_index(report->metrics, struct metric_use, i), counts));
}

static void remark_on_method(const struct candidate *function, GString *remarks)
{
    if (function->method == METHOD_NONE) {
        remark(remarks, "not measured: %s",
               function->unpatchable ? function->unpatchable
                                     : "the program ended before it was patched");
        if (function->unprobeable && function->unprobeable != function->unpatchable)
            remark(remarks, "%s", function->unprobeable);
        return;
    }
    if (function->method == METHOD_PROBE)
        remark(remarks, "by kernel probes: %s", function->unpatchable);
    else if (function->unpatchable)
        remark(remarks, "not measured everywhere: %s", function->unpatchable);
    if (function->calls_only)
        remark(remarks, "calls only: %s", function->calls_only);
}

static void remark_on_calls(const struct tally *tally, GString *remarks)
{
    static const struct {
        enum agent_reason reason;
        const char *text;
    } reasons[] = {
        {REASON_OTHER_STACK, "it ran on a switched or signal stack"},
        {REASON_LUAJIT, "LuaJIT needs the true frames to catch its errors"},
        {REASON_NO_ROOM, "there was no memory to follow it"},
        {REASON_NO_COUNTERS, "its thread had no counters"},
        {REASON_INTERRUPTED, "it ran in a signal handler that interrupted a hook, or after vfork"},
    };
    if (tally->function->calls_only)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (tally->reasons & reasons[i].reason)
            remark(remarks, "calls only: %s", reasons[i].text);
    if (tally->untimed && tally->untimed < tally->calls)
        remark(remarks, "the figures leave out %lu of the calls", tally->untimed);
    if (tally->unreturned)
        remark(remarks, "%lu did not return", tally->unreturned);
    if (tally->unfinished)
        remark(remarks, "still running at the end");
}

static void add_row(const struct report *report, const struct tally *tally)
{
    static const char *const methods[] = {"none", "patch", "probe"};
    struct sheet *sheet = report->sheet;
    const struct candidate *function = tally->function;
    g_autoptr(GString) remarks = g_string_new(NULL);
    remark_on_method(function, remarks);
    remark_on_calls(tally, remarks);
    sheet_add_text(sheet, function->name);
    if (function->method == METHOD_NONE)
        sheet_add_missing(sheet, NULL);
    else
        sheet_add_count(sheet, tally->calls);
    add_figures(report, tally, remarks);
    if (report->breakdown == BY_THREAD && tally->tid)
        sheet_add_count(sheet, tally->tid);
    else if (report->breakdown != BY_FUNCTION)
        sheet_add_text(sheet, tally->caller ? tally->caller->name : NULL);
    sheet_add_text(sheet, function->module->name);
    sheet_add_text(sheet, methods[function->method]);
    sheet_add_text(sheet, remarks->str);

    g_autoptr(GString) label = g_string_new(NULL);
    if (!function->module->is_program)
        g_string_printf(label, "%s`", function->module->name);
    g_string_append(label, function->name);
    if (tally->caller)
        g_string_append_printf(label, " <- %s", tally->caller->name);
    if (remarks->len)
        g_string_append_printf(label, "  (%s)", remarks->str);
    sheet_add_text(sheet, label->str);
}

static int by_weight(const void *left, const void *right, void *measures)
{
    const struct tally *a = left, *b = right;
    unsigned first = ((const struct measures *)measures)->shown[0];
    double keys[][2] = {
        {a->function->method == METHOD_NONE, b->function->method == METHOD_NONE},
        {MAX(b->exclusive[first], 0), MAX(a->exclusive[first], 0)},
        {b->calls, a->calls},
        {a->function->number, b->function->number},
        {a->tid, b->tid},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void add_notes(const struct report *report, bool is_text)
{
    const struct inventory *inventory = report->tallies->inventory;
    unsigned counts[METHOD_PROBE + 1] = {0};
    FOR_EACH(struct candidate, function, inventory->functions)
        counts[function->method]++;
    if (is_text || counts[METHOD_NONE])
        sheet_note(report->sheet,
                   "Of %u functions, %u were patched, %u probed and %u not measured.",
                   inventory->functions->len, counts[METHOD_PATCH], counts[METHOD_PROBE],
                   counts[METHOD_NONE]);
    if (is_text && counts[METHOD_PATCH])
        sheet_note(report->sheet,
                   "Times are in ns. Measuring took %.0f ns a call, which is subtracted; ~ marks a "
                   "figure within the error of that.",
                   report->tallies->costs[COST_CALL][0] + report->tallies->costs[COST_RETURN][0]);
    if (is_text && report->measures->notice)
        sheet_note(report->sheet, "%s", report->measures->notice);
    bool has_probe_fired = false;
    g_autoptr(GList) all = g_hash_table_get_keys(report->tallies->set);
    for (const GList *item = all; item; item = item->next) {
        const struct tally *tally = item->data;
        has_probe_fired |= tally->function->method == METHOD_PROBE && tally->calls;
    }
    if (has_probe_fired)
        sheet_note(report->sheet,
                   "Kernel probes take microseconds a call, which are not subtracted, and do not "
                   "follow a fork%s.",
                   counts[METHOD_PATCH]
                       ? ". A probed function also stays in its patched caller's "
                         "exclusive figures; --no-probes leaves callers undisturbed"
                       : "");
    FOR_EACH(const char, notice, inventory->notices)
        sheet_note(report->sheet, "%s", notice);
}

struct sheet *report_sheet(struct tallies *tallies, bool is_text)
{
    const struct measures *measures = tallies->measures;
    g_autoptr(GArray) metrics = metrics_allowed_by(measures->specs, measures->count);
    struct report report = {tallies, measures, tallies->inventory->request->breakdown, metrics,
                            sheet_new("functions")};
    bool lists_uncalled = report.breakdown == BY_FUNCTION && !is_text;
    FOR_EACH(struct candidate, function, tallies->inventory->functions)
        if (lists_uncalled || function->method == METHOD_NONE)
            tallies_find(tallies, function, NULL, 0);
    add_columns(&report);
    g_autoptr(GList) rows =
        g_list_sort_with_data(g_hash_table_get_keys(tallies->set), by_weight, (void *)measures);
    for (const GList *item = rows; item; item = item->next) {
        const struct tally *tally = item->data;
        if (lists_uncalled || tally->calls || tally->exclusive[0] != 0 ||
            tally->function->method == METHOD_NONE)
            add_row(&report, tally);
    }
    add_notes(&report, is_text);
    return report.sheet;
}
