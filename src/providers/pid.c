/* pidN:MODULE:FUNCTION:entry, :return and :OFFSET, on any function of a process. */
#include <string.h>

#include "providers/pid_names.h"
#include "providers/pid_site.h"
#include "symbols/flow.h"

#define IN(number) USER_VALUE(number, 0, false)

#ifdef __x86_64__
#define ON_STACK(index) USER_VALUE(X86_SP, 8 + 8 * (index), true)
#define ON_GO_STACK(index) ON_STACK(index)
static const struct user_value c_arguments[MOST_USER_ARGUMENTS] = {
    IN(X86_DI), IN(X86_SI),  IN(X86_DX),  IN(X86_CX),  IN(X86_R8),
    IN(X86_R9), ON_STACK(0), ON_STACK(1), ON_STACK(2), ON_STACK(3)};
static const struct user_value go_arguments[MOST_USER_ARGUMENTS] = {
    IN(X86_AX), IN(X86_BX), IN(X86_CX),  IN(X86_DI),  IN(X86_SI),
    IN(X86_R8), IN(X86_R9), IN(X86_R10), IN(X86_R11), ON_STACK(0)};
#else
#define ON_STACK(index) USER_VALUE(ARM64_SP, 8 * (index), true)
#define ON_GO_STACK(index) ON_STACK((index) + 1)
static const struct user_value c_arguments[MOST_USER_ARGUMENTS] = {
    IN(0), IN(1), IN(2), IN(3), IN(4), IN(5), IN(6), IN(7), ON_STACK(0), ON_STACK(1)};
static const struct user_value go_arguments[MOST_USER_ARGUMENTS] = {
    IN(0), IN(1), IN(2), IN(3), IN(4), IN(5), IN(6), IN(7), IN(8), IN(9)};
#endif
static const struct user_value go_stack_arguments[MOST_USER_ARGUMENTS] = {
    ON_GO_STACK(0), ON_GO_STACK(1), ON_GO_STACK(2), ON_GO_STACK(3), ON_GO_STACK(4),
    ON_GO_STACK(5), ON_GO_STACK(6), ON_GO_STACK(7), ON_GO_STACK(8), ON_GO_STACK(9)};

/* One description against one module. */
struct search {
    struct catalog *catalog;
    const struct description *description;
    struct user_module *module;
    GHashTable *entries; /* that are taken, so that a call fires once whatever its aliases */
    GError **error;
};

struct match {
    const struct symbol *symbol;
    const char *name;
    struct flow flow;
    const char *failure; /* why there is no flow */
    const struct user_value *arguments;
};

/* NULL if the probe has this function's places already. */
static struct probe *offer(const struct search *search, const struct match *match, const char *name)
{
    const struct description *description = search->description;
    const char *parts[] = {description->parts[PART_PROVIDER], search->module->name, match->name,
                           name};
    struct probe *probe = user_probe_offer(search->catalog, &provider_pid, parts);
    ((struct user_probe *)probe->data)->is_named |=
        !description_has_glob(description, PART_FUNCTION) &&
        !description_has_glob(description, PART_NAME);
    return user_module_claim(search->catalog, search->module, probe, match->symbol->address) ? probe
                                                                                             : NULL;
}

static struct user_place place_at(struct probe *probe, const struct match *match,
                                  const struct step *step, enum place_rank rank)
{
    return (struct user_place){
        .probe = probe,
        .address = step->instruction.address,
        .rank = rank,
        .point.argument_count = MOST_USER_ARGUMENTS,
        .arguments = match->arguments,
        .obstacle = step->instruction.obstacle,
        .is_optional = match->symbol->is_ifunc,
    };
}

static void add_obstacle(const struct search *search, const struct match *match,
                         struct probe *probe, const char *reason)
{
    user_place_add(
        search->catalog, search->module,
        (struct user_place){.probe = probe, .address = match->symbol->address, .obstacle = reason});
}

static void add_entries(const struct search *search, const struct match *match, struct probe *probe)
{
    const struct flow *flow = &match->flow;
    bool loops = false;
    for (guint i = 0; i < flow->steps->len; i++) {
        const struct step *step = flow_step(flow, i);
        if (step->role != STEP_LOOPS)
            continue;
        struct user_place place = place_at(probe, match, step, RANK_LOOP);
        place.point =
            (struct user_point){.role = POINT_LOOPS, .condition = step->instruction.condition};
        user_place_add(search->catalog, search->module, place);
        loops = true;
    }
    for (guint i = 0; i < flow->parts->len; i++) {
        const struct flow_part *part = flow_part(flow, i);
        struct user_place place =
            place_at(probe, match, flow_step(flow, part->entry_step), RANK_ENTRY);
        place.point.role = loops ? POINT_FIRES_IF_CALLED : POINT_FIRES;
        if (part->has_entry)
            user_place_add(search->catalog, search->module, place);
    }
}

