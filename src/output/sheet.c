#include "output/sheet.h"

#include <math.h>

enum { CHUNK_SIZE = 4096 };

struct sheet *sheet_new(const char *name)
{
    struct sheet *sheet = g_new(struct sheet, 1);
    *sheet = (struct sheet){
        .name = g_strdup(name),
        .columns = g_array_new(false, false, sizeof(struct column)),
        .cells = g_array_new(false, false, sizeof(struct cell)),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .column_text = g_string_chunk_new(CHUNK_SIZE),
        .cell_text = g_string_chunk_new(CHUNK_SIZE),
    };
    return sheet;
}

void sheet_free(struct sheet *sheet)
{
    if (!sheet)
        return;
    g_free(sheet->name);
    g_array_unref(sheet->columns);
    g_array_unref(sheet->cells);
    g_ptr_array_unref(sheet->notes);
    g_string_chunk_free(sheet->column_text);
    g_string_chunk_free(sheet->cell_text);
    g_free(sheet);
}

static const char *keep(GStringChunk *chunk, const char *text)
{
    return text ? g_string_chunk_insert(chunk, text) : NULL;
}

void sheet_add_column(struct sheet *sheet, struct column column)
{
    column.title = keep(sheet->column_text, column.title ? column.title : column.name);
    column.name = keep(sheet->column_text, column.name);
    column.help = keep(sheet->column_text, column.help);
    g_array_append_val(sheet->columns, column);
}

static void add(struct sheet *sheet, struct cell cell)
{
    cell.text = keep(sheet->cell_text, cell.text);
    g_array_append_val(sheet->cells, cell);
}

void sheet_add_text(struct sheet *sheet, const char *text)
{
    add(sheet, (struct cell){text ? CELL_TEXT : CELL_MISSING, .text = text});
}

void sheet_add_count(struct sheet *sheet, uint64_t count)
{
    add(sheet, (struct cell){CELL_COUNT, .count = count});
}

void sheet_add_real(struct sheet *sheet, double real)
{
    add(sheet, (struct cell){isfinite(real) ? CELL_REAL : CELL_MISSING, .real = real});
}

void sheet_add_missing(struct sheet *sheet, const char *words)
{
    add(sheet, (struct cell){CELL_MISSING, .text = words});
}

void sheet_mark(struct sheet *sheet, const char *mark)
{
    g_array_index(sheet->cells, struct cell, sheet->cells->len - 1).mark =
        keep(sheet->cell_text, mark);
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *note = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(sheet->notes, note, g_str_equal, NULL))
        g_ptr_array_add(sheet->notes, g_steal_pointer(&note));
}

void sheet_clear_rows(struct sheet *sheet)
{
    g_array_set_size(sheet->cells, 0);
    g_string_chunk_clear(sheet->cell_text);
}
