#include "funcs/inventory.h"

#include <fnmatch.h>
#include <string.h>

#include "agent/shared.h"
#include "funcs/launch.h"
#include "os/os.h"
#include "symbols/elf_file.h"
#include "symbols/flow.h"
#include "symbols/function_name.h"
#include "symbols/modules.h"

void inventory_init(struct inventory *inventory, const struct funcstat_request *request)
{
    struct arena *arena = arena_new();
    *inventory = (struct inventory){.request = request,
                                    .arena = arena,
                                    .files = modules_new(),
                                    .modules = arena_list(arena),
                                    .functions = arena_list(arena),
                                    .notices = arena_list(arena),
                                    .unfollowed = arena_table(arena, g_str_hash, g_str_equal)};
}

void inventory_clear(struct inventory *inventory)
{
    FOR_EACH(struct code_module, module, inventory->modules)
        code_reader_free(module->code);
    g_clear_error(&inventory->shortage);
    modules_free(inventory->files);
    arena_free(inventory->arena);
}

static bool glob_matches(const char *glob, const char *name)
{
    return g_str_equal(glob, name) || fnmatch(glob, name, 0) == 0;
}

/* libsqlite3.so.0.8.6 is also libsqlite3.so.0, libsqlite3.so and libsqlite3. */
static bool names_file(const char *glob, const char *name)
{
    g_autofree char *base = g_path_get_basename(glob);
    g_autofree char *longer = g_strconcat(base, ".*", NULL);
    return glob_matches(base, name) || glob_matches(longer, name);
}

static bool names_module(const char *glob, const struct code_module *module)
{
    if (g_str_equal(glob, "a.out"))
        return module->is_program;
    return names_file(glob, module->name) || (module->alias && names_file(glob, module->alias));
}

static bool is_selected(const struct inventory *inventory, const struct code_module *module)
{
    FOR_EACH(const char, glob, inventory->request->module_globs)
        if (names_module(glob, module))
            return true;
    return module->is_program && inventory->request->module_globs->len == 0;
}

static bool names_symbol(const char *glob, const struct symbol *symbol)
{
    if (!strpbrk(glob, "*?[") && !function_name_may_be(symbol->name, glob))
        return false;
    __attribute__((cleanup(function_name_clear))) struct function_name name =
        function_name_of(symbol->name);
    return glob_matches(glob, name.readable) || glob_matches(glob, name.source) ||
           glob_matches(glob, name.original) || glob_matches(glob, symbol->name);
}

static bool is_wanted(const struct inventory *inventory, const struct symbol *symbol)
{
    if (symbol->is_stub || symbol_is_cold_part(symbol))
        return false;
    FOR_EACH(const char, glob, inventory->request->function_globs)
        if (names_symbol(glob, symbol))
            return true;
    return inventory->request->function_globs->len == 0;
}

void inventory_note_trouble(struct inventory *inventory, GError *trouble)
{
    if (!trouble)
        return;
    g_ptr_array_add(inventory->notices, arena_printf(inventory->arena, "%s.", trouble->message));
    if (os_is_shortage(trouble->code) && !inventory->shortage)
        inventory->shortage = trouble;
    else
        g_error_free(trouble);
}

static void add_functions(struct inventory *inventory, struct code_module *module)
{
    size_t count;
    struct binary *binary = module->code->binary;
    const struct symbol *symbols = binary_functions(binary, &count), *last = NULL;
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if ((last && last->address == symbol->address) || !is_wanted(inventory, symbol))
            continue;
        struct candidate *function = ARENA_NEW(inventory->arena, struct candidate);
        g_ptr_array_add(inventory->functions, function);
        g_ptr_array_add(module->functions, function);
        *function = (struct candidate){inventory->functions->len, module, symbol,
                                       .name = binary_demangle(binary, symbol)};
        last = symbol;
        if (function->number >= AGENT_MOST_FUNCTIONS)
            function->unpatchable = "there are too many functions";
    }
    inventory_note_trouble(inventory, binary_take_trouble(binary));
    if (!elf_section_of_type(module->code->file.elf, SHT_SYMTAB, &(GElf_Shdr){0}))
        g_ptr_array_add(inventory->notices,
                        arena_printf(inventory->arena,
                                     "%s is stripped: unless its debug file is installed, only "
                                     "exported functions are known, and include the others.",
                                     module->name));
}

static bool is_executed(const struct binary *binary, pid_t task)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", task);
    struct stat status;
    return stat(link, &status) == 0 && status.st_dev == binary_status(binary)->st_dev &&
           status.st_ino == binary_status(binary)->st_ino;
}

