/* What a printer needs from each format. */
#pragma once

#include "output/sheet.h"

/* Where in the output some rows stand. */
struct position {
    bool starts_sheet;
    bool follows_sheet; /* another sheet came before this one */
    bool follows_row;   /* of the same sheet */
    bool omits_header;
};

void text_append_rows(GString *out, struct sheet *sheet, struct position position);
void csv_append_rows(GString *out, struct sheet *sheet, struct position position);
void json_append_rows(GString *out, struct sheet *sheet, struct position position);
void prometheus_append_rows(GString *out, struct sheet *sheet, struct position position);

void text_append_line(GString *out, const char *line);
void text_append_ending(GString *out, const GPtrArray *notes, bool follows_sheet);
void json_append_ending(GString *out, const GPtrArray *notes, bool follows_sheet);

/* Enough for any measurement, and few enough that 0.1 reads 0.1. */
enum { REAL_DIGITS = 12 };

/* A count or a real number, in full. */
void csv_append_number(GString *out, const struct cell *cell);
