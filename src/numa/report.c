#include "numa/report.h"

#include "base/arena.h"
#include "numa/view.h"
#include "output/formats.h"

enum { DETAILED_PROCESSES = 10, TEXT_WIDTH = 100 };

/* Those with advice; and if the list is narrowed, the first others that have run too. */
static GPtrArray *build_views(struct survey *survey, enum order order, enum audience audience)
{
    static const enum view_kind general[] = {VIEW_PROCESSES, VIEW_ADVICE, VIEW_NODES, VIEW_MATRIX};
    static const enum view_kind detailed[] = {VIEW_BY_NODE, VIEW_THREADS, VIEW_AREAS, VIEW_HOMES,
                                              VIEW_CODE};
    GPtrArray *views = g_ptr_array_new_with_free_func((GDestroyNotify)view_free);
    for (size_t i = 0; i < G_N_ELEMENTS(general); i++)
        g_ptr_array_add(views,
                        view_build(survey, (struct page){general[i], .order = order}, audience));
    const GArray *rows = ((struct view *)views->pdata[0])->rows;
    pid_t root = survey->request.root;
    for (guint i = 0; i < rows->len; i++) {
        struct view_row row = g_array_index(rows, struct view_row, i);
        const struct process *process = census_find(survey->census, row.subject.pid);
        bool has_run =
            process &&
            usage_sum(process->task.meter.closed, survey->topology->count).of[QUANTITY_CPU_NS] > 0;
        if (!row.is_alert &&
            !(root && (row.subject.pid == root || (has_run && i < DETAILED_PROCESSES))))
            continue;
        for (size_t j = 0; j < G_N_ELEMENTS(detailed); j++)
            g_ptr_array_add(
                views, view_build(survey, (struct page){detailed[j], row.subject, .order = order},
                                  audience));
    }
    return views;
}

/* The first view has no title, so that the output starts with the list's own heading. */
void numa_report_text(struct survey *survey, enum order order, GString *out)
{
    g_autoptr(GPtrArray) views = build_views(survey, order, AUDIENCE_REPORT);
    g_autoptr(GPtrArray) missing = view_missing_sources(survey);
    FOR_EACH(const struct view, view, views) {
        g_autoptr(GArray) body = view_body_lines(view, TEXT_WIDTH);
        g_autoptr(GArray) remarks = view_remark_lines(view, TEXT_WIDTH);
        if (view_index)
            g_string_append_printf(out, "*** %s ***\n", view->title);
        view_append_lines(out, body, remarks);
    }
    FOR_EACH(const char, line, missing)
        text_append_line(out, line);
}

static void append_cell(struct sheet *sheet, const struct cell *cell)
{
    if (cell->kind == CELL_TEXT)
        sheet_add_text(sheet, cell->text);
    else if (cell->kind == CELL_COUNT)
        sheet_add_count(sheet, cell->count);
    else if (cell->kind == CELL_REAL)
        sheet_add_real(sheet, cell->real);
    else
        sheet_add_missing(sheet, cell->text);
}

/* A format has each table once, so the processes' tables of one name are joined. */
static void print_data(struct survey *survey, enum order order, struct printer *printer,
                       enum audience audience)
{
    g_autoptr(GPtrArray) views = build_views(survey, order, audience);
    g_autoptr(GPtrArray) missing = view_missing_sources(survey);
    g_autoptr(GPtrArray) sheets = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH(const struct view, view, views) {
        FOR_EACH(const struct block, block, view->blocks) {
            struct sheet *first =
                block->sheet ? g_hash_table_lookup(by_name, block->sheet->name) : NULL;
            for (guint i = 0; first && i < block->sheet->cells->len; i++)
                append_cell(first, &g_array_index(block->sheet->cells, struct cell, i));
            if (block->sheet && !first) {
                g_hash_table_insert(by_name, block->sheet->name, block->sheet);
                g_ptr_array_add(sheets, block->sheet);
            }
        }
        FOR_EACH(const char, remark, view->remarks)
            sheet_note(sheets->pdata[0], "%s: %s", view->title, remark);
    }
    FOR_EACH(const char, line, missing)
        sheet_note(sheets->pdata[0], "%s", line);
    FOR_EACH(struct sheet, sheet, sheets)
        printer_add(printer, sheet);
}

void numa_report(struct survey *survey, enum order order, struct printer *printer,
                 const struct print_options *print)
{
    if (!print_format_is(print, "text")) {
        print_data(survey, order, printer,
                   print_format_is(print, "prometheus") ? AUDIENCE_PROMETHEUS : AUDIENCE_DATA);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    numa_report_text(survey, order, text);
    for (char *rest = text->str, *line; (line = strsep(&rest, "\n")) && rest;)
        printer_add_line(printer, line);
}