struct code_module *inventory_module(struct inventory *inventory,
                                     const struct code_mapping *mapping)
{
    if (!mapping->path || *mapping->path != '/' || launch_is_agent(mapping->path))
        return NULL;
    struct module *file = modules_get(inventory->files, mapping);
    FOR_EACH(struct code_module, module, inventory->modules)
        if (module->code->binary == file->binary)
            return module;
    GError *trouble = g_steal_pointer(&file->trouble);
    struct code_reader *code =
        file->binary ? code_reader_open(file->binary, trouble ? NULL : &trouble) : NULL;
    inventory_note_trouble(inventory, trouble);
    if (!code)
        return NULL;
    bool is_a_program = is_executed(file->binary, mapping->task);
    g_autofree char *alias = is_a_program ? os_read_text("/proc/%d/comm", mapping->task) : NULL;
    struct code_module *module = ARENA_NEW(inventory->arena, struct code_module);
    *module = (struct code_module){
        .name = file->name,
        .code = code,
        .is_program = is_a_program && !inventory->has_program,
        .alias = alias ? arena_printf(inventory->arena, "%s", alias) : NULL,
        .functions = arena_list(inventory->arena),
        .by_probe = arena_table(inventory->arena, NULL, NULL),
    };
    inventory->has_program |= module->is_program;
    module->is_selected = is_selected(inventory, module);
    if (module->is_selected)
        add_functions(inventory, module);
    g_ptr_array_add(inventory->modules, module);
    return module;
}

/* Segments can share a page of the file, so only their order tells which one a mapping is. */
static bool find_bias(struct code_module *module, const struct code_mapping *first)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(module->code->file.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
            module->bias = first->start - first->offset - (segment.p_vaddr - segment.p_offset);
            return true;
        }
    }
    return false;
}

bool inventory_scan(struct inventory *inventory, pid_t pid, GError **error)
{
    g_autoptr(GArray) mappings = procfs_mappings(pid, error);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
        struct code_module *module = inventory_module(inventory, mapping);
        if (module && !module->is_in_target)
            module->is_in_target = find_bias(module, mapping);
    }
    return mappings;
}

static bool fail_module(const struct inventory *inventory, const char *glob, GError **error)
{
    enum { MOST_NAMED = 8 };
    g_autoptr(GString) programs = g_string_new(NULL);
    unsigned count = 0;
    FOR_EACH(struct code_module, module, inventory->modules)
        if (module->alias && count++ < MOST_NAMED)
            g_string_append_printf(programs, count > 1 ? ", %s" : "; it ran %s", module->name);
    return fail(error, "the program has loaded no module that matches '%s'%s%s", glob,
                count > 1 ? programs->str : "", count > MOST_NAMED ? " and more" : "");
}

static bool has_function(const struct code_module *module, const char *glob)
{
    size_t count;
    const struct symbol *symbols = binary_functions(module->code->binary, &count);
    for (size_t i = 0; i < count; i++)
        if (!symbols[i].is_stub && names_symbol(glob, &symbols[i]))
            return true;
    return false;
}

static bool fail_function(const struct inventory *inventory, const char *glob, GError **error)
{
    FOR_EACH(struct code_module, module, inventory->modules)
        if (!module->is_selected && has_function(module, glob))
            return fail(error, "no function matches '%s' but in another module: add -m %s", glob,
                        module->name);
    return fail(error,
                "no function matches '%s'; for one in a library, or in a program that the "
                "command runs, name that with -m",
                glob);
}

bool inventory_check(const struct inventory *inventory, GError **error)
{
    if (inventory->shortage)
        return fail(error, "%s", inventory->shortage->message);
    FOR_EACH(const char, glob, inventory->request->module_globs) {
        bool has_matched = false;
        FOR_EACH(struct code_module, module, inventory->modules)
            has_matched |= names_module(glob, module);
        if (!has_matched)
            return fail_module(inventory, glob, error);
    }
    FOR_EACH(const char, glob, inventory->request->function_globs) {
        bool has_matched = false;
        FOR_EACH(struct candidate, function, inventory->functions)
            has_matched = has_matched || names_symbol(glob, function->symbol);
        if (!has_matched)
            return fail_function(inventory, glob, error);
    }
    if (inventory->functions->len > 0)
        return true;
    return fail(error, "there is no function to measure. %s",
                inventory->notices->len
                    ? (char *)inventory->notices->pdata[0]
                    : "Name a library, or a program that the command runs, with -m.");
}

struct candidate *inventory_function(const struct inventory *inventory, uint32_t number)
{
    return number - 1 < inventory->functions->len ? inventory->functions->pdata[number - 1] : NULL;
}
