#include "providers/derived.h"

#include <errno.h>
#include <string.h>

#include "loader/kernel_links.h"
#include "providers/kernel_code.h"
#include "providers/kernel_site.h"
#include "providers/skips.h"
#include "providers/tracepoints.h"

enum { TABLE_CELLS = 4096 };

/* An origin, as this kernel has it. */
struct binding {
    const struct origin *origin;
    struct tracepoint *tracepoint;
    struct kernel_function *function;
};

/* A probe's data. */
struct derivation {
    const struct derived_probe *row;
    struct binding bindings[MOST_ORIGINS];
    uint32_t table; /* in the state; 0 until it is needed */
};

/* The compiler adds a suffix such as .isra.0 to a function whose parameters it has changed. */
static bool is_copy_of(const char *name, const char *original)
{
    if (!g_str_has_prefix(name, original))
        return false;
    const char *suffix = name + strlen(original);
    return !*suffix || (*suffix == '.' && !strstr(suffix, ".part"));
}

static struct kernel_function *find_function(GPtrArray *functions, const struct origin *origin)
{
    FOR_EACH(struct kernel_function, function, functions)
        for (size_t i = 0; i < G_N_ELEMENTS(origin->functions) && origin->functions[i]; i++)
            if (is_copy_of(function->name, origin->functions[i]) && !function->namesake)
                return function;
    return NULL;
}

static bool bind_origin(struct catalog *catalog, struct binding *binding, GError **error)
{
    const struct origin *origin = binding->origin;
    GPtrArray *tracepoints = tracepoints_list(catalog, error);
    if (!tracepoints)
        return false;
    FOR_EACH(struct tracepoint, tracepoint, tracepoints)
        if (g_strcmp0(tracepoint->name, origin->tracepoint) == 0)
            binding->tracepoint = tracepoint;
    if (binding->tracepoint)
        return true;
    if (!origin->functions[0])
        return fail(error, "this kernel has no tracepoint %s", origin->tracepoint);
    GPtrArray *functions =
        kernel_functions_are_open(catalog, error) ? kernel_functions(catalog, error) : NULL;
    if (!functions) {
        g_prefix_error(error, "it takes a probe on %s, and ", origin->functions[0]);
        return false;
    }
    binding->function = find_function(functions, origin);
    return binding->function || fail(error, "this kernel has no function %s", origin->functions[0]);
}

static bool derive(struct catalog *catalog, struct derivation *derivation, GError **error)
{
    for (int i = 0; i < MOST_ORIGINS; i++) {
        const struct origin *origin = &derivation->row->origins[i];
        if (!origin->tracepoint && !origin->functions[0])
            break;
        derivation->bindings[i].origin = origin;
        if (!bind_origin(catalog, &derivation->bindings[i], error))
            return false;
    }
    return true;
}

bool derived_provide(struct catalog *catalog, const struct provider *provider,
                     const struct derived_probe *table, const struct description *description,
                     GError **error)
{
    g_autoptr(GError) reason = NULL;
    for (const struct derived_probe *row = table; row->name; row++) {
        const char *parts[] = {provider->name, CORE_KERNEL, "", row->name};
        bool matches = true;
        for (int part = 0; part < PART_COUNT; part++)
            matches = matches && description_matches(description, part, parts[part]);
        if (!matches)
            continue;
        struct derivation derivation = {.row = row};
        g_clear_error(&reason);
        if (!derive(catalog, &derivation, &reason)) {
            g_prefix_error(&reason, "%s:::%s is not available: ", provider->name, row->name);
            continue;
        }
        catalog_offer(catalog, provider, description, parts)->data =
            arena_copy(catalog->arena, &derivation, sizeof derivation);
    }
    return !reason || fail(error, "%s", reason->message);
}

bool derived_typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                            struct typed_argument *argument)
{
    (void)catalog;
    if (index < MOST_DERIVED_ARGUMENTS)
        argument->expression = ((const struct derivation *)probe->data)->row->arguments[index];
    return argument->expression != NULL;
}

static struct derivation *derivation_of(const struct site *site)
{
    return ((const struct probe *)site->probes->pdata[0])->data;
}

static struct operand select_firing(struct site *site, struct ir *ir, unsigned ignore)
{
    const struct origin *origin = ((const struct binding *)site->data)->origin;
    if (origin->test)
        origin->test(site, ir, ignore);
    return NUMBER(0);
}

static struct operand fetch_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    (void)index;
    if (argument >= MOST_DERIVED_ARGUMENTS || !derivation_of(site)->row->arguments[argument])
        return NO_OPERAND;
    return ((const struct binding *)site->data)->origin->argument(site, ir, argument);
}

