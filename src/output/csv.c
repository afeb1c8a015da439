/* RFC 4180, with line feeds. A blank line separates sheets. */
#include "base/text.h"
#include "output/formats.h"

static void append_field(GString *out, const char *text)
{
    g_autoptr(GString) field = g_string_new(NULL);
    /* A spreadsheet runs a field that starts like a formula, quoted or not. */
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        g_string_append_c(field, '\'');
    text_append_inert(field, text, strlen(text), "");
    /* Some spreadsheets split at semicolons. */
    bool needs_quotes = strpbrk(field->str, ",;\"");
    g_string_replace(field, "\"", "\"\"", 0);
    g_string_append_printf(out, needs_quotes ? "\"%s\"" : "%s", field->str);
}

void csv_append_number(GString *out, const struct cell *cell)
{
    if (cell->kind == CELL_COUNT)
        text_append_number(out, cell->count, 10);
    else
        g_string_append_printf(out, "%.*g", REAL_DIGITS, cell->real);
}

/* A NULL row is the header. */
static void append_row(GString *out, const struct sheet *sheet, const struct cell *row)
{
    const char *separator = "";
    for (guint i = 0; i < sheet->columns->len; i++) {
        if (sheet_column(sheet, i)->use == SHOWN_IN_TEXT)
            continue;
        g_string_append(out, separator);
        separator = ",";
        if (!row)
            append_field(out, sheet_column(sheet, i)->name);
        else if (row[i].text)
            append_field(out, row[i].text);
        else if (row[i].kind != CELL_MISSING)
            csv_append_number(out, &row[i]);
    }
    g_string_append_c(out, '\n');
}

void csv_append_rows(GString *out, struct sheet *sheet, struct position position)
{
    if (position.starts_sheet && position.follows_sheet)
        g_string_append_c(out, '\n');
    if (position.starts_sheet && !position.omits_header)
        append_row(out, sheet, NULL);
    for (guint row = 0; row < sheet_row_count(sheet); row++)
        append_row(out, sheet, sheet_cell(sheet, row, 0));
}
