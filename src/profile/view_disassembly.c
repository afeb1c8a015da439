/* A function's instructions with their figures, among the source lines that they come from. */
#include <unistd.h>

#include "profile/columns.h"
#include "profile/labels.h"
#include "profile/module_files.h"
#include "profile/views.h"
#include "symbols/binary.h"
#include "symbols/disassembler.h"
#include "symbols/lines.h"
#include "symbols/search.h"

enum { LARGEST_FUNCTION = 16 << 20 };

struct instruction_row {
    uint64_t offset;
    char *text;
};

/* One symbol's code. */
struct body {
    const struct profile *profile;
    const struct profile_location *location; /* any in it */
    const struct profile_module *module;
    struct binary *code, *debug;
    uint64_t link_start, size;
    GArray *instructions;
};

static uint64_t start_of(const struct profile_location *location)
{
    return location->address - location->offset;
}

static bool share_symbol(const struct profile_location *a, const struct profile_location *b)
{
    return a->has_symbol && a->module == b->module && start_of(a) == start_of(b);
}

static const char *label_of(const struct body *body)
{
    const struct profile *profile = body->profile;
    return PROFILE_AT(profile, function, profile_outermost(profile, body->location)->function)
        ->label;
}

/* A return address counts for the call before it. */
static void name_by_instruction(GString *name, const struct profile *profile,
                                const struct profile_location *location,
                                const struct profile_frame *frame, const void *data)
{
    const struct body *body = data;
    if (frame == profile_outermost(profile, location) && share_symbol(location, body->location))
        g_string_printf(name, "%zu",
                        count_up_to(body->instructions->data, body->instructions->len,
                                    sizeof(struct instruction_row), location->offset));
}

static bool open_files(struct body *body, GError **error)
{
    const struct profile_module *module = body->module;
    if (module->kind == MODULE_GENERATED)
        return fail(error, "%s is generated code, whose bytes an experiment does not hold",
                    label_of(body));
    body->code = module_open_code(body->profile, module);
    if (!body->code)
        return fail(error,
                    "disassembling %s needs the very build of %s that ran%s%s, and it is not "
                    "here; -pcs and -source work without it",
                    label_of(body), module->path ? module->path : module->name,
                    *module->build_id ? ", with the build id " : "", module->build_id);
    body->debug = module->kind == MODULE_FILE ? module_open_debug(body->profile, module) : NULL;
    body->debug = body->debug ? body->debug : binary_ref(body->code);
    uint64_t address = location_link_address(body->profile, body->location, body->debug);
    const struct symbol *symbol = address ? binary_function_at(body->debug, address) : NULL;
    body->link_start = address - body->location->offset;
    body->size =
        symbol ? MIN(symbol->address + symbol->size - body->link_start, LARGEST_FUNCTION) : 0;
    return body->size ||
           fail(error, "%s has no code for %s", binary_path(body->code), label_of(body));
}

static uint8_t *read_bytes(const struct body *body, GError **error)
{
    struct elf_reader reader;
    uint64_t offset;
    if (!binary_begin_reading(body->code, &reader, error))
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(body->size);
    bool is_read = binary_file_offset(body->code, body->link_start, &offset) &&
                   pread(reader.fd, bytes, body->size, (off_t)offset) == (ssize_t)body->size;
    if (!binary_end_reading(body->code, &reader, error) ||
        !(is_read || fail(error, "%s has no code for %s", binary_path(body->code), label_of(body))))
        return NULL;
    return g_steal_pointer(&bytes);
}

/* Samples show where instructions start, which keeps decoding in step past one that is unknown. */
static bool decode(struct body *body, struct disassembler *disassembler, GError **error)
{
    g_autofree uint8_t *bytes = read_bytes(body, error);
    if (!bytes)
        return false;
    g_autofree bool *is_start = g_new0(bool, body->size + 1);
    for (guint i = 1; i < body->profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(body->profile, location, i);
        if (share_symbol(location, body->location) && location->offset < body->size)
            is_start[location->offset + location->is_return] = true;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint64_t offset = 0, end = 0; offset < body->size;) {
        while (end < body->size && (end <= offset || !is_start[end]))
            end++;
        struct instruction_row row = {.offset = offset};
        offset += disassemble(disassembler, bytes + offset, end - offset, body->link_start + offset,
                              text);
        row.text = g_strchomp(g_strdup(text->str));
        g_array_append_val(body->instructions, row);
    }
    return true;
}

/* The text of a line, or NULL. `texts` holds each file's lines by its path. */
static const char *text_of(const struct body *body, GHashTable *texts, struct source_line line)
{
    const struct profile *profile = body->profile;
    for (guint i = 1; !g_hash_table_contains(texts, line.file) && i < profile->sources->len; i++) {
        const struct profile_source *source = PROFILE_AT(profile, source, i);
        if (source->module == body->location->module && g_str_equal(source->path, line.file))
            g_hash_table_insert(texts, (char *)source->path, source_find_lines(profile, source));
    }
    char **lines = g_hash_table_lookup(texts, line.file);
    return lines && (guint)line.number <= g_strv_length(lines) ? lines[line.number - 1] : NULL;
}

