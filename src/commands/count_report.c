#include "commands/count_report.h"

#include "base/arena.h"
#include "commands/figure_cells.h"

enum { COUNTER_WIDTH = 9, NAMED_COUNTER_WIDTH = 11, SERIES_LABELS = 3, SERIES_FIGURES = 3 };

/* A column of the table, and what each set has in it. */
struct slot {
    char *name;
    int pic;
    const struct set_column *of_set[];
};

static void slot_free(void *slot)
{
    g_free(((struct slot *)slot)->name);
    g_free(slot);
}

static struct roster_entry *first_entry(const struct event_set *set,
                                        const struct set_column *column)
{
    return roster_entry(set->roster, column->use.events[0]);
}

static void show_encodings(const struct event_set *set)
{
    FOR_EACH(struct roster_entry, entry, set->roster->entries) {
        for (guint i = 0; i < entry->encodings->len; i++) {
            const struct encoding *encoding = &g_array_index(entry->encodings, struct encoding, i);
            diagnose("%s: %s, type %u, config %#" G_GINT64_MODIFIER
                     "x, config1 %#" G_GINT64_MODIFIER "x, mode %s",
                     entry->name, encoding->pmu ? encoding->pmu->name : "software", encoding->type,
                     encoding->config[0], encoding->config[1], event_mode_name(entry->spec.mode));
        }
    }
}

struct count_report *count_report_open(const struct count_options *options, enum roster_scope scope,
                                       const struct print_options *print, const char *name,
                                       GError **error)
{
    g_autoptr(GPtrArray) sets = event_sets_new(&options->sets, scope, error);
    struct print_options chosen = *print;
    chosen.omits_header = options->omits_header;
    chosen.note_place = NOTES_ON_STANDARD_ERROR;
    struct printer *printer = sets ? printer_open(&chosen, error) : NULL;
    if (!printer)
        return NULL;
    struct count_report *report = g_new(struct count_report, 1);
    *report = (struct count_report){.sets = g_steal_pointer(&sets),
                                    .printer = printer,
                                    .sheet = sheet_new(name),
                                    .is_text = print_format_is(print, "text"),
                                    .is_prometheus = print_format_is(print, "prometheus"),
                                    .slots = g_ptr_array_new_with_free_func(slot_free),
                                    .metric_series = sheet_new("metrics"),
                                    .publishes_each_interval = print->path};
    FOR_EACH(struct event_set, set, report->sets) {
        FOR_EACH(char, note, set->notes)
            sheet_note(report->sheet, "%s", note);
        if (options->shows_encodings)
            show_encodings(set);
    }
    return report;
}

bool count_report_flush(struct count_report *report, GError **error)
{
    printer_add(report->printer, report->sheet);
    if (sheet_row_count(report->metric_series))
        printer_add(report->printer, report->metric_series);
    return printer_flush(report->printer, error);
}

bool count_report_close(struct count_report *report, bool has_gone_well, GError **error)
{
    has_gone_well = has_gone_well && count_report_flush(report, error);
    has_gone_well &= printer_close(report->printer, has_gone_well ? error : NULL);
    sheet_free(report->sheet);
    sheet_free(report->metric_series);
    g_ptr_array_unref(report->slots);
    g_ptr_array_unref(report->sets);
    g_free(report);
    return has_gone_well;
}

static bool has_namesake_that_differs(const struct count_report *report, const char *name,
                                      const struct roster_entry *entry)
{
    FOR_EACH(struct event_set, set, report->sets)
        FOR_EACH(struct set_column, other, set->columns)
            if (g_str_equal(name, other->name) &&
                (first_entry(set, other)->spec.mode != entry->spec.mode ||
                 g_strcmp0(first_entry(set, other)->mask, entry->mask)))
                return true;
    return false;
}

/* The event's name, with as much else as it takes to tell it from the others. Free with g_free. */
static char *unique_name(const struct count_report *report, const struct event_set *set,
                         const struct set_column *column)
{
    const struct roster_entry *entry = first_entry(set, column);
    GString *name = g_string_new(column->name);
    if (has_namesake_that_differs(report, column->name, entry))
        g_string_append_printf(name, "-%s%s%s", event_mode_name(entry->spec.mode),
                               entry->mask ? "-" : "", entry->mask ? entry->mask : "");
    unsigned twins = 0;
    FOR_EACH(struct set_column, other, set->columns) {
        if (other == column)
            break;
        twins += g_str_equal(column->name, other->name) &&
                 first_entry(set, other)->spec.mode == entry->spec.mode &&
                 !g_strcmp0(first_entry(set, other)->mask, entry->mask);
    }
    if (twins)
        g_string_append_printf(name, "#%u", twins + 1);
    return g_string_free(name, false);
}

