/* The columns of remote and local use, and the words for their evidence. */
#include <math.h>

#include "numa/view_parts.h"

/* Fewer samples than these give no figure for each instruction, or a rough one. */
enum { FEWEST_OVERFLOWS = 20, ENOUGH_OVERFLOWS = 200 };

struct pair {
    double remote, local;
};

static bool has_counted(const struct survey *survey, enum feed feed)
{
    bool exists = feed <= FEED_LMA ? sources_count_accesses(survey->sources)
                                   : sources_count_instructions(survey->sources);
    return exists && survey->sources->of[feed].account.share > 0;
}

static double counted(const struct survey *survey, const struct usage *usage, enum feed feed)
{
    return has_counted(survey, feed) ? usage->of[feed] : NAN;
}

static struct pair sampled_pair(const struct survey *survey, const struct usage *usage)
{
    const struct sources *sources = survey->sources;
    if (!sources_sample_accesses(sources) || sources->of[FEED_ACCESSES].account.share == 0)
        return (struct pair){NAN, NAN};
    return (struct pair){usage->of[QUANTITY_REMOTE_SAMPLES], usage->of[QUANTITY_LOCAL_SAMPLES]};
}

static struct pair best_pair(const struct survey *survey, const struct usage *usage)
{
    if (!sources_count_accesses(survey->sources))
        return sampled_pair(survey, usage);
    return (struct pair){counted(survey, usage, FEED_RMA), counted(survey, usage, FEED_LMA)};
}

static double per_instruction(const struct survey *survey, const struct usage *usage,
                              enum feed feed)
{
    double instructions = counted(survey, usage, FEED_INSTRUCTIONS);
    return usage->of[QUANTITY_INSTRUCTION_OVERFLOWS] >= FEWEST_OVERFLOWS
               ? counted(survey, usage, feed) / instructions
               : NAN;
}

void table_usage_columns(struct table table, unsigned shown)
{
    const struct sources *sources = table.view->survey->sources;
    bool counts = sources_count_accesses(sources), has_cpi = sources_count_instructions(sources);
    bool has_rates = counts && has_cpi && shown & USAGE_PER_INSTRUCTION;
    bool has_counts = counts && (shown & USAGE_COUNTS || !has_rates);
    bool has_samples = !counts && sources_sample_accesses(sources);
    bool has_loads = sources_sample_loads(sources);
    table_figure(table, "rpi", has_rates ? "RPI" : NULL, 2,
                 "Remote accesses in 1,000 instructions");
    table_figure(table, "lpi", has_rates ? "LPI" : NULL, 2, "Local accesses in 1,000 instructions");
    table_figure(table, "rma", has_counts ? "RMA(K)" : NULL, 1, "Remote accesses in the interval");
    table_figure(table, "lma", has_counts ? "LMA(K)" : NULL, 1, "Local accesses in the interval");
    table_figure(table, has_loads ? "remote_load_samples" : "remote_fault_pages",
                 !has_samples ? NULL
                 : has_loads  ? "R.SAMPLES"
                              : "R.FAULTS",
                 0, "Samples of remote memory in the interval; not a count of accesses");
    table_figure(table, has_loads ? "local_load_samples" : "local_fault_pages",
                 !has_samples ? NULL
                 : has_loads  ? "L.SAMPLES"
                              : "L.FAULTS",
                 0, "Samples of local memory in the interval; not a count of accesses");
    table_figure(table, "remote_to_local",
                 counts        ? "RMA/LMA"
                 : has_samples ? "R/L"
                               : NULL,
                 2, "Remote to local, by the best evidence");
    table_figure(table, "remote_percent", NULL, 1, "The remote share, by the best evidence");
    table_figure(table, "cpi", has_cpi && shown & USAGE_CPI ? "CPI" : NULL, 2,
                 "Cycles for each instruction");
    table_figure(table, "access_overflows", NULL, 0, "How many samples RMA and LMA rest on");
    table_figure(table, "instruction_overflows", NULL, 0,
                 "How many samples of instructions CPI rests on");
}

/* Marks the last cell if it is shown, and rests on few samples. */
static void mark_if_rough(struct table table, double overflows)
{
    const struct sheet *sheet = table.sheet;
    guint last = sheet->cells->len - 1;
    if (!overflows || overflows >= ENOUGH_OVERFLOWS ||
        g_array_index(sheet->cells, struct cell, last).kind != CELL_REAL ||
        sheet_column(sheet, last % sheet->columns->len)->use == SHOWN_IN_DATA)
        return;
    sheet_mark(table.sheet, "~");
    view_remark(table.view, "~ marks a rough figure, from fewer than %d samples.",
                ENOUGH_OVERFLOWS);
}

