/* Puts a profile, as JSON, into page.html, whose script shows it and treats all of it as text. */
#include <jansson.h>

#include "base/arena.h"
#include "base/embed.h"
#include "base/text.h"
#include "output/call_tree.h"

EMBED(page_template, "src/output/page.html");

#define PLACE_FOR_DATA "PROFILE_AS_JSON"

static json_t *inert_text(const char *text)
{
    g_autoptr(GString) inert = g_string_new(NULL);
    text_append_inert(inert, text ? text : "", text ? strlen(text) : 0, "");
    return json_string(inert->str);
}

static json_t *rows_of(const struct sheet *sheet)
{
    json_t *rows = json_array();
    for (guint row = 0; row < sheet_row_count(sheet); row++) {
        json_t *cells = json_array();
        for (guint i = 0; i < sheet->columns->len; i++) {
            const struct cell *cell = sheet_cell(sheet, row, i);
            if (sheet_column(sheet, i)->use != SHOWN_IN_TEXT)
                json_array_append_new(cells, cell->kind == CELL_COUNT  ? json_integer(cell->count)
                                             : cell->kind == CELL_TEXT ? inert_text(cell->text)
                                                                       : json_null());
        }
        json_array_append_new(rows, cells);
    }
    return rows;
}

/* One flat list: each call's caller, its function, and its own count of each event. */
static json_t *calls_of(const struct profile *profile)
{
    g_autoptr(GArray) tree = call_tree_build(profile);
    json_t *numbers = json_array();
    for (guint i = 0; i < tree->len; i++) {
        const struct call *call = &g_array_index(tree, struct call, i);
        json_array_append_new(numbers, json_integer(call->caller));
        json_array_append_new(numbers, json_integer(call->function));
        for (guint event = 0; event < profile->events->len; event++)
            json_array_append_new(numbers, json_integer(call->own[event]));
    }
    return numbers;
}

static json_t *events_of(const struct profile *profile)
{
    json_t *events = json_array();
    for (guint i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = PROFILE_AT(profile, event, i);
        json_array_append_new(events, json_pack("{s:o, s:b, s:I, s:o}", "name",
                                                inert_text(event->name), "isTime", event->is_time,
                                                "period", (json_int_t)event->period, "precision",
                                                inert_text(event->precision)));
    }
    return events;
}

static json_t *functions_of(const struct profile *profile)
{
    g_autofree bool *is_kernel = g_new0(bool, profile->functions->len);
    for (guint i = 1; i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        for (uint32_t depth = 0; depth < location->frame_count; depth++)
            is_kernel[PROFILE_AT(profile, frame, location->first_frame + depth)->function] =
                PROFILE_AT(profile, module, location->module)->kind == MODULE_KERNEL;
    }
    json_t *functions = json_array();
    for (guint i = 0; i < profile->functions->len; i++)
        json_array_append_new(
            functions,
            json_pack("[o, b]", inert_text(PROFILE_AT(profile, function, i)->label), is_kernel[i]));
    return functions;
}

/* A `<` could end the script element that holds the data. */
static int append_json(const char *json, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (json[i] == '<')
            g_string_append(out, "\\u003c");
        else
            g_string_append_c((GString *)out, json[i]);
    }
    return 0;
}

void profile_append_page(GString *out, const struct profile *profile, unsigned event,
                         const struct sheet *functions, const struct sheet *source)
{
    json_t *notes = json_array();
    FOR_EACH(const char, note, profile->notes)
        json_array_append_new(notes, inert_text(note));
    FOR_EACH(const char, note, source->notes)
        json_array_append_new(notes, inert_text(note));
    json_t *data = json_pack("{s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:o, s:o}", "command",
                             inert_text(profile->command), "host", inert_text(profile->host),
                             "event", (int)event, "events", events_of(profile), "notes", notes,
                             "functions", functions_of(profile), "calls", calls_of(profile),
                             "table", rows_of(functions), "source", rows_of(source));
    const char *place = strstr(page_template, PLACE_FOR_DATA);
    g_string_append_len(out, page_template, place - page_template);
    json_dump_callback(data, append_json, out, JSON_COMPACT);
    g_string_append(out, place + strlen(PLACE_FOR_DATA));
    json_decref(data);
}