static struct slot *find_slot(struct count_report *report, const char *name, int pic)
{
    guint position = report->slots->len;
    FOR_EACH(struct slot, slot, report->slots) {
        if (g_str_equal(slot->name, name))
            return slot;
        bool is_later = slot->pic > pic || (slot->pic < 0 && !g_str_equal(slot->name, "tsc"));
        if (report->is_text && pic >= 0 && is_later)
            position = MIN(position, slot_index);
    }
    struct slot *slot = g_malloc0(sizeof *slot + report->sets->len * sizeof *slot->of_set);
    *slot = (struct slot){.name = g_strdup(name), .pic = pic};
    g_ptr_array_insert(report->slots, (int)position, slot);
    return slot;
}

static void assign_slots(struct count_report *report)
{
    FOR_EACH(struct event_set, set, report->sets) {
        FOR_EACH(struct set_column, column, set->columns) {
            if (report->is_text && column->is_helper)
                continue;
            g_autofree char *name = report->is_text && column->pic >= 0
                                        ? g_strdup_printf("pic%d", column->pic)
                                        : unique_name(report, set, column);
            find_slot(report, name, column->pic)->of_set[set_index] = column;
        }
    }
}

static const struct set_column *any_column(const struct slot *slot)
{
    const struct set_column *const *column = slot->of_set;
    while (!*column)
        column++;
    return *column;
}

void count_report_add_columns(struct count_report *report)
{
    assign_slots(report);
    FOR_EACH(struct slot, slot, report->slots) {
        const struct set_column *column = any_column(slot);
        bool is_metric = column->kind == SET_METRIC;
        sheet_add_column(report->sheet,
                         (struct column){slot->name,
                                         .width = is_metric        ? 6
                                                  : slot->pic >= 0 ? COUNTER_WIDTH
                                                                   : NAMED_COUNTER_WIDTH,
                                         .decimals = is_metric ? column->use.metric->decimals : 2});
        g_autofree char *share = g_strconcat(slot->name, ".counted", NULL);
        sheet_add_column(report->sheet, (struct column){share, .use = SHOWN_IN_DATA});
    }
    if (report->sets->len > 1)
        sheet_add_column(report->sheet, (struct column){"set", "", .is_left_aligned = true});
}

struct outcome {
    double value; /* NaN if there is none */
    double share;
    bool was_not_counted;
    uint64_t unsure_ns;
};

static struct outcome judge(struct count_report *report, struct roster_entry *entry,
                            struct figure figure)
{
    struct outcome outcome = {figure_value(figure), figure_share(figure),
                              figure.is_known && isnan(figure_value(figure)), figure.unsure_ns};
    /* If a thread ran only on the other kind of core, the event did fit. */
    if (outcome.was_not_counted && event_is_hardware(entry->spec.event) && !entry->lacks_some_cores)
        sheet_note(report->sheet,
                   "where %s reads 'not counted' it did not fit: other events held all the "
                   "counters that it can use",
                   entry->name);
    if (outcome.value == 0 && figure.running_ns && !roster_believes_zero(entry)) {
        sheet_note(report->sheet,
                   "%s has read 0 so far, in a test loop too, so its zeros are left out: some "
                   "virtual PMUs accept events that they do not count",
                   entry->name);
        outcome.value = NAN;
    }
    return outcome;
}

static struct outcome work_out(struct count_report *report, const struct event_set *set,
                               const struct set_column *column, const struct figure *figures)
{
    double *counts = g_newa(double, set->roster->entries->len);
    struct outcome outcome = {.share = 1};
    for (unsigned i = 0; i < column->use.event_count; i++) {
        unsigned index = column->use.events[i];
        struct outcome part = judge(report, roster_entry(set->roster, index), figures[index]);
        outcome.value = counts[index] = part.value;
        outcome.share =
            isnan(part.share) || part.share < outcome.share ? part.share : outcome.share;
        outcome.was_not_counted |= part.was_not_counted;
        outcome.unsure_ns = part.unsure_ns;
    }
    if (column->kind != SET_COUNT)
        outcome.value = metric_value(&column->use, counts);
    /* The two are not read at the same instant. */
    if (column->kind == SET_DIFFERENCE && outcome.value < 0)
        outcome.value = 0;
    return outcome;
}

