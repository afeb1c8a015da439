/* The advice for all badly placed processes. */
#include "base/arena.h"
#include "numa/advice.h"
#include "numa/view_parts.h"

/* The one that spends most time with remote memory comes first. */
static double harm(const struct process *process, int nodes)
{
    return process->advice->remote_share *
           usage_sum(process->task.meter.closed, nodes).of[QUANTITY_CPU_NS];
}

static int compare_harm(const void *a, const void *b, void *nodes)
{
    double first = harm(*(struct process *const *)a, *(int *)nodes);
    double second = harm(*(struct process *const *)b, *(int *)nodes);
    return (first < second) - (first > second);
}

static const char *command_for_now(const struct process *process)
{
    return process->task.ended_in ? NULL : process->advice->command;
}

static void add_paragraph(struct view *view, const struct process *process)
{
    const struct advice *advice = process->advice;
    if (view->blocks->len)
        view_line(view, STYLE_PLAIN, "%s", "");
    view_line(view, STYLE_ALERT, "%d (%s): %s", process->task.id, process->task.status.name,
              cause_description(advice->cause));
    view_line(view, STYLE_PLAIN, "  Evidence: %s.", advice->evidence);
    view_line(view, STYLE_PLAIN, "  Remedy: %s%s:", advice->remedy,
              advice->command && process->task.ended_in ? " at its next start" : "");
    if (command_for_now(process)) {
        view_line(view, STYLE_COMMAND, "    %s", advice->command);
        view_line(view, STYLE_PLAIN, "  Or at its next start:");
    }
    view_line(view, STYLE_COMMAND, "    %s", advice->restart_command);
}

static void add_table(struct view *view, const GPtrArray *advised)
{
    static const char *const labels[] = {"pid",    "name",    "cause",          "evidence",
                                         "remedy", "command", "restart_command"};
    struct table table = view_table(view, "advice");
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        table_label(table, labels[i], NULL, true);
    table_figure(table, "remote_percent", NULL, 1, "The remote share that the advice rests on");
    FOR_EACH(const struct process, process, advised) {
        const struct advice *advice = process->advice;
        sheet_add_count(table.sheet, process->task.id);
        sheet_add_text(table.sheet, process->task.status.name);
        sheet_add_text(table.sheet, cause_name(advice->cause));
        sheet_add_text(table.sheet, advice->evidence);
        sheet_add_text(table.sheet, advice->remedy);
        sheet_add_text(table.sheet, command_for_now(process));
        sheet_add_text(table.sheet, advice->restart_command);
        sheet_add_real(table.sheet, 100 * advice->remote_share);
    }
}

void view_advice(struct view *view)
{
    const struct census *census = view->survey->census;
    int nodes = view->survey->topology->count;
    g_autoptr(GPtrArray) advised = g_ptr_array_new();
    unsigned unseen = 0;
    FOR_EACH(struct process, process, census->processes) {
        if (process->advice && census_shows(census, &process->task))
            g_ptr_array_add(advised, process);
        unseen += !process->placement && !process->task.status.is_kernels &&
                  !process->task.ended_in &&
                  usage_sum(process->task.meter.closed, nodes).of[QUANTITY_CPU_NS] > 0;
    }
    g_ptr_array_sort_with_data(advised, compare_harm, &nodes);
    view_set_title(view, "Advice");
    view_remark_on_usage(view, "where pages are against where tasks run");
    if (unseen && nodes > 1)
        view_remark(view, "The pages of %u running process%s could not be read, or not yet.",
                    unseen, unseen == 1 ? "" : "es");
    const struct process *root = census_find(census, census->root);
    if (root && !root->advice && process_away_share(root, nodes) >= LEAST_REMOTE_SHARE)
        view_remark(view,
                    "Much of the memory of %d is away, but it is small or little used, or "
                    "no command would help.",
                    root->task.id);
    if (!view_is_text(view))
        add_table(view, advised);
    else if (!advised->len)
        view_line(view, STYLE_PLAIN, "None: no process is seen to be badly placed.");
    else
        FOR_EACH(const struct process, process, advised)
            add_paragraph(view, process);
}
