/* Two experiments side by side, the real changes first. */
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "profile/columns.h"
#include "profile/views.h"

/* The chance that some row of a table passes for a change when nothing has changed. */
#define FALSE_ALARMS 0.05

struct pair {
    const char *name;
    const struct ledger_row *base, *now;
};

struct comparison {
    struct comparand base, now;
    int base_events[PROFILE_MOST_EVENTS]; /* for each of the newer one's; -1 if it has none */
    struct order order;
    double deviations;
};

struct change {
    double base, now, noise;
    bool is_real;
};

static struct change change_of(const struct comparison *comparison, const struct pair *pair,
                               unsigned event)
{
    enum extent extent = comparison->order.extent;
    struct amount none = {0};
    struct amount base =
        pair->base ? pair->base->amounts[comparison->base_events[event]][extent] : none;
    struct amount now = pair->now ? pair->now->amounts[event][extent] : none;
    /* If nothing has changed, both sides have the same events, even one that shows no sample. */
    const struct amount sides[] = {base, now};
    const uint64_t periods[] = {
        PROFILE_AT(comparison->base.profile, event, comparison->base_events[event])->period,
        PROFILE_AT(comparison->now.profile, event, event)->period};
    double variance = 0, mean = ((double)base.value + (double)now.value) / 2;
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
        variance += mean * (sides[i].value ? sides[i].variance / (double)sides[i].value
                                           : (double)periods[i] - 1);
    struct change change = {(double)base.value, (double)now.value,
                            comparison->deviations * sqrt(variance), false};
    change.is_real = fabs(change.now - change.base) > change.noise;
    return change;
}

/* How many standard deviations no row of so many should reach by chance (Bonferroni's bound). */
static double deviations_for(guint rows)
{
    double deviations = 3;
    while (erfc(deviations / M_SQRT2) * rows > FALSE_ALARMS)
        deviations += 0.1;
    return deviations;
}

static int compare_pairs(const void *left, const void *right, void *data)
{
    const struct comparison *comparison = data;
    struct change a = change_of(comparison, left, comparison->order.event);
    struct change b = change_of(comparison, right, comparison->order.event);
    double of_a = fabs(a.now - a.base), of_b = fabs(b.now - b.base);
    if (comparison->order.is_by_name || (a.is_real == b.is_real && of_a == of_b))
        return strcmp(((const struct pair *)left)->name, ((const struct pair *)right)->name);
    return a.is_real != b.is_real ? b.is_real - a.is_real : (of_a < of_b) - (of_a > of_b);
}

static GArray *pair_rows(const struct ledger *base, const struct ledger *now)
{
    GArray *pairs = g_array_new(false, false, sizeof(struct pair));
    FOR_EACH(struct ledger_row, row, now->rows) {
        struct pair pair = {row->name,
                            row_index ? ledger_find(base, row->name) : base->rows->pdata[0], row};
        g_array_append_val(pairs, pair);
    }
    FOR_EACH(struct ledger_row, row, base->rows)
        if (row_index && !ledger_find(now, row->name))
            g_array_append_vals(pairs, &(struct pair){row->name, row, NULL}, 1);
    return pairs;
}

static int find_event(const struct profile *profile, const char *name, bool needs_data)
{
    for (guint i = 0; i < profile->events->len; i++)
        if (g_str_equal(PROFILE_AT(profile, event, i)->name, name) &&
            (!needs_data || PROFILE_AT(profile, event, i)->has_data))
            return (int)i;
    return -1;
}