static void add_value(struct sheet *sheet, const struct event_set *set,
                      const struct set_column *column, double value)
{
    const struct event *event = first_entry(set, column)->spec.event;
    if (column->kind == SET_METRIC || isnan(value) || event->unit)
        sheet_add_real(sheet, value);
    else
        sheet_add_count(sheet, (uint64_t)(value + 0.5));
}

void count_report_add_figures(struct count_report *report, unsigned index,
                              const struct figure *figures)
{
    const struct event_set *set = count_report_set(report, index);
    FOR_EACH(struct slot, slot, report->slots) {
        const struct set_column *column = slot->of_set[index];
        struct outcome outcome = column ? work_out(report, set, column, figures)
                                        : (struct outcome){.value = NAN, .share = NAN};
        if (!column || isnan(outcome.value)) {
            sheet_add_missing(report->sheet, outcome.was_not_counted ? NOT_COUNTED : NULL);
        } else {
            add_value(report->sheet, set, column, outcome.value);
            mark_scaled(report->sheet, outcome.share, outcome.unsure_ns);
        }
        if (column && outcome.unsure_ns) {
            uint64_t known_ns = figures[column->use.events[0]].enabled_ns;
            outcome.share *= (double)known_ns / (double)(known_ns + outcome.unsure_ns);
            sheet_note(report->sheet,
                       "~: what a new thread did before it was noticed is missing from "
                       "its rows, and may be in its creator's; the exit row is right");
        }
        sheet_add_real(report->sheet, outcome.share);
    }
    if (report->sets->len > 1) {
        g_autofree char *text = g_strconcat(report->is_text ? " # " : "", set->text, NULL);
        sheet_add_text(report->sheet, text);
    }
}

static void add_series_column(struct sheet *sheet, const char *subject, const char *suffix,
                              const char *help)
{
    g_autofree char *name = g_strconcat("cpctrace_", subject, "_", suffix, NULL);
    sheet_add_column(sheet, (struct column){name, .help = help});
}

void count_report_name_series(struct count_report *report, const char *subject,
                              const char *const *labels)
{
    assign_slots(report);
    struct sheet *events = report->sheet, *metrics = report->metric_series;
    for (int i = 0; i < 2; i++) {
        struct sheet *sheet = i ? metrics : events;
        for (const char *const *label = labels; *label; label++)
            sheet_add_column(sheet, (struct column){.name = *label});
        const char *const own[SERIES_LABELS] = {"set", i ? "metric" : "event", "mode"};
        for (int j = 0; j < SERIES_LABELS; j++)
            sheet_add_column(sheet, (struct column){.name = own[j]});
    }
    add_series_column(events, subject, "events_total",
                      "Events, scaled up where they had a counter for only part of the time.");
    add_series_column(events, subject, "enabled_seconds_total",
                      "The time that the events stand for.");
    add_series_column(events, subject, "counted_seconds_total",
                      "The part of that time in which they had a counter.");
    add_series_column(metrics, subject, "metric", "A named metric, over the last interval.");
}

void count_report_add_series(struct count_report *report, unsigned index, const char *const *values,
                             const struct figure *totals, const struct figure *latest)
{
    const struct event_set *set = count_report_set(report, index);
    guint labels = report->sheet->columns->len - SERIES_LABELS - SERIES_FIGURES;
    struct figure *settled = g_newa(struct figure, set->roster->entries->len);
    for (guint i = 0; i < set->roster->entries->len; i++)
        settled[i] = figure_settled(totals[i]);
    FOR_EACH(struct slot, slot, report->slots) {
        const struct set_column *column = slot->of_set[index];
        if (!column || !totals[column->use.events[0]].is_known)
            continue;
        bool is_metric = column->kind == SET_METRIC;
        struct sheet *sheet = is_metric ? report->metric_series : report->sheet;
        for (guint i = 0; i < labels; i++)
            sheet_add_text(sheet, values[i]);
        sheet_add_text(sheet, report->sets->len > 1 ? set->text : NULL);
        sheet_add_text(sheet, slot->name);
        sheet_add_text(sheet, event_mode_name(first_entry(set, column)->spec.mode));
        add_value(sheet, set, column,
                  work_out(report, set, column, is_metric ? latest : settled).value);
        if (is_metric)
            continue;
        sheet_add_real(sheet, (double)totals[column->use.events[0]].enabled_ns / 1e9);
        sheet_add_real(sheet, (double)totals[column->use.events[0]].running_ns / 1e9);
    }
}