void table_add_usage(struct table table, const struct usage *usage)
{
    const struct survey *survey = table.view->survey;
    struct sheet *sheet = table.sheet;
    struct pair sampled = sampled_pair(survey, usage), best = best_pair(survey, usage);
    double unit = view_is_text(table.view) ? 1000 : 1;
    double accesses = usage->of[QUANTITY_ACCESS_OVERFLOWS];
    double instructions = usage->of[QUANTITY_INSTRUCTION_OVERFLOWS];
    for (int feed = FEED_RMA; feed <= FEED_LMA; feed++) {
        sheet_add_real(sheet, 1000 * per_instruction(survey, usage, feed));
        mark_if_rough(table, MIN(accesses, instructions));
    }
    for (int feed = FEED_RMA; feed <= FEED_LMA; feed++) {
        sheet_add_real(sheet, round(counted(survey, usage, feed)) / unit);
        mark_if_rough(table, usage->of[feed] ? accesses : 0);
    }
    sheet_add_real(sheet, sampled.remote);
    sheet_add_real(sheet, sampled.local);
    if (best.local == 0)
        sheet_add_missing(sheet, best.remote > 0 ? "inf" : NULL);
    else
        sheet_add_real(sheet, best.remote / best.local);
    mark_if_rough(table, accesses);
    table_add_percent(table, best.remote, best.remote + best.local);
    bool has_cycles = usage->of[QUANTITY_CYCLES] > 0;
    sheet_add_real(sheet, has_cycles ? per_instruction(survey, usage, FEED_CYCLES) : NAN);
    mark_if_rough(table, instructions);
    sheet_add_real(sheet, has_counted(survey, FEED_RMA) ? accesses : NAN);
    sheet_add_real(sheet, has_counted(survey, FEED_INSTRUCTIONS) ? instructions : NAN);
}

double usage_sort_key(const struct survey *survey, const struct usage *usage, enum order order)
{
    struct pair best = best_pair(survey, usage);
    switch (order) {
    case ORDER_REMOTE:
        return best.remote;
    case ORDER_LOCAL:
        return best.local;
    case ORDER_RATIO:
        return best.remote / best.local; /* infinite, and so first, if all are remote */
    case ORDER_CPI:
        return per_instruction(survey, usage, FEED_CYCLES);
    default:
        return usage->of[QUANTITY_CPU_NS];
    }
}

const char *feed_meaning(const struct survey *survey, enum feed feed)
{
    const struct source *source = &survey->sources->of[feed];
    if (feed == FEED_ACCESSES)
        return source->stream ? source->choice->meaning : "sampled NUMA hint faults";
    return feed == FEED_CLOCK ? "samples of CPU time" : source->choice->name;
}

void view_remark_on_losses(struct view *view, enum feed feed)
{
    const struct sources *sources = view->survey->sources;
    const struct source *source = &sources->of[feed];
    const char *name = source->stream ? source->choice->name : NULL;
    if (name && source->account.share == 0)
        view_remark(view, "%s was not counted: other programs hold the counters.", name);
    else if (name && source->account.share < 0.995 && feed != FEED_CLOCK)
        view_remark(view, "%s had a counter for %.0f%% of the time%s.", name,
                    100 * source->account.share, feed == FEED_ACCESSES ? "" : ", and is scaled up");
    if (name && source->account.lost_samples)
        view_remark(view, "%lu samples of %s were lost%s.", source->account.lost_samples, name,
                    feed == FEED_ACCESSES ? "" : "; their events went to the next");
    if (name && source->account.throttlings)
        view_remark(view, "The kernel throttled %s, so its figures are low; try -s low.", name);
    if (feed == FEED_ACCESSES && sources->lost_hint_pages)
        view_remark(view, "The hint faults on %lu pages were lost.", sources->lost_hint_pages);
}

void view_remark_on_usage(struct view *view, const char *more)
{
    const struct survey *survey = view->survey;
    const struct sources *sources = survey->sources;
    bool counts = sources_count_accesses(sources);
    g_autoptr(GString) text = g_string_new(NULL);
    if (counts)
        g_string_printf(text, "counters (%s, %s); ", feed_meaning(survey, FEED_RMA),
                        feed_meaning(survey, FEED_LMA));
    else if (sources_sample_accesses(sources))
        g_string_printf(text, "%s%s, not access counts; ", feed_meaning(survey, FEED_ACCESSES),
                        sources->hint_faults ? " in pages" : "");
    view_remark(view, "Evidence: %s%s.", text->str, more);
    for (int feed = 0; feed <= FEED_ACCESSES; feed++)
        if (feed != FEED_ACCESSES || !counts)
            view_remark_on_losses(view, feed);
    if (survey->topology->count == 1)
        view_remark(view, "This machine has one node, so no memory is remote.");
}
