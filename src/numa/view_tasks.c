/* The lists of processes and threads, and one of them by node. */
#include <math.h>

#include "base/arena.h"
#include "numa/advice.h"
#include "numa/view_parts.h"
#include "numa/wording.h"

#define NOTABLE_SHARE 0.1

struct entry {
    const struct task *task;
    const struct process *process; /* NULL for a thread */
    struct usage usage;
    double away, key;
};

static int compare_figures(double first, double second)
{
    first = isnan(first) ? -1 : first;
    second = isnan(second) ? -1 : second;
    return (first < second) - (first > second);
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    int order = compare_figures(first->key, second->key);
    if (!order)
        order =
            compare_figures(first->usage.of[QUANTITY_CPU_NS], second->usage.of[QUANTITY_CPU_NS]);
    return order ? order : first->task->id - second->task->id;
}

static bool has_used(const struct usage *usage)
{
    const double *of = usage->of;
    return of[QUANTITY_CPU_NS] || of[QUANTITY_ACCESS_OVERFLOWS] || of[QUANTITY_REMOTE_SAMPLES] ||
           of[QUANTITY_LOCAL_SAMPLES];
}

static double sort_key(const struct view *view, const struct entry *entry)
{
    const struct survey *survey = view->survey;
    enum order order = view->page.order;
    bool has_accesses =
        sources_count_accesses(survey->sources) || sources_sample_accesses(survey->sources);
    if (order == ORDER_AWAY || (order <= ORDER_RATIO && !has_accesses))
        return order == ORDER_LOCAL ? 1 - entry->away : entry->away;
    double key = usage_sort_key(survey, &entry->usage, order);
    bool divides = view->page.is_per_instruction && order <= ORDER_LOCAL &&
                   sources_count_accesses(survey->sources) &&
                   sources_count_instructions(survey->sources);
    double instructions = entry->usage.of[QUANTITY_INSTRUCTIONS];
    return !divides ? key : instructions ? key / instructions : NAN;
}

static void add_entry(const struct view *view, GArray *entries, const struct task *task,
                      const struct process *process)
{
    int nodes = view->survey->topology->count;
    struct entry entry = {.task = task,
                          .process = process,
                          .usage = usage_sum(task->meter.closed, nodes),
                          .away = process ? process_away_share(process, nodes) : NAN};
    entry.key = sort_key(view, &entry);
    const struct census *census = view->survey->census;
    bool has_passed = task->ended_in && process && !process->advice && task->id != census->root;
    bool is_background = !task->id || task->status.is_kernels || has_passed;
    if (census_shows(census, task) && (!is_background || has_used(&entry.usage)))
        g_array_append_val(entries, entry);
}

static void cpu_column(struct table table)
{
    table_figure(table, "cpu_percent", "CPU%", 1, "CPU time, as a percentage of one CPU's");
    table_figure(table, "ended", NULL, 0,
                 "1 if it ended, so that some of its CPU time may be missing");
}

static void add_cpu(struct table table, const struct task *task, const struct usage *usage)
{
    table_add_percent(table, usage->of[QUANTITY_CPU_NS], (double)table.view->survey->interval_ns);
    if (!task->id) {
        sheet_mark(table.sheet, "+");
        view_remark(table.view, "(ended) is what processes used unseen before they ended, as far "
                                "as their parents have waited for them.");
    } else if (task->ended_in && !task->status.is_dead) {
        sheet_mark(table.sheet, "+");
        view_remark(table.view, "+ marks a task that ended, whose last CPU time is not known.");
    }
    sheet_add_count(table.sheet, task->ended_in || !task->id);
}

static void add_identity(struct table table, const struct task *task)
{
    if (task->id)
        sheet_add_count(table.sheet, task->id);
    else
        sheet_add_missing(table.sheet, NULL);
    table_add_name(table, task->status.threads ? task->status.name : "(ended)");
}

static void add_nodes(struct table table, const double *shares)
{
    const struct topology *topology = table.view->survey->topology;
    g_autoptr(GString) list = g_string_new(NULL);
    for (int node = 0; shares && node < topology->count; node++)
        if (shares[node] >= MIN(NOTABLE_SHARE, 0.5 / topology->count))
            g_string_append_printf(list, "%s%d", list->len ? "," : "", topology->nodes[node].id);
    sheet_add_text(table.sheet, list->len ? list->str : NULL);
}

static void add_away(struct table table, const struct entry *entry)
{
    bool is_outdated = entry->process->is_placement_outdated;
    sheet_add_real(table.sheet, 100 * entry->away);
    if (is_outdated) {
        sheet_mark(table.sheet, "?");
        view_remark(table.view, "? marks a process whose " OUTDATED_PAGES ".");
    }
    sheet_add_count(table.sheet, is_outdated);
}

