#include "funcs/sites.h"

#include <string.h>

#include "funcs/foreign_jumps.h"
#include "funcs/hazards.h"
#include "symbols/dynamic_linker.h"
#include "symbols/search.h"

enum { FUNCTION_ALIGNMENT = 16 };

static const char too_short[] = "it is too short";

/* What the agent must see, measured or not. Any entry ends the calls that have been left. */
static const struct {
    const char *module_prefix, *name;
    uint32_t roles;
} landmarks[] = {
    {"ld-", DYNAMIC_LINKER_HOOK, ROLE_LOADS}, {"libc.so", "execve", ROLE_EXECS | ROLE_FOLLOWS},
    {"libc.so", "execveat", ROLE_EXECS},      {"libc.so", "fexecve", ROLE_EXECS},
    {"libc.so", "_Fork", ROLE_FORKS},         {"libc.so", "longjmp", ROLE_JUMPS},
    {"libc.so", "__longjmp_chk", ROLE_JUMPS}, {"libc.so", "_exit", ROLE_EXITS},
    {"libc.so", "__call_tls_dtors", 0},       {"libstdc++.so", "__cxa_begin_catch", 0},
    {"libc++abi.so", "__cxa_begin_catch", 0},
};

struct planner {
    struct inventory *inventory;
    struct code_module *module;
    struct hazards *hazards;
    GHashTable *sites; /* by address */
};

static bool is_padding(const uint8_t *bytes)
{
    while (*bytes == 0x66 || *bytes == 0x2e)
        bytes++;
    return *bytes == 0xcc || *bytes == 0x90 || (bytes[0] == 0x0f && bytes[1] == 0x1f);
}

static bool falls_through(const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_JUMP)
        return instruction->condition.test != BRANCH_ALWAYS;
    return instruction->kind != INSTRUCTION_RETURN && instruction->kind != INSTRUCTION_CALL &&
           instruction->kind != INSTRUCTION_INDIRECT_JUMP &&
           instruction->kind != INSTRUCTION_TABLE_JUMP;
}

/* The jump may cover padding after a function's end, but no code that anything else leads to. */
static const char *displace(const struct code_reader *code, uint64_t size, struct site *site)
{
    size_t readable = SITE_BYTES - 2;
    while (readable && !code_reader_read(code, site->address, site->bytes, readable))
        readable--;
    struct instruction_stream stream = {site->bytes, readable, .address = site->address};
    bool is_live = true;
    for (uint64_t offset; (offset = stream.address - site->address) < PATCH_SIZE;) {
        struct instruction instruction;
        if (!instruction_next(&stream, &instruction))
            return "its first instructions cannot be decoded";
        bool is_inside = offset < size || !size;
        if (!is_live || !is_inside) {
            if (offset < size &&
                site->displaced[site->displaced_count - 1].kind == INSTRUCTION_CALL)
                return "a call returns into its first bytes";
            if (!is_padding(site->bytes + offset) ||
                site->address % FUNCTION_ALIGNMENT + PATCH_SIZE > FUNCTION_ALIGNMENT)
                return is_inside ? JUMPED_INTO : too_short;
            continue;
        }
        const char *obstacle = stub_obstacle(&instruction, site->bytes + offset);
        if (obstacle)
            return obstacle;
        site->displaced[site->displaced_count++] = instruction;
        is_live = falls_through(&instruction);
    }
    return NULL;
}

/* A switch's table holds addresses, or distances from itself. It ends where they stop making sense.
 */
static bool table_leads_under_patch(const struct code_reader *code, uint64_t table,
                                    bool is_relative, struct code_range range)
{
    size_t width = is_relative ? sizeof(int32_t) : sizeof(uint64_t);
    uint8_t block[1024];
    /* The blocks shrink at the segment's end. */
    for (uint64_t at = table, size = sizeof block; size >= width;) {
        if (!code_reader_read(code, at, block, size)) {
            size /= 2;
            continue;
        }
        for (const uint8_t *entry = block; entry < block + size; entry += width, at += width) {
            uint64_t value = 0;
            memcpy(&value, entry, width);
            uint64_t target = is_relative ? table + (int32_t)value : value;
            if (target - range.start >= range.size)
                return false;
            if (is_under_patch(range.start, target))
                return true;
        }
    }
    return false;
}

static bool jumps_to_own_start(const struct code_reader *code, const struct flow *flow,
                               struct code_range range)
{
    bool has_switch = false;
    for (guint i = 0; i < flow->steps->len; i++) {
        const struct instruction *instruction = &flow_step(flow, i)->instruction;
        if (instruction->kind == INSTRUCTION_JUMP &&
            instruction->target - range.start < PATCH_SIZE &&
            instruction->target - range.start < range.size &&
            (instruction->target > range.start || flow_step(flow, i)->role == STEP_LOOPS))
            return true;
        has_switch |= instruction->kind == INSTRUCTION_INDIRECT_JUMP ||
                      instruction->kind == INSTRUCTION_TABLE_JUMP;
    }
    g_autoptr(GHashTable) tables = has_switch ? g_hash_table_new(NULL, NULL) : NULL;
    for (guint i = 0; has_switch && PATCH_SPANS_INSTRUCTIONS && i < flow->steps->len; i++) {
        const struct instruction *instruction = &flow_step(flow, i)->instruction;
        uint64_t table = instruction->kind == INSTRUCTION_TAKES_ADDRESS
                             ? instruction->target
                             : (uint64_t)instruction->computed_target.displacement;
        if (table && g_hash_table_add(tables, GSIZE_TO_POINTER(table)) &&
            (table_leads_under_patch(code, table, true, range) ||
             table_leads_under_patch(code, table, false, range)))
            return true;
    }
    return false;
}

