#include "codegen/image.h"

#include <string.h>

#include "bpf/unwind_maps.h"
#include "codegen/generator.h"

enum { MOST_ARRAY_MAPS = 48, KEY_SIZE_LIMIT = 1 << 16 };

uint32_t image_reserve(struct image *image, size_t size)
{
    guint used = image->initial->len;
    uint32_t offset = round_up(used, CACHE_LINE);
    g_byte_array_set_size(image->initial, round_up(offset + size, CACHE_LINE));
    memset(image->initial->data + used, 0, image->initial->len - used);
    return offset;
}

uint32_t image_string(struct image *image, const char *text)
{
    guint offset = GPOINTER_TO_UINT(g_hash_table_lookup(image->strings, text));
    if (!offset) {
        offset = image->initial->len;
        g_byte_array_append(image->initial, (const uint8_t *)text,
                            strnlen(text, image->program->options->strsize));
        g_byte_array_append(image->initial, &(uint8_t){0}, 1);
        g_hash_table_insert(image->strings, (char *)text, GUINT_TO_POINTER(offset));
    }
    return offset;
}

uint32_t value_size(const struct type *type)
{
    if (type->kind == TYPE_STRING)
        return round_up(type->size + 1, WORD);
    return round_up(MAX(type_size(type), 1), WORD);
}

uint32_t variable_size(const struct variable *variable)
{
    return value_size(variable->type) + (variable->type->kind == TYPE_STRING ? WORD : 0);
}

static struct array_map *map_for(struct image *image, const struct variable *variable)
{
    struct array_map wanted = {.value_size = variable_size(variable)};
    uint64_t key_size = variable->scope == SCOPE_THREAD ? 2 * WORD : WORD;
    FOR_EACH(const struct type, key, variable->keys)
        key_size += value_size(key);
    wanted.key_size = MIN(key_size, KEY_SIZE_LIMIT + 1);
    wanted.element_size = wanted.key_size + type_size(variable->type);
    FOR_EACH(struct array_map, map, image->array_maps)
        if (map->key_size == wanted.key_size && map->value_size == wanted.value_size)
            return map;
    struct arena *arena = image->program->arena;
    wanted.name = arena_printf(arena, "ARRAYS_%u", image->array_maps->len);
    g_ptr_array_add(image->array_maps, arena_copy(arena, &wanted, sizeof wanted));
    return image->array_maps->pdata[image->array_maps->len - 1];
}

static bool place_variables(struct image *image, GError **error)
{
    struct layout *layout = &image->layout;
    uint64_t thread_start = sizeof(struct thread_header) + (uint64_t)image->counter_count * WORD;
    uint64_t ends[SCOPE_COUNT] = {[SCOPE_GLOBAL] = layout->globals,
                                  [SCOPE_THREAD] = thread_start,
                                  [SCOPE_CLAUSE] = sizeof(struct slot)};
    bool needs_threads = image->counter_count > 0;
    FOR_EACH(struct variable, variable, image->program->variables) {
        struct storage *storage = &image->storage[variable->index];
        if (!variable->is_used)
            continue;
        needs_threads |= variable->scope == SCOPE_THREAD;
        if (variable->keys) {
            storage->map = map_for(image, variable);
            if (storage->map->key_size > KEY_SIZE_LIMIT)
                return fail(error, "the keys of %s are over the limit of %d bytes", variable->name,
                            KEY_SIZE_LIMIT);
        } else {
            storage->offset = ends[variable->scope];
            ends[variable->scope] += variable_size(variable);
        }
        if (ends[variable->scope] > VARIABLES_SIZE_LIMIT)
            return fail(error, "with %s, the variables of its kind are over the limit of %d MiB",
                        variable->name, VARIABLES_SIZE_LIMIT >> 20);
    }
    if (image->array_maps->len > MOST_ARRAY_MAPS)
        return fail(error,
                    "associative arrays may have at most %d different sizes of key and value",
                    MOST_ARRAY_MAPS);
    layout->globals_size = ends[SCOPE_GLOBAL] - layout->globals;
    layout->locals_size = ends[SCOPE_CLAUSE] - sizeof(struct slot);
    layout->thread_size = needs_threads ? round_up(ends[SCOPE_THREAD], CACHE_LINE) : 0;
    return true;
}