/* An indirect jump to the function's first instruction is a tail call of itself. */
static const struct code_range *inner_ranges(struct arena *arena, const struct flow *flow)
{
    struct code_range *ranges = arena_alloc(arena, flow->parts->len * sizeof *ranges);
    for (guint i = 0; i < flow->parts->len; i++) {
        const struct flow_part *part = flow_part(flow, i);
        ranges[i] = (struct code_range){part->range.start + part->has_entry,
                                        part->range.size - part->has_entry};
    }
    return ranges;
}

static void add_exits(const struct search *search, const struct match *match, struct probe *probe)
{
    struct arena *arena = search->catalog->arena;
    const struct flow *flow = &match->flow;
    for (guint i = 0; i < flow->steps->len; i++) {
        const struct step *step = flow_step(flow, i);
        if (step->role != STEP_EXITS && step->role != STEP_EXITS_IF_OUTSIDE)
            continue;
        struct user_place place = place_at(probe, match, step, RANK_RETURN);
        place.result = step->instruction.kind != INSTRUCTION_RETURN ? RESULT_TO_COME
                       : match->arguments == go_stack_arguments     ? RESULT_ON_GO_STACK
                                                                    : RESULT_IN_REGISTER;
        struct user_value arguments[] = {
            USER_VALUE(NO_REGISTER, (int64_t)(place.address - match->symbol->address), false),
            IN(place.result == RESULT_IN_REGISTER ? USER_RESULT : NO_REGISTER)};
        place.arguments = arena_copy(arena, arguments, sizeof arguments);
        place.point = (struct user_point){.argument_count = G_N_ELEMENTS(arguments),
                                          .condition = step->instruction.condition};
        if (step->role == STEP_EXITS_IF_OUTSIDE) {
            place.point.role = POINT_FIRES_IF_OUTSIDE;
            place.point.target = step->instruction.computed_target;
            place.point.range_count = flow->parts->len;
            place.ranges = inner_ranges(arena, flow);
        }
        user_place_add(search->catalog, search->module, place);
    }
}

static void offer_boundary(const struct search *search, const struct match *match, bool is_return)
{
    const char *name = is_return ? "return" : "entry";
    if (symbol_is_cold_part(match->symbol) ||
        !description_matches(search->description, PART_NAME, name))
        return;
    struct probe *probe = offer(search, match, name);
    const char *failure = match->failure || !is_return ? match->failure : match->flow.doubt;
    if (probe && failure)
        add_obstacle(search, match, probe, failure);
    else if (probe)
        (is_return ? add_exits : add_entries)(search, match, probe);
}

static bool parse_offset(const char *text, uint64_t *offset)
{
    text += g_str_has_prefix(text, "0x") ? 2 : 0;
    return g_ascii_string_to_unsigned(text, 16, 0, G_MAXUINT64, offset, NULL);
}

/* Returns whether any matched. Past the first instruction, a doubtful function may be data. */
static bool offer_offsets(const struct search *search, const struct match *match,
                          const uint64_t *only)
{
    const struct flow *flow = &match->flow;
    bool has_matched = false;
    for (guint i = 0; i < flow->steps->len; i++) {
        const struct step *step = flow_step(flow, i);
        uint64_t offset = step->instruction.address - match->symbol->address;
        char name[sizeof "ffffffffffffffff"];
        g_snprintf(name, sizeof name, "%lx", offset);
        if (i > 0 && offset >= flow_part(flow, 0)->range.size)
            break;
        if (only ? offset != *only : !description_matches(search->description, PART_NAME, name))
            continue;
        has_matched = true;
        struct user_place place =
            place_at(offer(search, match, name), match, step, RANK_INSTRUCTION);
        if (i > 0 && flow->doubt)
            place.obstacle = flow->doubt;
        if (place.probe)
            user_place_add(search->catalog, search->module, place);
    }
    return has_matched;
}

static void offer_instructions(const struct search *search, const struct match *match)
{
    uint64_t offset = 0;
    bool is_one = parse_offset(search->description->parts[PART_NAME], &offset);
    if (!is_one && !description_has_glob(search->description, PART_NAME))
        return;
    bool has_instructions = !match->failure && !match->symbol->is_ifunc;
    if ((has_instructions && offer_offsets(search, match, is_one ? &offset : NULL)) || !is_one ||
        !search->error || *search->error)
        return;
    if (match->symbol->is_ifunc)
        fail(search->error, "%s is an ifunc; give an offset in one of its implementations",
             match->name);
    else
        fail(search->error, "no instruction of %s starts at offset 0x%lx; -l lists those that do",
             match->name, offset);
}