static void add_process(struct table table, const struct entry *entry)
{
    const struct process *process = entry->process;
    int nodes = table.view->survey->topology->count;
    bool is_known = process->task.id;
    double *shares = g_newa(double, nodes);
    add_identity(table, entry->task);
    table_add_usage(table, &entry->usage);
    add_cpu(table, entry->task, &entry->usage);
    if (is_known)
        table_add_size(table,
                       MAX(process->task.status.resident_bytes,
                           process->task.ended_in ? process->placed_traffic.resident_bytes : 0));
    else
        sheet_add_missing(table.sheet, NULL);
    add_away(table, entry);
    process_run_shares(process, nodes, shares);
    add_nodes(table, is_known ? shares : NULL);
    if (process->placement)
        placement_shares(process->placement, nodes, shares);
    add_nodes(table, process->placement ? shares : NULL);
    sheet_add_text(table.sheet, process->advice            ? cause_name(process->advice->cause)
                                : view_is_text(table.view) ? ""
                                                           : NULL);
    view_add_row(table.view, (struct subject){.pid = process->task.id}, process->advice);
}

void view_processes(struct view *view)
{
    const struct census *census = view->survey->census;
    const struct sources *sources = view->survey->sources;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    FOR_EACH(const struct process, process, census->processes)
        if (process->is_followed)
            add_entry(view, entries, &process->task, process);
    add_entry(view, entries, &census->nameless->task, census->nameless);
    g_array_sort(entries, compare_entries);

    bool is_narrow = view->audience == AUDIENCE_NARROW;
    bool has_room =
        !is_narrow || !(sources_count_accesses(sources) || sources_sample_accesses(sources));
    unsigned shown = view->audience == AUDIENCE_REPORT ? USAGE_COUNTS | USAGE_PER_INSTRUCTION
                     : view->page.is_per_instruction   ? USAGE_PER_INSTRUCTION
                                                       : USAGE_COUNTS;
    view_set_title(view, "Processes");
    view_remark_on_usage(view, "where pages are against where tasks run (AWAY%)");
    struct table table = view_table(view, "processes");
    table_label(table, "pid", "PID", false);
    table_label(table, "name", "PROC", true);
    table_usage_columns(table, shown | USAGE_CPI);
    cpu_column(table);
    table_figure(table, "resident_bytes", "RSS", 0, "Resident memory");
    table_figure(table, "away_percent", "AWAY%", 1,
                 "The share of its own memory that is not where its CPU time is");
    table_figure(table, "pages_outdated", NULL, 0, "1 if its " OUTDATED_PAGES);
    table_label(table, "runs_on", has_room ? "RUNS.ON" : NULL, false);
    table_label(table, "memory_on", has_room ? "MEM.ON" : NULL, false);
    table_label(table, "advice", has_room ? "ADVICE" : NULL, true);
    for (guint i = 0; i < entries->len; i++)
        add_process(table, &g_array_index(entries, struct entry, i));
}

static unsigned all_that_fit(const struct view *view)
{
    bool is_narrow_list = view->audience == AUDIENCE_NARROW && view->page.kind == VIEW_THREADS;
    unsigned one = view->page.is_per_instruction ? USAGE_PER_INSTRUCTION : USAGE_COUNTS;
    return USAGE_CPI | (is_narrow_list ? one : USAGE_COUNTS | USAGE_PER_INSTRUCTION);
}

void view_threads(struct view *view)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, view->process->threads);
    for (struct task *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);)
        add_entry(view, entries, thread, NULL);
    g_array_sort(entries, compare_entries);

    view_set_title(view, "Threads");
    view_remark_on_usage(view, "the node where each thread was last seen");
    struct table table = view_table(view, "threads");
    table_label(table, "tid", "LWP", false);
    table_label(table, "name", "NAME", true);
    table_label(table, "node", "NODE", false);
    table_usage_columns(table, all_that_fit(view));
    cpu_column(table);
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        table_start_row(table);
        add_identity(table, entry->task);
        sheet_add_count(table.sheet, view->survey->topology->nodes[entry->task->node].id);
        table_add_usage(table, &entry->usage);
        add_cpu(table, entry->task, &entry->usage);
        view_add_row(view, (struct subject){view->process->task.id, entry->task->id, 0, 0}, false);
    }
}

void view_by_node(struct view *view)
{
    const struct topology *topology = view->survey->topology;
    const struct placement *placement = view->process->placement;
    pid_t tid = view->page.subject.tid;
    const struct task *task =
        tid ? g_hash_table_lookup(view->process->threads, GINT_TO_POINTER(tid))
            : &view->process->task;
    view_set_title(view, "By node");
    if (!task) {
        view_line(view, STYLE_PLAIN, "The thread has ended.");
        return;
    }
    view_remark_on_usage(view, "where its threads were seen, and where the process's pages are");
    struct table table = view_table(view, "process_nodes");
    table_label(table, "node", "NODE", false);
    table_usage_columns(table, all_that_fit(view));
    cpu_column(table);
    table_figure(table, "own_bytes", "MEMORY", 0, "Its anonymous and shared memory on the node");
    for (int node = 0; node < topology->count; node++) {
        table_start_row(table);
        sheet_add_count(table.sheet, topology->nodes[node].id);
        table_add_usage(table, &task->meter.closed[node]);
        add_cpu(table, task, &task->meter.closed[node]);
        if (placement)
            table_add_size(table, placement->own_bytes[node]);
        else
            sheet_add_missing(table.sheet, NULL);
    }
    if (view->process->placement_trouble)
        view_remark(view, "No MEMORY: %s.", view->process->placement_trouble);
    else if (placement)
        view_remark_on_age_of_pages(view);
}
