/* The text exposition format. A missing figure has no sample, and a missing label is left out. */
#include "base/text.h"
#include "output/formats.h"

static void append_label(GString *out, const char *name, const struct cell *cell)
{
    g_autoptr(GString) value = g_string_new(NULL);
    if (cell->kind == CELL_TEXT)
        text_append_inert(value, cell->text, strlen(cell->text), "");
    else
        csv_append_number(value, cell);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_append_printf(out, "%s=\"%s\"", name, value->str);
}

static void append_sample(GString *out, const struct sheet *sheet, guint row, guint metric)
{
    g_string_append(out, sheet_column(sheet, metric)->name);
    bool has_labels = false;
    for (guint i = 0; i < sheet->columns->len; i++) {
        const struct column *column = sheet_column(sheet, i);
        if (column->help || sheet_cell(sheet, row, i)->kind == CELL_MISSING)
            continue;
        g_string_append_c(out, has_labels ? ',' : '{');
        append_label(out, column->name, sheet_cell(sheet, row, i));
        has_labels = true;
    }
    g_string_append(out, has_labels ? "} " : " ");
    csv_append_number(out, sheet_cell(sheet, row, metric));
    g_string_append_c(out, '\n');
}

void prometheus_append_rows(GString *out, struct sheet *sheet, struct position position)
{
    (void)position;
    for (guint i = 0; i < sheet->columns->len; i++) {
        const struct column *column = sheet_column(sheet, i);
        if (!column->help)
            continue;
        g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", column->name, column->help,
                               column->name,
                               g_str_has_suffix(column->name, "_total") ? "counter" : "gauge");
        for (guint row = 0; row < sheet_row_count(sheet); row++)
            if (sheet_cell(sheet, row, i)->kind != CELL_MISSING)
                append_sample(out, sheet, row, i);
    }
}
