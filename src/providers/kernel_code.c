#include "providers/kernel_code.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "loader/kernel_links.h"
#include "symbols/kernel.h"

#define AMBIGUOUS GUINT_TO_POINTER(UINT32_MAX)

struct kernel_code {
    GArray *symbols;
    GPtrArray *functions;
    GHashTable *modules; /* struct module, by name */
    bool has_direct_calls;
};

struct module {
    struct kernel_types *types; /* NULL if it publishes none */
    GHashTable *function_ids;   /* by name */
    int btf_fd;                 /* 0 until it is needed */
};

static struct kernel_code *code_of(struct catalog *catalog)
{
    if (!catalog->kernel_code) {
        catalog->kernel_code = ARENA_NEW(catalog->arena, struct kernel_code);
        catalog->kernel_code->modules = arena_table(catalog->arena, g_str_hash, g_str_equal);
    }
    return catalog->kernel_code;
}

const GArray *kernel_code_symbols(struct catalog *catalog, GError **error)
{
    struct kernel_code *code = code_of(catalog);
    if (code->symbols)
        return code->symbols;
    struct kernel_symbols *symbols =
        catalog_keep(catalog, kernel_symbols_new(), (GDestroyNotify)kernel_symbols_free);
    code->symbols = kernel_symbols_list(symbols, error);
    return code->symbols ? catalog_keep(catalog, code->symbols, (GDestroyNotify)g_array_unref)
                         : NULL;
}

bool is_generated_module(const char *module)
{
    return strcmp(module, "bpf") == 0 || g_str_has_prefix(module, "__builtin__");
}

bool kernel_functions_are_open(struct catalog *catalog, GError **error)
{
    if (kernel_has_kprobes())
        return true;
    const struct btf *btf = kernel_types_btf(catalog->program->kernel, error);
    if (!btf)
        return false;
    if (kernel_takes_fentry(btf))
        return true;
    if (errno == EPERM && geteuid() != 0)
        return loader_fail(error, errno, "probe", "the kernel's functions");
    return fail(
        error,
        "this kernel's functions cannot be probed: it has no kprobes (CONFIG_KPROBE_EVENTS), "
        "and %s. The tracepoints that `cpctrace -l -P sdt` lists need neither",
        errno == EPERM ? "it is locked down, or a security policy forbids fentry programs"
                       : "it does not take fentry programs");
}

/* Labels, padding, fragments that are jumped to, and code that runs outside the kernel proper. */
static bool names_function(const char *name)
{
    static const char *const prefixes[] = {"__pfx_", "__cfi_", "__pi_", "__kvm_nvhe_", "__SCT__",
                                           "$",      ".",      "_text", "_stext"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (name[0] == prefixes[i][0] && g_str_has_prefix(name, prefixes[i]))
            return false;
    return !strstr(name, ".cold");
}

/* Follows the marks around the sections in which the kernel allows no probe. */
static bool is_section_mark(const char *name, int *closed_sections)
{
    static const char *const closed[] = {"__entry_", "__irqentry_", "__noinstr_", "__kprobes_"};
    if (name[0] != '_' || name[1] != '_')
        return false;
    int step = g_str_has_suffix(name, "_text_start") - g_str_has_suffix(name, "_text_end");
    for (size_t i = 0; step && i < G_N_ELEMENTS(closed); i++)
        *closed_sections += g_str_has_prefix(name, closed[i]) ? step : 0;
    return step != 0;
}

static guint hash_function(gconstpointer function)
{
    return g_str_hash(((const struct kernel_function *)function)->name);
}

static gboolean are_namesakes(gconstpointer a, gconstpointer b)
{
    const struct kernel_function *first = a, *second = b;
    return strcmp(first->name, second->name) == 0 && strcmp(first->module, second->module) == 0;
}

static void add_function(struct catalog *catalog, GHashTable *known,
                         const struct kernel_symbol *symbol)
{
    struct kernel_function *function = ARENA_NEW(catalog->arena, struct kernel_function);
    *function = (struct kernel_function){
        .module = symbol->module, .name = symbol->name, .address = symbol->address};
    struct kernel_function *first = g_hash_table_lookup(known, function);
    if (first) {
        function->namesake = first->namesake;
        first->namesake = function;
    } else {
        g_hash_table_add(known, function);
        g_ptr_array_add(catalog->kernel_code->functions, function);
    }
}

GPtrArray *kernel_functions(struct catalog *catalog, GError **error)
{
    struct kernel_code *code = code_of(catalog);
    if (code->functions || !kernel_code_symbols(catalog, error))
        return code->functions;
    code->functions = arena_list(catalog->arena);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_function, are_namesakes);
    int closed_sections = 0;
    bool is_past_text = false;
    for (guint i = 0; i < code->symbols->len; i++) {
        const struct kernel_symbol *symbol = &g_array_index(code->symbols, struct kernel_symbol, i);
        is_past_text |= strcmp(symbol->name, "_etext") == 0;
        if (!symbol->is_code || is_section_mark(symbol->name, &closed_sections))
            continue;
        bool is_open = strcmp(symbol->module, CORE_KERNEL) == 0
                           ? !is_past_text && closed_sections <= 0
                           : !is_generated_module(symbol->module);
        if (is_open && names_function(symbol->name))
            add_function(catalog, known, symbol);
        /* Without these an fentry program loads, but does not attach. */
        code->has_direct_calls |= g_str_has_prefix(symbol->name, "register_ftrace_direct");
    }
    return code->functions;
}