static void add_site(struct catalog *catalog, struct probe *probe, struct binding *binding)
{
    struct site_hooks hooks = {
        .select = select_firing, .argument = fetch_argument, .mend_stack = drop_tracing_frames};
    struct program_kind kind = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    if (binding->function &&
        !kernel_function_trampoline(catalog, binding->function, false, &kind)) {
        kind = (struct program_kind){.type = BPF_PROG_TYPE_KPROBE};
        hooks.mend_stack = add_caller_frame;
    }
    struct site site = {.name = probe_name(catalog->arena, probe),
                        .kind = kind,
                        .hooks = arena_copy(catalog->arena, &hooks, sizeof hooks),
                        .data = binding,
                        .rate = SITE_UNLIMITED_RATE};
    g_ptr_array_add(catalog_add_site(catalog, probe->provider, site)->probes, probe);
}

/* A tracepoint runs its programs in the order of attaching, and a function in the opposite one. */
static gint by_attaching_order(gconstpointer a, gconstpointer b)
{
    const struct derivation *first = (*(struct probe *const *)a)->data;
    const struct derivation *second = (*(struct probe *const *)b)->data;
    int first_is_reversed = first->bindings[0].function != NULL;
    int second_is_reversed = second->bindings[0].function != NULL;
    if (first_is_reversed != second_is_reversed)
        return first_is_reversed - second_is_reversed;
    return (gint)(first_is_reversed ? second->row - first->row : first->row - second->row);
}

bool derived_plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    (void)error;
    g_ptr_array_sort(probes, by_attaching_order);
    FOR_EACH(struct probe, probe, probes) {
        struct binding *bindings = ((struct derivation *)probe->data)->bindings;
        for (int i = 0; i < MOST_ORIGINS && bindings[i].origin; i++)
            add_site(catalog, probe, &bindings[i]);
    }
    return true;
}

bool derived_attach(struct catalog *catalog, struct site *site, GError **error)
{
    const struct binding *binding = site->data;
    if (binding->tracepoint)
        return loader_attach_tracepoint(catalog->loader, binding->tracepoint->name, site->kind,
                                        site->program_fd, error);
    bool is_kprobe = site->kind.type == BPF_PROG_TYPE_KPROBE;
    int link = is_kprobe ? link_kprobe(binding->function->address, false, site->program_fd, 0)
                         : link_trampoline(site->program_fd);
    if (link < 0)
        return loader_fail(error, errno, "attach to the function", binding->function->name);
    if (is_kprobe)
        skips_hold_kprobes(catalog, site, link, false);
    else
        loader_hold_link(catalog->loader, link);
    return true;
}

struct operand traced(struct ir *ir, unsigned index)
{
    return ir_load(ir, CONTEXT, (int32_t)index * WORD, WORD);
}

unsigned traced_count(const struct site *site)
{
    return tracepoint_signature(site->catalog, ((struct binding *)site->data)->tracepoint)->count;
}

static bool find_member(const struct site *site, const char *tag, const char *path,
                        struct member *found)
{
    *found = (struct member){
        .type = kernel_type_by_tag(site->catalog->program->kernel, TYPE_STRUCT, tag)};
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++) {
        struct member inner;
        if (!found->type || !type_is_record(found->type) ||
            !type_find_member(found->type, *name, &inner))
            return false;
        inner.bit_offset += found->bit_offset;
        *found = inner;
    }
    return type_is_scalar(found->type) && !found->bit_size;
}

bool has_member(const struct site *site, const char *tag, const char *path)
{
    return find_member(site, tag, path, &(struct member){0});
}

struct operand read_member(struct site *site, struct ir *ir, struct operand pointer,
                           const char *tag, const char *path)
{
    struct member member;
    if (find_member(site, tag, path, &member))
        return ir_read_kernel(ir, pointer, (int32_t)(member.bit_offset / 8),
                              type_size(member.type));
    site_fail(site,
              arena_printf(site->catalog->arena,
                           "this kernel's struct %s has no %s as cpctrace expects it", tag, path));
    return pointer;
}

struct operand probe_table_cell(struct site *site, struct ir *ir, struct operand id)
{
    struct derivation *derivation = derivation_of(site);
    if (!derivation->table)
        derivation->table = image_reserve(site->image, (size_t)TABLE_CELLS * WORD);
    struct operand index = ir_compute(ir, BPF_AND, id, NUMBER(TABLE_CELLS - 1));
    return ir_compute(ir, BPF_ADD, ir_compute(ir, BPF_MUL, index, NUMBER(WORD)),
                      NUMBER(derivation->table));
}