static void add_remark(struct sheet *sheet, const char *text)
{
    cells_skip_to(sheet, sheet->columns->len - 1);
    sheet_add_text(sheet, text);
}

static void add_rows(struct sheet *sheet, const struct body *body,
                     const struct view_options *options)
{
    g_autoptr(Ledger) ledger = ledger_of_stacks(body->profile, name_by_instruction, body);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
    g_autoptr(GHashTable) texts =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_strfreev);
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t highest = ledger_highest(ledger, options->order);
    struct source_line last = {0};
    g_string_printf(text, "<Function: %s>", label_of(body));
    if (options->is_text)
        add_remark(sheet, text->str);
    for (guint i = 0; i < body->instructions->len; i++) {
        const struct instruction_row *instruction =
            &g_array_index(body->instructions, struct instruction_row, i);
        uint64_t address = body->link_start + instruction->offset;
        binary_frames(body->debug, address, frames);
        struct source_line line = frames->len ? g_array_index(frames, struct source_frame, 0).line
                                              : (struct source_line){0};
        if (options->is_text && line.file &&
            (line.file != last.file || line.number != last.number)) {
            const char *source = text_of(body, texts, line);
            g_autofree char *file = g_path_get_basename(line.file);
            g_string_printf(text, "%s:%d: %s", file, line.number, source ? source : "");
            add_remark(sheet, g_strchomp(text->str));
        }
        last = line;
        g_string_printf(text, "%u", i + 1);
        const struct ledger_row *row = ledger_find(ledger, text->str);
        sheet_add_text(sheet, heat_flag(row, options->order, highest));
        g_string_printf(text, "%s + 0x%lX", label_of(body), instruction->offset);
        sheet_add_text(sheet, text->str);
        cells_add_amounts(sheet, body->profile, ledger, row);
        sheet_add_text(sheet, line.file);
        if (line.file)
            sheet_add_count(sheet, line.number);
        else
            sheet_add_missing(sheet, NULL);
        sheet_add_text(sheet, instruction->text);
        g_string_printf(text, line.file ? "    [%d]" : "    [?]", line.number);
        g_string_append_printf(text, " %lx:  %s", address, instruction->text);
        sheet_add_text(sheet, text->str);
    }
}

static void clear_instruction(void *row)
{
    g_free(((struct instruction_row *)row)->text);
}

static bool add_body(struct sheet *sheet, const struct profile *profile,
                     const struct profile_location *location, const struct view_options *options,
                     GError **error)
{
    g_autoptr(GArray) instructions = g_array_new(false, false, sizeof(struct instruction_row));
    g_array_set_clear_func(instructions, clear_instruction);
    struct body body = {profile, location, PROFILE_AT(profile, module, location->module),
                        .instructions = instructions};
    struct disassembler *disassembler =
        open_files(&body, error) ? disassembler_open(profile->machine, error) : NULL;
    bool is_decoded = disassembler && decode(&body, disassembler, error);
    if (is_decoded)
        add_rows(sheet, &body, options);
    g_clear_pointer(&disassembler, disassembler_free);
    binary_unref(body.code);
    binary_unref(body.debug);
    return is_decoded;
}

/* A location in each symbol that is the function, or has it inlined. */
static GPtrArray *find_bodies(const struct profile *profile, const char *wanted)
{
    GPtrArray *bodies = g_ptr_array_new();
    for (guint i = 1; i < profile->locations->len; i++) {
        struct profile_location *location = PROFILE_AT(profile, location, i);
        bool holds = false;
        for (uint32_t depth = 0; location->has_symbol && depth < location->frame_count; depth++) {
            uint32_t function = PROFILE_AT(profile, frame, location->first_frame + depth)->function;
            holds |= function_is_called(PROFILE_AT(profile, function, function), wanted);
        }
        for (guint j = 0; holds && j < bodies->len; j++)
            holds = !share_symbol(location, bodies->pdata[j]);
        if (holds)
            g_ptr_array_add(bodies, location);
    }
    return bodies;
}

struct sheet *view_disassembly(const struct profile *profile, const char *wanted,
                               const struct view_options *options, GError **error)
{
    struct sheet *sheet = sheet_new("disassembly");
    columns_add_text(sheet, "", SHOWN_IN_TEXT);
    columns_add_text(sheet, "name", SHOWN_IN_DATA);
    columns_add_amounts(sheet, profile);
    columns_add_text(sheet, "file", SHOWN_IN_DATA);
    columns_add_text(sheet, "line", SHOWN_IN_DATA);
    columns_add_text(sheet, "instruction", SHOWN_IN_DATA);
    columns_add_text(sheet, "Code", SHOWN_IN_TEXT);
    g_autoptr(GPtrArray) bodies = find_bodies(profile, wanted);
    bool is_made = bodies->len || fail_no_function(profile, wanted, error);
    for (guint i = 0; is_made && i < bodies->len; i++)
        is_made = add_body(sheet, profile, bodies->pdata[i], options, error);
    if (!is_made)
        g_clear_pointer(&sheet, sheet_free);
    return sheet;
}
