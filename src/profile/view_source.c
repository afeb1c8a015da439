/* Source files, with figures on their lines. */
#include "base/arena.h"
#include "profile/columns.h"
#include "profile/labels.h"
#include "profile/module_files.h"
#include "profile/views.h"

enum { MOST_UNASKED_FILES = 25, CONTEXT_LINES = 12 };

/* One version of a file, which several modules may have been compiled from. */
struct file {
    const struct profile_source *source;
    GTree *lines;        /* those with samples */
    GHashTable *markers; /* by line, a list of the functions that start there */
    uint64_t weight;
    bool is_wanted;
};

static char *identity_of(const struct profile_source *source)
{
    return g_strconcat(source->checksum, " ", source->path, NULL);
}

static void name_line(GString *name, const struct profile_source *source, uint32_t line)
{
    g_string_printf(name, "%u %s %s", line, source->checksum, source->path);
}

static void name_by_source_line(GString *name, const struct profile *profile,
                                const struct profile_location *location,
                                const struct profile_frame *frame, const void *data)
{
    (void)location, (void)data;
    /* Rows without a line are never shown; they keep a caller's line from taking their events. */
    if (frame->source)
        name_line(name, PROFILE_AT(profile, source, frame->source), frame->line);
    else
        g_string_append_c(name, '-');
}

