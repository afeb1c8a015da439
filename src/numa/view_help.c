/* The keys, and the sources that this machine lacks. */
#include "base/arena.h"
#include "numa/view_parts.h"

static const char *const keys[] = {
    "Enter   go into the chosen row          B   back        H   home     Q   quit",
    "C       its functions, lines and stacks; there, 1-4 choose remote accesses,",
    "        local ones, CPU time or instructions",
    "L       its memory areas                D   its pages and accesses by node",
    "A       advice for badly placed processes",
    "N       nodes                           M   from node to node",
    "1-6     sort by remote, local, their ratio, CPI, CPU% or AWAY%",
    "I       accesses in 1,000 instructions  R   refresh now",
    "Arrows, Page Up, Page Down, Home and End choose a row, or scroll",
};

static const char *const terms[] = {
    "RMA and LMA are remote and local memory accesses; RPI and LPI, the same in 1,000 "
    "instructions. CPU% is of one CPU.",
    "AWAY% is the share of a process's own memory that is not where its CPU time is.",
};

static void add_absence(GPtrArray *lines, const char *what, const char *absence)
{
    if (absence)
        g_ptr_array_add(lines, g_strdup_printf("No %s: %s.", what, absence));
}

static const char *counter_absence(const struct sources *sources, enum feed feed, bool is_shown)
{
    const char *absence = sources->of[feed].absence;
    return absence ? absence : is_shown ? NULL : PERF_NEVER_MOVED;
}

GPtrArray *view_missing_sources(const struct survey *survey)
{
    const struct sources *sources = survey->sources;
    const char *accesses = counter_absence(sources, FEED_RMA, sources_count_accesses(sources));
    const char *cycles = counter_absence(sources, FEED_CYCLES, sources_count_instructions(sources));
    const char *loads = sources->of[FEED_ACCESSES].absence;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    if (g_strcmp0(accesses, cycles) == 0 && g_strcmp0(accesses, loads) == 0) {
        add_absence(lines, "RMA, LMA, CPI or load samples", accesses);
    } else {
        add_absence(lines, "RMA or LMA", accesses);
        add_absence(lines, "CPI", cycles);
        add_absence(lines, "load samples", loads);
    }
    add_absence(lines, "hint faults", sources->hint_faults_absence);
    add_absence(lines, "bandwidth", survey->bandwidth_absence);
    return lines;
}

void view_help(struct view *view)
{
    view_set_title(view, "Help");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        view_line(view, STYLE_VERBATIM, "%s", keys[i]);
    view_line(view, STYLE_PLAIN, "%s", "");
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        view_line(view, STYLE_PLAIN, "%s", terms[i]);
    view_line(view, STYLE_PLAIN, "%s", "");
    g_autoptr(GPtrArray) missing = view_missing_sources(view->survey);
    FOR_EACH(const char, line, missing)
        view_line(view, STYLE_ASIDE, "%s", line);
}