static void place_stacks(struct image *image)
{
    const struct clause *usage = &image->usage;
    uint32_t offset = sizeof(struct slot) + image->layout.locals_size;
    for (int is_user = 0; is_user < 2; is_user++) {
        if (is_user && clause_needs_stack(usage, is_user))
            offset += sizeof(struct unwind_work);
        image->layout.stacks[is_user] = offset;
        if (clause_needs_stack(usage, is_user))
            offset +=
                sizeof(struct stack_buffer) + stack_capacity(image->program, usage, is_user) * WORD;
    }
    image->layout.temporaries = image->layout.temporaries_end = offset;
}

static void reserve_tables(struct image *image)
{
    struct layout *layout = &image->layout;
    const struct clause *usage = &image->usage;
    size_t cpus = image->machine.cpu_limit;
    if (clause_reads(usage, BUILTIN_CPU_TABLE))
        layout->cpu_table = image_reserve(image, cpus * sizeof(struct cpu_description));
    if (image_names_user_addresses(image))
        layout->epochs = image_reserve(image, (size_t)PROCESS_EPOCHS * WORD);
    layout->speculations = image_reserve(image, (image->program->options->nspec + 1) * WORD);
    layout->counter_cells =
        image_reserve(image, image->counter_count * cpus * sizeof(struct counter_cell));
}

struct image *image_new(struct program *program, struct machine machine, GError **error)
{
    struct arena *arena = program->arena;
    struct image *image = ARENA_NEW(arena, struct image);
    *image = (struct image){
        .program = program,
        .machine = machine,
        .usage = clauses_usage(program->clauses),
        .storage = arena_alloc(arena, program->variables->len * sizeof(struct storage)),
        .initial = g_byte_array_new(),
        .strings = arena_table(arena, g_str_hash, g_str_equal),
        .array_maps = arena_list(arena),
        .actions = arena_list(arena),
        .fault_sites = g_array_new(false, false, sizeof(struct location)),
        .sites = arena_list(arena),
        .irs = g_ptr_array_new_with_free_func((GDestroyNotify)ir_free),
    };
    struct layout *layout = &image->layout;
    image->counter_count = program->counters->len + clause_reads(&image->usage, BUILTIN_VTIMESTAMP);
    layout->globals = round_up(sizeof(struct control), CACHE_LINE);
    layout->record_header_size =
        sizeof(struct record_header) + (image_names_user_addresses(image) ? WORD : 0);
    if (clause_calls(&image->usage, FUNCTION_ALLOCA) ||
        clause_calls(&image->usage, FUNCTION_COPYIN))
        layout->scratch_size = round_up(program->options->scratchsize, WORD);
    if (!place_variables(image, error)) {
        image_free(image);
        return NULL;
    }
    image_reserve(image, layout->globals + layout->globals_size);
    place_stacks(image);
    reserve_tables(image);
    /* No action has the number 0, which ends the entries of an aggregation's memory. */
    g_ptr_array_add(image->actions, NULL);
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    g_byte_array_unref(image->initial);
    g_array_unref(image->fault_sites);
    g_ptr_array_unref(image->irs);
    g_clear_pointer(&image->error_ir, ir_free);
}

bool image_add_error_probe(struct image *image, const struct probe *probe, GError **error)
{
    image->error_probe = probe;
    image->error_usage = clauses_usage(probe->clauses);
    image->error_ir = generate_error_routine(image);
    return program_take_error(image->program, error);
}

bool image_add_site(struct image *image, struct site *site, GError **error)
{
    g_ptr_array_add(image->sites, site);
    g_ptr_array_add(image->irs, generate_site(image, site));
    return program_take_error(image->program, error);
}
