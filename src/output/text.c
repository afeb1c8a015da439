/* Aligned columns, for people. Columns only ever grow, so that later rows stay in line. */
#include "base/text.h"

#include "base/arena.h"
#include "output/formats.h"

static void append_inert(GString *out, const char *text)
{
    text_append_inert(out, text, strlen(text), "");
}

static void spell(GString *word, const struct column *column, const struct cell *cell)
{
    g_string_truncate(word, 0);
    if (cell->kind == CELL_COUNT)
        text_append_number(word, cell->count, 10);
    else if (cell->kind == CELL_REAL)
        g_string_append_printf(word, "%.*f", column->decimals, cell->real);
    else
        append_inert(word, cell->text ? cell->text : "-");
    if (cell->mark)
        append_inert(word, cell->mark);
}

static int screen_width(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width +=
            character < 0x80 ? 1 : !g_unichar_iszerowidth(character) + g_unichar_iswide(character);
    }
    return width;
}

enum { HEADER = -1 };

static void spell_at(GString *word, const struct sheet *sheet, int row, guint index)
{
    const struct column *column = sheet_column(sheet, index);
    struct cell title = {CELL_TEXT, .text = column->title};
    spell(word, column, row == HEADER ? &title : sheet_cell(sheet, row, index));
}

static void append_spaces(GString *out, int count)
{
    while (count-- > 0)
        g_string_append_c(out, ' ');
}

static void append_row(GString *out, GString *word, const struct sheet *sheet, int row)
{
    int owed = 0; /* spaces, which are left out at the end of the line */
    for (guint i = 0; i < sheet->columns->len; i++) {
        const struct column *column = sheet_column(sheet, i);
        if (column->use == SHOWN_IN_DATA)
            continue;
        spell_at(word, sheet, row, i);
        int slack = column->width - screen_width(word->str);
        owed += column->is_left_aligned ? 0 : slack;
        if (word->len) {
            append_spaces(out, owed);
            g_string_append_len(out, word->str, word->len);
            owed = 0;
        }
        owed += 1 + (column->is_left_aligned ? slack : 0);
    }
    g_string_append_c(out, '\n');
}

void text_append_rows(GString *out, struct sheet *sheet, struct position position)
{
    g_autoptr(GString) word = g_string_new(NULL);
    int rows = sheet_row_count(sheet);
    int first = position.starts_sheet && !position.omits_header ? HEADER : 0;
    for (guint i = 0; i < sheet->columns->len; i++) {
        struct column *column = sheet_column(sheet, i);
        for (int row = first; column->use != SHOWN_IN_DATA && row < rows; row++) {
            spell_at(word, sheet, row, i);
            column->width = MAX(column->width, screen_width(word->str));
        }
    }
    if (position.starts_sheet && position.follows_sheet && !position.omits_header)
        g_string_append_c(out, '\n');
    for (int row = first; row < rows; row++)
        append_row(out, word, sheet, row);
}

void text_append_line(GString *out, const char *line)
{
    append_inert(out, line);
    g_string_append_c(out, '\n');
}

void text_append_ending(GString *out, const GPtrArray *notes, bool follows_sheet)
{
    if (notes->len && follows_sheet)
        g_string_append_c(out, '\n');
    FOR_EACH(char, note, notes)
        text_append_line(out, note);
}
