/* dwarf_getscopes() searches the whole unit for every address, so a unit's functions are indexed.
 */
#include "symbols/inlines.h"

#include <dwarf.h>

#include "symbols/die_ranges.h"
#include "symbols/function_table.h"

struct inlines {
    GHashTable *functions; /* each unit's ranges, by the unit's place in memory */
    GHashTable *names;     /* demangled, by the linkage name's place in memory */
    GStringChunk *paths;
};

struct inlines *inlines_new(void)
{
    struct inlines inlines = {
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        g_hash_table_new_full(NULL, NULL, NULL, g_free),
        g_string_chunk_new(4096),
    };
    return g_memdup2(&inlines, sizeof inlines);
}

void inlines_free(struct inlines *inlines)
{
    g_hash_table_unref(inlines->functions);
    g_hash_table_unref(inlines->names);
    g_string_chunk_free(inlines->paths);
    g_free(inlines);
}

static int add_function(Dwarf_Die *function, void *ranges)
{
    die_ranges_add(ranges, function);
    return DWARF_CB_OK;
}

static Dwarf_Die *find_function(struct inlines *inlines, Dwarf_Die *unit, uint64_t address)
{
    GArray *ranges = g_hash_table_lookup(inlines->functions, unit->addr);
    if (!ranges) {
        ranges = g_array_new(false, false, sizeof(struct die_range));
        dwarf_getfuncs(unit, add_function, ranges, 0);
        die_ranges_sort(ranges);
        g_hash_table_insert(inlines->functions, unit->addr, ranges);
    }
    return die_ranges_find(ranges, address);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(struct inlines *inlines, Dwarf_Die *function)
{
    const char *linked = text_of(function, DW_AT_linkage_name);
    char *plain = linked ? g_hash_table_lookup(inlines->names, linked) : NULL;
    if (linked && !plain && (plain = demangle_name(linked)))
        g_hash_table_insert(inlines->names, (char *)linked, plain);
    return plain ? plain : text_of(function, DW_AT_name);
}

/* The number is an index into the files of the unit that holds the attribute. */
static const char *file_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static struct source_line completed(struct inlines *inlines, Dwarf_Die *unit,
                                    struct source_line line)
{
    const char *directory = text_of(unit, DW_AT_comp_dir);
    if (!line.file || line.number <= 0)
        return (struct source_line){0};
    if (*line.file != '/' && directory && *directory == '/') {
        g_autofree char *path = g_build_filename(directory, line.file, NULL);
        line.file = g_string_chunk_insert_const(inlines->paths, path);
    }
    return line;
}

static struct source_line call_of(Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number);
    return (struct source_line){file_of(inlined, DW_AT_call_file), (int)number};
}

/* Moves to the block or inlined call within `scope` that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    for (int end = dwarf_child(scope, scope); !end; end = dwarf_siblingof(scope, scope)) {
        int tag = dwarf_tag(scope);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(scope, address) > 0)
            return true;
    }
    return false;
}

static struct source_frame frame_of(struct inlines *inlines, Dwarf_Die *function)
{
    struct source_frame frame = {.function = name_of(inlines, function),
                                 .declared.file = file_of(function, DW_AT_decl_file)};
    dwarf_decl_line(function, &frame.declared.number);
    return frame;
}

void inlines_list(struct inlines *inlines, Dwarf_Die *unit, uint64_t address,
                  struct source_line line, GArray *frames)
{
    Dwarf_Die *function = find_function(inlines, unit, address);
    struct source_frame frame = {0};
    if (function) {
        frame = frame_of(inlines, function);
        for (Dwarf_Die scope = *function; descend(&scope, address);) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            frame.line = completed(inlines, unit, call_of(&scope));
            g_array_prepend_val(frames, frame);
            frame = frame_of(inlines, &scope);
        }
    }
    frame.line = completed(inlines, unit, line);
    g_array_prepend_val(frames, frame);
}
