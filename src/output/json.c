/*
 * One object: {"SHEET": [ROW, ...], ..., "notes": [...]}. It is written a row at a time, each on a
 * line of its own, so that memory stays flat however long a command runs.
 */
#include <jansson.h>

#include "base/arena.h"
#include "base/text.h"
#include "output/formats.h"

static int append_piece(const char *piece, size_t size, void *out)
{
    g_string_append_len(out, piece, size);
    return 0;
}

/* Takes the value over. */
static void append_value(GString *out, json_t *value)
{
    json_dump_callback(value, append_piece, out,
                       JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(value);
}

/* JSON cannot hold bytes that are not UTF-8, and `jq -r` would send controls to a terminal. */
static char *inert_copy(const char *text)
{
    GString *copy = g_string_new(NULL);
    text_append_inert(copy, text, strlen(text), "");
    return g_string_free(copy, false);
}

static json_t *string_value(const char *text)
{
    g_autofree char *inert = inert_copy(text);
    return json_string(inert);
}

static json_t *cell_value(const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_TEXT:
        return string_value(cell->text);
    case CELL_COUNT:
        return cell->count <= INT64_MAX ? json_integer(cell->count) : json_real(cell->count);
    case CELL_REAL:
        return json_real(cell->real);
    default:
        return json_null();
    }
}

static json_t *row_value(const struct sheet *sheet, guint row)
{
    json_t *object = json_object();
    for (guint i = 0; i < sheet->columns->len; i++) {
        g_autofree char *key = inert_copy(sheet_column(sheet, i)->name);
        if (sheet_column(sheet, i)->use != SHOWN_IN_TEXT)
            json_object_set_new(object, key, cell_value(sheet_cell(sheet, row, i)));
    }
    return object;
}

static void start_member(GString *out, const char *key, bool follows_sheet)
{
    g_string_append(out, follows_sheet ? "\n],\n" : "{");
    append_value(out, string_value(key));
    g_string_append(out, ": ");
}

void json_append_rows(GString *out, struct sheet *sheet, struct position position)
{
    if (position.starts_sheet) {
        start_member(out, sheet->name, position.follows_sheet);
        g_string_append_c(out, '[');
    }
    for (guint row = 0; row < sheet_row_count(sheet); row++) {
        g_string_append(out, row || position.follows_row ? ",\n" : "\n");
        append_value(out, row_value(sheet, row));
    }
}

void json_append_ending(GString *out, const GPtrArray *notes, bool follows_sheet)
{
    json_t *array = json_array();
    FOR_EACH(char, note, notes)
        json_array_append_new(array, string_value(note));
    start_member(out, "notes", follows_sheet);
    append_value(out, array);
    g_string_append(out, "}\n");
}
