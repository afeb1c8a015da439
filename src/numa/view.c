#include "numa/view.h"

#include <math.h>

#include "base/arena.h"
#include "base/text.h"
#include "numa/view_parts.h"
#include "numa/wording.h"

enum { NAME_WIDTH = 16 };

static void block_free(void *data)
{
    struct block *block = data;
    g_clear_pointer(&block->sheet, sheet_free);
    g_free(block->text);
    g_free(block);
}

struct view *view_build(struct survey *survey, struct page page, enum audience audience)
{
    static void (*const builders[])(struct view *) = {[VIEW_PROCESSES] = view_processes,
                                                      [VIEW_BY_NODE] = view_by_node,
                                                      [VIEW_THREADS] = view_threads,
                                                      [VIEW_AREAS] = view_areas,
                                                      [VIEW_HOMES] = view_homes,
                                                      [VIEW_CODE] = view_code,
                                                      [VIEW_NODES] = view_nodes,
                                                      [VIEW_NODE] = view_node,
                                                      [VIEW_MATRIX] = view_matrix,
                                                      [VIEW_ADVICE] = view_advice,
                                                      [VIEW_HELP] = view_help};
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.survey = survey,
                          .page = page,
                          .audience = audience,
                          .process = census_find(survey->census, page.subject.pid),
                          .remarks = g_ptr_array_new_with_free_func(g_free),
                          .blocks = g_ptr_array_new_with_free_func(block_free),
                          .rows = g_array_new(false, false, sizeof(struct view_row))};
    if (page.subject.pid && !view->process) {
        view->title = g_strdup_printf("Process %d", page.subject.pid);
        view_line(view, STYLE_PLAIN, "It has ended.");
    } else {
        builders[page.kind](view);
    }
    return view;
}

void view_free(struct view *view)
{
    g_free(view->title);
    g_ptr_array_unref(view->remarks);
    g_ptr_array_unref(view->blocks);
    g_array_unref(view->rows);
    g_free(view);
}

void view_set_title(struct view *view, const char *title)
{
    const struct subject *subject = &view->page.subject;
    GString *text = g_string_new(title);
    if (view->process) {
        const struct task *task = &view->process->task;
        g_string_append_printf(text, ": %d (", task->id);
        text_append_inert(text, task->status.name, strlen(task->status.name), "");
        g_string_append(text, task->ended_in ? ", ended)" : ")");
    }
    if (subject->tid)
        g_string_append_printf(text, ", thread %d", subject->tid);
    if (subject->area)
        g_string_append_printf(text, ", area %lx", subject->area);
    view->title = g_string_free(text, false);
}

void view_remark(struct view *view, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *remark = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(view->remarks, remark, g_str_equal, NULL))
        g_ptr_array_add(view->remarks, g_steal_pointer(&remark));
}

void view_line(struct view *view, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct block block = {.text = g_strdup_vprintf(format, args), .style = style};
    va_end(args);
    g_ptr_array_add(view->blocks, g_memdup2(&block, sizeof block));
}

void view_add_row(struct view *view, struct subject subject, bool is_alert)
{
    g_array_append_vals(view->rows, &(struct view_row){subject, is_alert}, 1);
}

struct table view_table(struct view *view, const char *name)
{
    struct block block = {.sheet = sheet_new(name)};
    g_ptr_array_add(view->blocks, g_memdup2(&block, sizeof block));
    struct table table = {view, block.sheet};
    if (view->process)
        table_label(table, "pid", NULL, false);
    return table;
}

void table_start_row(struct table table)
{
    if (table.view->process)
        sheet_add_count(table.sheet, table.view->process->task.id);
}

void table_label(struct table table, const char *name, const char *title, bool is_left_aligned)
{
    sheet_add_column(table.sheet,
                     (struct column){name, title, .use = title ? SHOWN_ALWAYS : SHOWN_IN_DATA,
                                     .is_left_aligned = is_left_aligned});
}

void table_figure(struct table table, const char *name, const char *title, int decimals,
                  const char *help)
{
    enum { LEAST_WIDTH = 6 };
    g_autofree char *series = g_strdup_printf("cpctrace_numatop_%s_%s", table.sheet->name, name);
    sheet_add_column(table.sheet,
                     (struct column){table.view->audience == AUDIENCE_PROMETHEUS ? series : name,
                                     title, help, title ? SHOWN_ALWAYS : SHOWN_IN_DATA,
                                     .width = LEAST_WIDTH, .decimals = decimals});
}

/* On a screen, a long name must not push the figures out of sight. */
void table_add_name(struct table table, const char *name)
{
    g_autoptr(GString) text = g_string_new(NULL);
    text_append_inert(text, name, strlen(name), "");
    if (table.view->audience <= AUDIENCE_WIDE && g_utf8_strlen(text->str, -1) >= NAME_WIDTH) {
        g_string_truncate(text, g_utf8_offset_to_pointer(text->str, NAME_WIDTH - 2) - text->str);
        g_string_append_c(text, '+');
    }
    sheet_add_text(table.sheet, text->str);
}

void table_add_address(struct table table, uint64_t address)
{
    g_autofree char *text = g_strdup_printf(view_is_text(table.view) ? "%lx" : "0x%lx", address);
    sheet_add_text(table.sheet, text);
}

void table_add_size(struct table table, uint64_t bytes)
{
    g_autofree char *text = view_is_text(table.view) ? size_text(bytes) : NULL;
    if (text)
        sheet_add_text(table.sheet, text);
    else
        sheet_add_count(table.sheet, bytes);
}

void table_add_percent(struct table table, double part, double whole)
{
    sheet_add_real(table.sheet, whole ? 100 * part / whole : NAN);
}

void sample_sum_add(struct sample_sum *sum, const struct logged_sample *sample)
{
    sum->count++;
    sum->weight += sample->weight;
    sum->remote += sample->source == SOURCE_REMOTE_MEMORY ? sample->weight : 0;
    sum->local += sample->source == SOURCE_LOCAL_MEMORY ? sample->weight : 0;
    sum->timed_weight += sample->latency ? sample->weight : 0;
    sum->latency += sample->weight * sample->latency;
}

/* The hardware counts cycles. Text shows them only where the clock rate is not known. */
void table_latency_columns(struct table table)
{
    const struct survey *survey = table.view->survey;
    bool is_timed = sources_sample_loads(survey->sources);
    bool has_rate = !isnan(survey_cycles_to_ns(survey, 1));
    table_figure(table, "latency_cycles", is_timed && !has_rate ? "LAT(cyc)" : NULL, 0,
                 "Mean latency of the sampled loads, in cycles");
    table_figure(table, "latency_ns", is_timed && has_rate ? "LAT(ns)" : NULL, 0,
                 "Mean latency of the sampled loads, at the machine's mean clock rate");
}

void table_add_latency(struct table table, const struct sample_sum *sum)
{
    double cycles = sum->timed_weight ? sum->latency / sum->timed_weight : NAN;
    sheet_add_real(table.sheet, cycles);
    sheet_add_real(table.sheet, survey_cycles_to_ns(table.view->survey, cycles));
}

const struct area *view_area(const struct view *view)
{
    const struct placement *placement = view->process->placement;
    int index = placement ? placement_find(placement, view->page.subject.area) : -1;
    return index < 0 ? NULL : placement->areas->pdata[index];
}

bool view_covers(const struct view *view, const struct area *area,
                 const struct logged_sample *sample)
{
    const struct subject *subject = &view->page.subject;
    return (!subject->tid || sample->tid == subject->tid) &&
           (!subject->area ||
            (area && sample->address >= area->start && sample->address < area->end));
}