static int compare_lines(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

static void free_file(void *pointer)
{
    struct file *file = pointer;
    g_tree_unref(file->lines);
    g_hash_table_unref(file->markers);
    g_free(file);
}

static bool path_ends_in(const char *path, const char *end)
{
    size_t before = strlen(path) - strlen(end);
    return g_str_has_suffix(path, end) && (before == 0 || path[before - 1] == '/');
}

static void add_frame(struct file *file, const struct profile_function *function, uint32_t line,
                      struct ledger_row *row, unsigned event)
{
    if (!g_tree_lookup(file->lines, GUINT_TO_POINTER(line)))
        file->weight += row->amounts[event][EXCLUSIVE].value;
    g_tree_insert(file->lines, GUINT_TO_POINTER(line), row);
    if (!path_ends_in(file->source->path, function->file))
        return;
    GPtrArray *starting = g_hash_table_lookup(file->markers, GUINT_TO_POINTER(function->line));
    if (!starting)
        g_hash_table_insert(file->markers, GUINT_TO_POINTER(function->line),
                            starting = g_ptr_array_new());
    if (!g_ptr_array_find(starting, function->label, NULL))
        g_ptr_array_add(starting, (char *)function->label);
}

static int compare_files(const void *left, const void *right)
{
    const struct file *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* The busiest first. */
static GPtrArray *list_files(const struct profile *profile, const struct ledger *ledger,
                             const char *wanted, unsigned event)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct profile_frame *frame = PROFILE_AT(profile, frame, i);
        const struct profile_source *source = PROFILE_AT(profile, source, frame->source);
        const struct profile_function *function = PROFILE_AT(profile, function, frame->function);
        if (!frame->source || !ledger->by_frame[i])
            continue;
        g_autofree char *identity = identity_of(source);
        struct file *file = g_hash_table_lookup(known, identity);
        if (!file) {
            file = g_new(struct file, 1);
            *file = (struct file){.source = source,
                                  .lines = g_tree_new(compare_lines),
                                  .markers = g_hash_table_new_full(
                                      NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                                  .is_wanted = !wanted || path_ends_in(source->path, wanted)};
            g_hash_table_insert(known, g_steal_pointer(&identity), file);
            g_ptr_array_add(files, file);
        }
        file->is_wanted = file->is_wanted || function_is_called(function, wanted);
        add_frame(file, function, frame->line, ledger->by_frame[i], event);
    }
    g_ptr_array_sort(files, compare_files);
    return files;
}

struct listing {
    struct sheet *sheet;
    const struct profile *profile;
    const struct ledger *ledger;
    const struct view_options *options;
    const struct file *file;
    bool is_abridged;
    uint64_t highest;
};

/* Line 0 is no line. */
static void add_row(const struct listing *listing, uint32_t line, const char *text)
{
    struct sheet *sheet = listing->sheet;
    const struct ledger_row *row =
        line ? g_tree_lookup(listing->file->lines, GUINT_TO_POINTER(line)) : NULL;
    g_autofree char *number = line ? g_strdup_printf("%u.", line) : g_strdup("");
    sheet_add_text(sheet, heat_flag(row, listing->options->order, listing->highest));
    sheet_add_text(sheet, listing->file->source->path);
    if (line)
        sheet_add_count(sheet, line);
    else
        sheet_add_missing(sheet, NULL);
    cells_add_amounts(sheet, listing->profile, listing->ledger, row);
    sheet_add_text(sheet, number);
    sheet_add_text(sheet, text);
}

static void add_line(const struct listing *listing, uint32_t line, const char *text)
{
    GPtrArray *starting = g_hash_table_lookup(listing->file->markers, GUINT_TO_POINTER(line));
    for (guint i = 0; starting && i < starting->len; i++) {
        g_autofree char *marker = g_strdup_printf("<Function: %s>", (char *)starting->pdata[i]);
        add_row(listing, 0, marker);
    }
    add_row(listing, line, text);
}

static bool is_worth_showing(const struct listing *listing, uint32_t line)
{
    GTreeNode *next =
        g_tree_lower_bound(listing->file->lines, GUINT_TO_POINTER(line - MIN(line, CONTEXT_LINES)));
    return !listing->is_abridged ||
           (next && GPOINTER_TO_UINT(g_tree_node_key(next)) <= line + CONTEXT_LINES) ||
           g_hash_table_contains(listing->file->markers, GUINT_TO_POINTER(line));
}

/* Without its text, or beyond the end of it, a file has only the lines that have figures. */
static void add_file(struct listing *listing, char **lines)
{
    const struct file *file = listing->file;
    struct order order = listing->options->order;
    listing->highest = 0;
    for (GTreeNode *node = g_tree_node_first(file->lines); node; node = g_tree_node_next(node))
        listing->highest = MAX(listing->highest, ((struct ledger_row *)g_tree_node_value(node))
                                                     ->amounts[order.event][order.extent]
                                                     .value);
    g_autofree char *heading = g_strconcat("Source file: ", file->source->path, NULL);
    if (listing->options->is_text)
        add_row(listing, 0, heading);
    uint32_t count = 0;
    for (; lines && lines[count]; count++) {
        if (is_worth_showing(listing, count + 1))
            add_line(listing, count + 1, lines[count]);
        else if (count && is_worth_showing(listing, count))
            add_row(listing, 0, "...");
    }
    for (GTreeNode *node = g_tree_upper_bound(file->lines, GUINT_TO_POINTER(count)); node;
         node = g_tree_node_next(node))
        add_line(listing, GPOINTER_TO_UINT(g_tree_node_key(node)), "");
}

static bool fail_no_lines(const struct profile *profile, const char *wanted, GError **error)
{
    for (guint i = 1; i < profile->functions->len; i++)
        if (function_is_called(PROFILE_AT(profile, function, i), wanted))
            return fail(error,
                        "%s has no line numbers; build %s with -g, or install its debug "
                        "information",
                        wanted, PROFILE_AT(profile, function, i)->module);
    return fail_no_function(profile, wanted, error);
}

struct sheet *view_source(const struct profile *profile, const char *wanted,
                          const struct view_options *options, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_of_stacks(profile, name_by_source_line, NULL);
    g_autoptr(GPtrArray) files = list_files(profile, ledger, wanted, options->order.event);
    struct sheet *sheet = sheet_new("source");
    columns_add_text(sheet, "", SHOWN_IN_TEXT);
    columns_add_text(sheet, "file", SHOWN_IN_DATA);
    columns_add_text(sheet, "line", SHOWN_IN_DATA);
    columns_add_amounts(sheet, profile);
    sheet_add_column(sheet, (struct column){.name = "Line", .use = SHOWN_IN_TEXT});
    sheet_add_column(sheet, (struct column){"text", "Text", .is_left_aligned = true});
    unsigned shown = 0;
    FOR_EACH(struct file, file, files) {
        if (!file->is_wanted || (!wanted && shown == MOST_UNASKED_FILES))
            continue;
        g_auto(GStrv) lines = source_find_lines(profile, file->source);
        if (!lines && !wanted)
            continue;
        if (!lines)
            sheet_note(sheet,
                       "the text of %s is not shown: the file is missing, or is not known to "
                       "be the one that was compiled",
                       file->source->path);
        add_file(&(struct listing){sheet, profile, ledger, options, file, !wanted, 0}, lines);
        shown++;
    }
    if (wanted && !shown && !fail_no_lines(profile, wanted, error))
        g_clear_pointer(&sheet, sheet_free);
    return sheet;
}
