#include "providers/pid_site.h"

#include <string.h>

#include "loader/uprobes.h"
#include "providers/step_faults.h"

enum { RETURN_VALUE = 1, LOOP_MARKS = 4096 };

struct probe *user_probe_offer(struct catalog *catalog, const struct provider *provider,
                               const char *const parts[PART_COUNT])
{
    static const struct description anything = {.parts = {"", "", "", ""}};
    struct probe *probe = catalog_offer(catalog, provider, &anything, parts);
    if (!probe->data)
        probe->data = ARENA_NEW(catalog->arena, struct user_probe);
    return probe;
}

void user_place_add(struct catalog *catalog, struct user_module *module, struct user_place place)
{
    place.point.pid = module->process->pid;
    g_ptr_array_add(module->places, arena_copy(catalog->arena, &place, sizeof place));
}

static struct operand select_point(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)ignore;
    struct user_site *user = site->data;
    struct operand place = ir_helper(ir, get_attach_cookie, CONTEXT);
    user->place = ir_stack(ir, WORD);
    ir_set(ir, user->place, place);
    return ir_call(ir, "user_point_select", place,
                   ir_compute(ir, BPF_RSH, gen_process_ids(site->image, ir), NUMBER(32)));
}

static struct operand fetch_argument(struct site *site, struct ir *ir, struct operand index,
                                     unsigned argument)
{
    (void)index;
    const struct user_site *user = site->data;
    return argument < MOST_USER_ARGUMENTS
               ? ir_call(ir, "user_point_argument", ir_get(ir, user->place), NUMBER(argument))
               : NO_OPERAND;
}

/* A bit for each of the place's arguments that its probe's clauses read. */
static uint32_t arguments_read(const struct user_place *place)
{
    return place->probe ? clauses_usage(place->probe->clauses).arguments &
                              ((1U << MIN(place->point.argument_count, MOST_USER_ARGUMENTS)) - 1)
                        : 0;
}

static unsigned count_to_last(uint32_t bits)
{
    return bits ? g_bit_storage(bits) : 0;
}

static size_t size_of_point(const struct user_place *place)
{
    return sizeof(struct user_point) +
           count_to_last(arguments_read(place)) * sizeof(struct user_value) +
           place->point.range_count * sizeof(struct code_range);
}

uint32_t user_site_allocate(struct user_site *user, size_t size)
{
    uint32_t offset = user->next_byte;
    if (size > user->end - offset)
        return 0;
    user->next_byte += round_up(size, WORD);
    return offset;
}

/* Arguments that are not read become constants, which cannot fail. */
static void write_point(const struct user_place *place, uint8_t *to)
{
    uint32_t read = arguments_read(place);
    struct user_point *point = (struct user_point *)to;
    *point = place->point;
    point->probe = place->probe ? ((struct user_probe *)place->probe->data)->row : 0;
    point->argument_count = count_to_last(read);
    struct user_value *arguments = (struct user_value *)(point + 1);
    for (unsigned i = 0; i < point->argument_count; i++)
        arguments[i] =
            read >> i & 1 ? place->arguments[i] : (struct user_value)USER_VALUE(NO_REGISTER, 0, 0);
    struct code_range *ranges = (struct code_range *)(arguments + point->argument_count);
    for (unsigned i = 0; i < point->range_count; i++)
        ranges[i] =
            (struct code_range){place->ranges[i].start - place->address, place->ranges[i].size};
}

/* A probe that the script names in full must work. Of the rest, what is left out is listed. */
static bool refuse(struct catalog *catalog, const struct user_module *module,
                   const struct user_place *place, const char *reason, GError **error)
{
    if (!place->probe)
        return fail(error, "cannot follow the libraries that %s loads: %s", module->name, reason);
    const char *name = probe_name(catalog->arena, place->probe);
    if (((struct user_probe *)place->probe->data)->is_named && !place->is_optional &&
        !module->process->settled)
        return fail(error, "%s cannot be probed at 0x%lx: %s", name, place->address, reason);
    diagnose("skipping %s at 0x%lx: %s", name, place->address, reason);
    return true;
}

static const char *find_obstacle(struct catalog *catalog, const struct user_module *module,
                                 const struct user_place *place, struct uprobe *uprobe)
{
    const struct binary *binary = module->code->binary;
    if (place->obstacle)
        return place->obstacle;
    uint32_t read = arguments_read(place);
    for (unsigned i = 0; i < count_to_last(read); i++)
        if (read >> i & 1 && !place->arguments[i].size)
            return arena_printf(catalog->arena,
                                "arg%u is where BPF cannot read it, such as a floating-point "
                                "register or a variable without a symbol",
                                i);
    if (!binary_file_offset(binary, place->address, &uprobe->offset) ||
        (place->semaphore && !binary_file_offset(binary, place->semaphore, &uprobe->semaphore)))
        return "it or its semaphore is outside the file's contents";
    uprobe->cookie = user_site_allocate(catalog->user_site, size_of_point(place));
    return uprobe->cookie ? NULL : "there is no more room for probes that come late";
}

/* The kernel runs an instruction's uprobes last to first. */
static int by_address_then_latest(const void *left, const void *right)
{
    const struct user_place *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->rank != b->rank)
        return (int)b->rank - (int)a->rank;
    return (b->probe ? (int)b->probe->id : 0) - (a->probe ? (int)a->probe->id : 0);
}