static bool match_events(struct comparison *comparison, bool is_of_data, struct sheet *sheet,
                         GError **error)
{
    const struct profile *base = comparison->base.profile, *now = comparison->now.profile;
    int first = -1;
    for (guint i = 0; i < now->events->len; i++) {
        const struct profile_event *event = PROFILE_AT(now, event, i);
        int match = is_of_data && !event->has_data ? -1 : find_event(base, event->name, is_of_data);
        comparison->base_events[i] = match;
        first = first < 0 && match >= 0 ? (int)i : first;
        if (match < 0 && (!is_of_data || event->has_data))
            sheet_note(sheet, "%s is left out: the baseline does not have it", event->name);
        if (match >= 0 && PROFILE_AT(base, event, match)->lacks_kernel != event->lacks_kernel)
            sheet_note(sheet,
                       "%s: only one of the experiments has samples in the kernel, so the "
                       "two differ by that too",
                       event->name);
    }
    if (first < 0)
        return fail(error, "the two experiments have no event in common; collect both with the "
                           "same -p and -h");
    if (comparison->base_events[comparison->order.event] < 0)
        comparison->order.event = first;
    return true;
}

static void add_columns(struct sheet *sheet, const struct profile_event *event)
{
    g_autofree char *verdict = g_strconcat(event->name, ".verdict", NULL);
    columns_add_figure(sheet, event, "base", "Base");
    columns_add_figure(sheet, event, "new", "New");
    columns_add_figure(sheet, event, "change", "Change");
    sheet_column(sheet, sheet->columns->len - 1)->title = "Change";
    sheet_add_column(sheet, (struct column){.name = "%", .use = SHOWN_IN_TEXT, .decimals = 1});
    columns_add_figure(sheet, event, "noise", "Noise");
    sheet_column(sheet, sheet->columns->len - 1)->title = "Noise";
    sheet_add_column(sheet, (struct column){verdict, "Verdict", .is_left_aligned = true});
}

static void add_cells(struct sheet *sheet, const struct profile_event *event, struct change change)
{
    double difference = change.now - change.base;
    cells_add_figure(sheet, event, change.base);
    cells_add_figure(sheet, event, change.now);
    cells_add_figure(sheet, event, difference);
    sheet_add_real(sheet, change.base ? 100 * difference / change.base : NAN);
    cells_add_figure(sheet, event, change.noise);
    sheet_add_text(sheet, change.is_real ? (difference > 0 ? "more" : "less")
                          : difference   ? "noise"
                                         : "same");
}

struct sheet *view_difference(struct comparand base, struct comparand now, bool is_of_data,
                              const struct view_options *options, GError **error)
{
    struct sheet *sheet = sheet_new("difference");
    g_autoptr(GArray) pairs = pair_rows(base.ledger, now.ledger);
    struct comparison comparison = {base, now, {0}, options->order, deviations_for(pairs->len)};
    if (!match_events(&comparison, is_of_data, sheet, error)) {
        sheet_free(sheet);
        return NULL;
    }
    columns_add_text(sheet, "name", SHOWN_IN_DATA);
    for (guint event = 0; event < now.profile->events->len; event++)
        if (comparison.base_events[event] >= 0)
            add_columns(sheet, PROFILE_AT(now.profile, event, event));
    columns_add_text(sheet, "Name", SHOWN_IN_TEXT);

    struct pair *each = (struct pair *)pairs->data;
    qsort_r(each + 1, pairs->len - 1, sizeof *each, compare_pairs, &comparison);
    for (guint i = 0; i < pairs->len && i <= options->limit; i++) {
        sheet_add_text(sheet, each[i].name);
        for (guint event = 0; event < now.profile->events->len; event++)
            if (comparison.base_events[event] >= 0)
                add_cells(sheet, PROFILE_AT(now.profile, event, event),
                          change_of(&comparison, &each[i], event));
        sheet_add_text(sheet, each[i].name);
    }
    if (options->is_text)
        sheet_note(sheet,
                   "Figures are %s. Noise is the largest change that sampling alone explains "
                   "(%.1f standard deviations); runs also differ by themselves.",
                   comparison.order.extent == EXCLUSIVE ? "exclusive" : "inclusive",
                   comparison.deviations);
    FOR_EACH(const char, note, base.profile->notes)
        sheet_note(sheet, "baseline: %s", note);
    return sheet;
}
