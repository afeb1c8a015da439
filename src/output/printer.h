/*
 * Prints sheets in the format and to the place that --format and -o chose.
 *
 * A command with one table opens, adds and closes. One that reports at intervals adds the same
 * sheet again and again, and flushes each time. Each note is printed once: in text where
 * `note_place` says, in JSON at the end of the object, and otherwise on standard error.
 *
 * Prometheus has no history: each flush replaces the file, atomically, with what was added since
 * the one before.
 */
#pragma once

#include "base/error.h"
#include "output/sheet.h"

/* In text. */
enum note_place { NOTES_AT_END, NOTES_UNDER_FIRST_TABLE, NOTES_ON_STANDARD_ERROR };

struct print_options {
    const char *format; /* text, csv, json or prometheus; NULL is text */
    const char *path;   /* overwritten; NULL is standard output */
    bool omits_header;
    enum note_place note_place;
};

struct printer;

static inline bool print_format_is(const struct print_options *options, const char *format)
{
    return g_str_equal(options->format ? options->format : "text", format);
}

/* Open it before measuring, so that a bad path fails early. */
struct printer *printer_open(const struct print_options *options, GError **error);

/* Takes the rows and notes out of the sheet. A sheet of the same name as the last continues it. */
void printer_add(struct printer *printer, struct sheet *sheet);
/* A line between rows, which only text shows. */
void printer_add_line(struct printer *printer, const char *line);

bool printer_flush(struct printer *printer, GError **error);

/*
 * Writes the notes and all that is left, and frees the printer. A command that has failed already
 * passes no `error`; if it has added no sheet either, an earlier file is left as it was.
 */
bool printer_close(struct printer *printer, GError **error);

/* Opens, adds and closes. */
bool print_sheet(const struct print_options *options, struct sheet *sheet, GError **error);