/* The kernel wants all uprobes on one instruction to agree about its semaphore. */
static void share_semaphores(struct uprobe *uprobes, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t semaphore = 0;
        for (end = first; end < count && uprobes[end].offset == uprobes[first].offset; end++)
            semaphore = MAX(semaphore, uprobes[end].semaphore);
        for (size_t i = first; i < end; i++)
            uprobes[i].semaphore = semaphore;
    }
}

static void tell_missing_results(struct catalog *catalog, GPtrArray *places,
                                 enum result_place result, const char *reason)
{
    const struct probe *first = NULL;
    bool has_others = false;
    FOR_EACH(struct user_place, place, places) {
        if (place->result == result && arguments_read(place) >> RETURN_VALUE & 1) {
            first = first ? first : place->probe;
            has_others |= first != place->probe;
        }
    }
    if (first)
        diagnose("%s%s %s; arg1 is then 0", probe_name(catalog->arena, first),
                 has_others ? " and others" : "", reason);
}

static bool is_enabled(const struct user_place *place)
{
    return !place->probe || ((struct user_probe *)place->probe->data)->has_row;
}

bool user_site_attach(struct catalog *catalog, struct user_module *module, GError **error)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    g_autofree struct uprobe *uprobes = g_new0(struct uprobe, module->places->len + 1);
    g_ptr_array_sort(module->places, by_address_then_latest);
    FOR_EACH(struct user_place, place, module->places) {
        if (!is_enabled(place))
            continue;
        struct uprobe uprobe = {0};
        const char *obstacle = find_obstacle(catalog, module, place, &uprobe);
        if (obstacle && !refuse(catalog, module, place, obstacle, error))
            return false;
        if (obstacle)
            continue;
        write_point(place, catalog->state + uprobe.cookie);
        uprobes[places->len] = uprobe;
        g_ptr_array_add(places, place);
    }
    g_ptr_array_set_size(module->places, 0);
    share_semaphores(uprobes, places->len);
    tell_missing_results(catalog, places, RESULT_TO_COME,
                         "can fire at a tail call, before there is a value");
    tell_missing_results(catalog, places, RESULT_ON_GO_STACK,
                         "can leave a value on Go's stack, at a place that is not known");
    struct uprobe_request request = {module->code->file.fd, module->process->pid,
                                     catalog->user_site->site->program_fd, uprobes, places->len};
    if (!uprobes_attach(catalog->loader, request, error))
        return false;
    FOR_EACH(struct user_place, place, places)
        if (uprobes[place_index].is_refused &&
            !refuse(catalog, module, place, "the kernel refuses the instruction", error))
            return false;
    return true;
}

static bool attach(struct catalog *catalog, struct site *site, GError **error)
{
    (void)site;
    if (!late_probes_prepare(catalog, error))
        return false;
    FOR_EACH(struct user_process, process, catalog->user_processes) {
        FOR_EACH(struct user_module, module, process->modules)
            if (!user_site_attach(catalog, module, error))
                return false;
        process->settled = process->modules->len;
    }
    return true;
}

static size_t size_of_all_points(const struct catalog *catalog)
{
    size_t size = 0;
    FOR_EACH(struct user_process, process, catalog->user_processes)
        FOR_EACH(struct user_module, module, process->modules)
            FOR_EACH(struct user_place, place, module->places)
                size += is_enabled(place) ? size_of_point(place) : 0;
    return size;
}

static GPtrArray *give_rows(struct catalog *catalog)
{
    GPtrArray *probes = arena_list(catalog->arena);
    FOR_EACH(struct probe, probe, catalog->probes) {
        if (!probe->clauses ||
            (probe->provider != &provider_pid && probe->provider != &provider_usdt))
            continue;
        struct user_probe *own = probe->data;
        own->has_row = true;
        own->row = probes->len;
        g_ptr_array_add(probes, probe);
    }
    return probes;
}

void user_probes_plan(struct catalog *catalog)
{
    static const struct site_hooks hooks = {.select = select_point, .argument = fetch_argument};
    static const struct provider attacher = {.attach = attach};
    if (catalog->user_processes->len == 0)
        return;
    struct user_site *user = catalog->user_site = ARENA_NEW(catalog->arena, struct user_site);
    GPtrArray *probes = give_rows(catalog);
    late_probes_plan(catalog, probes);
    if (probes->len == 0)
        return;
    step_faults_plan(catalog);
    size_t size = size_of_all_points(catalog) + (user->waiters->len ? LATE_BYTES : 0);
    user->next_byte = image_reserve(catalog->image, size);
    user->end = user->next_byte + size;
    user->site = catalog_add_site(catalog, &attacher,
                                  (struct site){.name = "pid and USDT probes",
                                                .kind = uprobes_program_kind(),
                                                .probes = probes,
                                                .hooks = &hooks,
                                                .data = user,
                                                .rate = SITE_UNLIMITED_RATE});
}

bool user_probes_open(struct catalog *catalog, GError **error)
{
    struct map_shape shape = {BPF_MAP_TYPE_HASH, sizeof(struct loop_mark), 1, LOOP_MARKS, 0};
    return !catalog->user_site || loader_map(catalog->loader, "LOOP_MARKS", shape, error) >= 0;
}