/* False if another name has all of the function's entries. Those that it has are left to it. */
static bool take_entries(const struct search *search, const struct match *match)
{
    if (match->failure || !match->symbol->is_ifunc)
        return true;
    bool has_any = false;
    for (guint i = 0; i < match->flow.parts->len; i++) {
        struct flow_part *part = flow_part(&match->flow, i);
        if (part->has_entry &&
            g_hash_table_add(search->entries, GSIZE_TO_POINTER(part->range.start)))
            has_any = true;
        else if (part->has_entry)
            flow_disown_part(&match->flow, i);
    }
    return has_any;
}

/* Every function has an entry and a return, so a list of those needs no decoding. */
static bool needs_flow(const struct search *search, const struct symbol *symbol)
{
    const char *name = search->description->parts[PART_NAME];
    return !search->catalog->is_listing || symbol->is_ifunc ||
           !(g_str_equal(name, "entry") || g_str_equal(name, "return"));
}

/* Go's names have a dot, and those of the C that it is linked with do not. */
static const struct user_value *arguments_of(const struct search *search,
                                             const struct symbol *symbol)
{
    if (search->module->go == GO_NONE || !strchr(symbol->name, '.'))
        return c_arguments;
    bool uses_stack = search->module->go == GO_STACK || g_str_has_suffix(symbol->name, ".abi0");
    return uses_stack ? go_stack_arguments : go_arguments;
}

static void offer_function(const struct search *search, const struct symbol *symbol,
                           const char *name)
{
    g_autoptr(GError) failure = NULL;
    struct match match = {symbol, name, .arguments = arguments_of(search, symbol)};
    if (!needs_flow(search, symbol))
        match.failure = "it was not decoded";
    else if (!flow_analyse(search->module->code, symbol, &match.flow, &failure))
        match.failure = arena_printf(search->catalog->arena, "%s", failure->message);
    if (take_entries(search, &match)) {
        offer_boundary(search, &match, false);
        offer_boundary(search, &match, true);
        offer_instructions(search, &match);
    }
    flow_clear(&match.flow);
}

static void search_symbols(const struct search *search, GPtrArray *symbols, bool are_ifuncs)
{
    FOR_EACH(const struct symbol, symbol, symbols) {
        if (symbol->is_stub || symbol->is_ifunc != are_ifuncs)
            continue;
        g_autofree char *name = function_matching_name(search->description, symbol);
        if (name && g_hash_table_add(search->entries, GSIZE_TO_POINTER(symbol->address)))
            offer_function(search, symbol, name);
    }
}

/* Only where a function is known to start, since a probe elsewhere could split an instruction. */
static void offer_function_at(const struct search *search, uint64_t address, const char *name)
{
    struct code_reader *code = search->module->code;
    const struct symbol *known = binary_function_at(code->binary, address);
    bool is_known = known && known->address == address;
    struct symbol symbol = is_known ? *known : (struct symbol){.address = address, .name = name};
    symbol.is_ifunc = false;
    if (!is_known) {
        struct code_range described = code_reader_unwound_extent(code, address);
        is_known = described.size && described.start == address;
    }
    if (is_known)
        offer_function(search, &symbol, name);
}

/* Ifuncs go first, so that a call shows under such a name rather than its implementation's. */
static void search_module(struct search search)
{
    const char *function = search.description->parts[PART_FUNCTION];
    uint64_t address;
    if (g_str_has_prefix(function, "0x") && parse_offset(function, &address)) {
        offer_function_at(&search, address, function);
        return;
    }
    g_autoptr(GHashTable) entries = search.entries = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) symbols =
        functions_to_try(search.catalog, search.module, search.description);
    search_symbols(&search, symbols, true);
    search_symbols(&search, symbols, false);
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    const char *provider = description->parts[PART_PROVIDER];
    pid_t pid = g_str_has_prefix(provider, "pid") ? parse_pid(provider + strlen("pid")) : 0;
    if (strcmp(provider, "pid") == 0)
        return fail(error, "the pid provider needs a process: pid123, or pid$target with -c or -p");
    if (!pid)
        return true;
    GPtrArray *modules = user_modules_matching(catalog, pid, description, false, error);
    if (!modules)
        return false;
    FOR_EACH(struct user_module, module, modules)
        search_module((struct search){catalog, description, module, .error = error});
    if (error && *error)
        return false;
    const struct user_module *only = modules->len == 1 ? modules->pdata[0] : NULL;
    if (catalog->matches->len == 0 && !catalog->program->options->zdefs && only &&
        only->is_program && code_reader_is_stripped(only->code))
        return fail(error,
                    "%s is stripped, so only the functions that it exports have names; install its "
                    "debug symbols",
                    only->name);
    return true;
}

const struct provider provider_pid = {.name = "pid", .provide = provide};
