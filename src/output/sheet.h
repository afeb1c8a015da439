/*
 * A table of results, in no particular format. Add the columns, then the cells from left to right
 * and row by row, and hand it to a printer (output/printer.h). All text is copied, and may come
 * from anywhere: each format makes it harmless.
 *
 * A figure that could not be had is a missing cell, never a 0. A figure that needs a warning gets
 * a mark, which only text shows, so put the same fact in a SHOWN_IN_DATA column; a note explains
 * it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum column_use { SHOWN_ALWAYS, SHOWN_IN_TEXT, SHOWN_IN_DATA };

struct column {
    const char *name;  /* in CSV and JSON; for Prometheus, of the label or the metric */
    const char *title; /* in text, if that is not the name */
    const char *help;  /* for Prometheus: makes the column a metric, where the others are labels */
    enum column_use use;
    bool is_left_aligned;
    int width;    /* the least, in text */
    int decimals; /* of real numbers, in text */
};

enum cell_kind { CELL_MISSING, CELL_TEXT, CELL_COUNT, CELL_REAL };

struct cell {
    enum cell_kind kind;
    const char *text; /* of a missing cell: what stands in its place, or NULL */
    const char *mark;
    uint64_t count;
    double real;
};

/* Only formats look inside. */
struct sheet {
    char *name;
    GArray *columns;
    GArray *cells;
    GPtrArray *notes;
    GStringChunk *column_text, *cell_text;
};

/* The name is the key of its rows in JSON. */
struct sheet *sheet_new(const char *name);
void sheet_free(struct sheet *sheet);

void sheet_add_column(struct sheet *sheet, struct column column);

/* NULL and NaN are missing cells. */
void sheet_add_text(struct sheet *sheet, const char *text);
void sheet_add_count(struct sheet *sheet, uint64_t count);
void sheet_add_real(struct sheet *sheet, double real);

/* Reads `words`, such as "not counted"; if NULL, a dash in text and nothing in CSV. JSON has null.
 */
void sheet_add_missing(struct sheet *sheet, const char *words);

/* Text to follow the last cell's figure. */
void sheet_mark(struct sheet *sheet, const char *mark);

/* A line for under the table. One that is there already is not added again. */
void sheet_note(struct sheet *sheet, const char *format, ...) G_GNUC_PRINTF(2, 3);

void sheet_clear_rows(struct sheet *sheet);

static inline guint sheet_row_count(const struct sheet *sheet)
{
    return sheet->columns->len ? sheet->cells->len / sheet->columns->len : 0;
}

static inline struct column *sheet_column(const struct sheet *sheet, guint column)
{
    return &g_array_index(sheet->columns, struct column, column);
}

static inline struct cell *sheet_cell(const struct sheet *sheet, guint row, guint column)
{
    return &g_array_index(sheet->cells, struct cell, row * sheet->columns->len + column);
}