static struct kernel_types *types_of(struct kernel_types *kernel, const char *name)
{
    if (strcmp(name, CORE_KERNEL) == 0)
        return kernel;
    FOR_EACH(struct kernel_types, module, kernel_types_modules(kernel))
        if (strcmp(kernel_types_name(module), name) == 0)
            return module;
    return NULL;
}

static void index_functions(struct module *module, const struct btf *btf)
{
    for (uint32_t id = kernel_types_first_id(module->types); id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        char *name = (char *)btf__name_by_offset(btf, type->name_off);
        if (btf_is_func(type) &&
            !g_hash_table_insert(module->function_ids, name, GUINT_TO_POINTER(id)))
            g_hash_table_insert(module->function_ids, name, AMBIGUOUS);
    }
}

static struct module *module_of(struct catalog *catalog, const struct kernel_function *function)
{
    struct module *module = g_hash_table_lookup(code_of(catalog)->modules, function->module);
    if (module)
        return module;
    module = ARENA_NEW(catalog->arena, struct module);
    module->types = types_of(catalog->program->kernel, function->module);
    module->function_ids = arena_table(catalog->arena, g_str_hash, g_str_equal);
    const struct btf *btf = module->types ? kernel_types_btf(module->types, NULL) : NULL;
    if (btf)
        index_functions(module, btf);
    g_hash_table_insert(code_of(catalog)->modules, (char *)function->module, module);
    return module;
}

/* BTF does not say which of several namesakes it describes. */
const struct signature *kernel_function_signature(struct catalog *catalog,
                                                  struct kernel_function *function)
{
    if (function->signature)
        return function->signature;
    function->signature = ARENA_NEW(catalog->arena, struct signature);
    struct module *module = module_of(catalog, function);
    gpointer id = g_hash_table_lookup(module->function_ids, function->name);
    if (id && id != AMBIGUOUS && !function->namesake) {
        function->btf_id = GPOINTER_TO_UINT(id);
        const struct btf *btf = kernel_types_btf(module->types, NULL);
        *function->signature =
            signature_read(module->types, btf__type_by_id(btf, function->btf_id)->type, 0);
    }
    return function->signature;
}

static void close_module_btf(void *module)
{
    close(((struct module *)module)->btf_fd);
}

bool kernel_function_trampoline(struct catalog *catalog, struct kernel_function *function,
                                bool is_return, struct program_kind *kind)
{
    const struct signature *signature = kernel_function_signature(catalog, function);
    if (!catalog->kernel_code->has_direct_calls || !signature->is_known || signature->is_variadic)
        return false;
    struct module *module = module_of(catalog, function);
    if (module->types != catalog->program->kernel && !module->btf_fd) {
        module->btf_fd = kernel_module_btf(function->module);
        if (module->btf_fd >= 0)
            catalog_keep(catalog, module, close_module_btf);
    }
    *kind = (struct program_kind){.type = BPF_PROG_TYPE_TRACING,
                                  .attach_type = is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                                  .attach_btf_id = function->btf_id,
                                  .attach_btf_fd = module->btf_fd};
    return module->btf_fd >= 0 && kernel_takes_program(*kind);
}