static const char *add_site(const struct planner *planner, const struct flow *flow,
                            struct code_range range, struct candidate *function)
{
    struct site *site = ARENA_NEW(planner->inventory->arena, struct site);
    *site = (struct site){.address = range.start, .function = function};
    const struct code_reader *code = planner->module->code;
    const char *obstacle =
        jumps_to_own_start(code, flow, range) ? JUMPED_INTO : displace(code, range.size, site);
    if (!obstacle)
        g_hash_table_insert(planner->sites, GSIZE_TO_POINTER(range.start), site);
    return obstacle;
}

static void judge_probes(struct candidate *function, const struct flow *flow)
{
    function->return_unprobeable = flow->doubt;
    for (guint i = 0; i < flow->steps->len; i++)
        if (flow_step(flow, i)->role != STEP_INNER && flow_step(flow, i)->instruction.obstacle)
            function->return_unprobeable = flow_step(flow, i)->instruction.obstacle;
}

/* An ifunc has the entries of those of its implementations that have no row of their own. */
static void plan_function(const struct planner *planner, struct candidate *function)
{
    struct code_module *module = planner->module;
    g_autoptr(GError) error = NULL;
    __attribute__((cleanup(flow_clear))) struct flow flow;
    if (!flow_analyse(module->code, function->symbol, &flow, &error)) {
        function->unpatchable = function->unprobeable =
            arena_printf(planner->inventory->arena, "%s", error->message);
        return;
    }
    judge_probes(function, &flow);
    if (!function->unprobeable)
        function->unprobeable = hazard_to_probing(planner->hazards, function->symbol);
    if (!function->calls_only)
        function->calls_only = hazard_to_returning(planner->hazards, function->symbol, &flow);
    if (!function->unpatchable)
        function->unpatchable = hazard_to_patching(planner->hazards, function->symbol);
    function->entries = arena_list(planner->inventory->arena);
    for (guint i = 0; i < flow.parts->len; i++) {
        const struct flow_part *part = flow_part(&flow, i);
        const struct instruction *probed = &flow_step(&flow, part->entry_step)->instruction;
        if (!part->has_entry ||
            g_hash_table_contains(module->by_probe, GSIZE_TO_POINTER(probed->address)))
            continue;
        g_ptr_array_add(function->entries, GSIZE_TO_POINTER(part->range.start));
        g_hash_table_insert(module->by_probe, GSIZE_TO_POINTER(probed->address), function);
        if (probed->obstacle)
            function->unprobeable = probed->obstacle;
        if (!function->unpatchable)
            function->unpatchable = add_site(planner, &flow, part->range, function);
    }
    if (function->entries->len == 0)
        function->unpatchable = function->unprobeable = "its code is measured under other names";
}

static void plan_landmark(const struct planner *planner, const char *name, uint32_t roles)
{
    struct code_reader *code = planner->module->code;
    struct symbol symbol = {.name = name};
    __attribute__((cleanup(flow_clear))) struct flow flow = {0};
    if (!code_reader_find_symbol(code, name, &symbol.address) && roles != ROLE_LOADS)
        return;
    struct site *site = g_hash_table_lookup(planner->sites, GSIZE_TO_POINTER(symbol.address));
    if (!site && flow_analyse(code, &symbol, &flow, NULL))
        add_site(planner, &flow, flow_part(&flow, 0)->range, NULL);
    site = g_hash_table_lookup(planner->sites, GSIZE_TO_POINTER(symbol.address));
    if (site && (roles || !site->function))
        site->roles = roles | ROLE_CALLS_ONLY;
    if (site && site->function && roles)
        site->function->calls_only = "funcstat has a hook of its own there";
    if (!site && roles == ROLE_LOADS)
        g_ptr_array_add(planner->inventory->notices, UNHOOKED_LINKER ".");
}

static void plan_functions(struct planner *planner)
{
    GPtrArray *functions = planner->module->functions;
    planner->hazards = hazards_new(planner->module->code);
    bool is_go = code_reader_is_go(planner->module->code);
    for (int ifuncs = 0; ifuncs <= 1; ifuncs++) {
        FOR_EACH(struct candidate, function, functions) {
            if (is_go) {
                function->unpatchable = "it is in a Go program";
                function->calls_only = "Go switches and moves stacks";
            }
            if (function->symbol->is_ifunc == ifuncs)
                plan_function(planner, function);
        }
    }
    hazards_free(planner->hazards);
    if (PATCH_SPANS_INSTRUCTIONS && g_hash_table_size(planner->sites) > 0)
        foreign_jumps_find(planner->module->code, planner->sites);
}

static int by_address(const void *left, const void *right)
{
    return compare_keys(*(struct site *const *)left, *(struct site *const *)right);
}

void sites_plan(struct inventory *inventory, struct code_module *module)
{
    if (module->sites)
        return;
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    struct planner planner = {inventory, module, .sites = sites};
    if (module->functions->len > 0)
        plan_functions(&planner);
    for (size_t i = 0; inventory->request->command && i < G_N_ELEMENTS(landmarks); i++)
        if (g_str_has_prefix(module->name, landmarks[i].module_prefix))
            plan_landmark(&planner, landmarks[i].name, landmarks[i].roles);

    module->sites = arena_list(inventory->arena);
    GHashTableIter all;
    g_hash_table_iter_init(&all, sites);
    for (struct site *site; g_hash_table_iter_next(&all, NULL, (void **)&site);)
        if (!site->function || !site->function->unpatchable)
            g_ptr_array_add(module->sites, site);
    g_ptr_array_sort(module->sites, by_address);
}
