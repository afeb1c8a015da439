#include "output/printer.h"

#include "base/arena.h"
#include "os/os.h"
#include "output/formats.h"
#include "output/output.h"

static const struct format {
    const char *name;
    void (*append_rows)(GString *out, struct sheet *sheet, struct position position);
    void (*append_ending)(GString *out, const GPtrArray *notes, bool follows_sheet);
} formats[] = {
    {"text", text_append_rows, text_append_ending},
    {"csv", csv_append_rows, NULL},
    {"json", json_append_rows, json_append_ending},
    {"prometheus", prometheus_append_rows, NULL},
};

struct printer {
    struct format format;
    struct output *output;
    bool omits_header;
    bool is_text;
    bool is_spoilt; /* see os_check_trials() */
    enum note_place note_place;
    char *sheet_name;
    bool sheet_has_rows;
    struct sheet *notes;
};

struct printer *printer_open(const struct print_options *options, GError **error)
{
    const struct format *format = formats;
    while (format < formats + G_N_ELEMENTS(formats) && !print_format_is(options, format->name))
        format++;
    if (format == formats + G_N_ELEMENTS(formats)) {
        fail(error, "a table cannot be printed as %s", options->format);
        return NULL;
    }
    if (!os_check_trials(error))
        return NULL;
    struct output *output = output_open_as(
        options->path,
        print_format_is(options, "prometheus") ? OUTPUT_REPLACE_EACH : OUTPUT_OVERWRITE, error);
    if (!output)
        return NULL;
    struct printer *printer = g_new(struct printer, 1);
    *printer = (struct printer){.format = *format,
                                .output = output,
                                .omits_header = options->omits_header,
                                .is_text = print_format_is(options, "text"),
                                .note_place = options->note_place,
                                .notes = sheet_new("notes")};
    if (printer->is_text && options->note_place != NOTES_AT_END)
        printer->format.append_ending = NULL;
    return printer;
}

static void tell_notes(struct printer *printer, guint first)
{
    const GPtrArray *notes = printer->notes->notes;
    bool is_inline = printer->is_text && printer->note_place == NOTES_UNDER_FIRST_TABLE;
    if (is_inline && first < notes->len)
        printer_add_line(printer, "");
    for (guint i = first; i < notes->len; i++)
        if (is_inline)
            printer_add_line(printer, notes->pdata[i]);
        else
            diagnose("%s", (char *)notes->pdata[i]);
}

void printer_add(struct printer *printer, struct sheet *sheet)
{
    bool starts_sheet = g_strcmp0(printer->sheet_name, sheet->name) != 0;
    struct position position = {.starts_sheet = starts_sheet,
                                .follows_sheet = printer->sheet_name,
                                .follows_row = !starts_sheet && printer->sheet_has_rows,
                                .omits_header = printer->omits_header};
    printer->format.append_rows(printer->output->text, sheet, position);
    printer->sheet_has_rows = position.follows_row || sheet_row_count(sheet);
    if (starts_sheet) {
        g_free(printer->sheet_name);
        printer->sheet_name = g_strdup(sheet->name);
    }
    sheet_clear_rows(sheet);

    guint known = printer->notes->notes->len;
    FOR_EACH(char, note, sheet->notes)
        sheet_note(printer->notes, "%s", note);
    g_ptr_array_set_size(sheet->notes, 0);
    if (!printer->format.append_ending)
        tell_notes(printer, known);
}

void printer_add_line(struct printer *printer, const char *line)
{
    if (printer->is_text)
        text_append_line(printer->output->text, line);
}

bool printer_flush(struct printer *printer, GError **error)
{
    if (os_check_trials(error))
        return output_flush(printer->output, error);
    printer->is_spoilt = true;
    return false;
}

bool printer_close(struct printer *printer, GError **error)
{
    if (printer->format.append_ending)
        printer->format.append_ending(printer->output->text, printer->notes->notes,
                                      printer->sheet_name);
    bool is_written = (error || printer->sheet_name) && !printer->is_spoilt &&
                      os_check_trials(error) && output_finish(printer->output, error);
    output_free(printer->output);
    sheet_free(printer->notes);
    g_free(printer->sheet_name);
    g_free(printer);
    return is_written;
}

bool print_sheet(const struct print_options *options, struct sheet *sheet, GError **error)
{
    struct printer *printer = printer_open(options, error);
    if (!printer)
        return false;
    printer_add(printer, sheet);
    return printer_close(printer, error);
}
