/* The last step of an image: the parts of the state whose sizes depend on all of the code. */
#include <string.h>

#include "codegen/emit.h"
#include "codegen/generator.h"

enum {
    STATE_SIZE_LIMIT = 1 << 28,
    /* Spare strings also hold network addresses; appending a string writes a word past its end. */
    STRING_SLACK = 32,
    FEWEST_THREAD_BLOCKS = 32768,
    DEFAULT_THREAD_MEMORY = 16 << 20,
    MOST_FUNCTIONS = 180, /* of the kernel's 256; the rest are for routines */
};

/* Where the parts of a slot are, from its start. */
struct slot_layout {
    uint32_t record, spare_string, token_string, scratch, end;
};

static struct slot_layout lay_out_slot(const struct image *image)
{
    const struct layout *layout = &image->layout;
    uint32_t string_size = value_size(image->program->string) + STRING_SLACK;
    struct slot_layout slot = {.record = round_up(layout->temporaries_end, WORD)};
    slot.spare_string = slot.record + layout->record_header_size + layout->record_size + WORD;
    slot.token_string = slot.spare_string + string_size;
    slot.scratch =
        slot.token_string + (clause_calls(&image->usage, FUNCTION_STRTOK) ? string_size : 0);
    slot.scratch += layout->scratch_size ? SCRATCH_GUARD : 0;
    slot.end = slot.scratch + layout->scratch_size + (layout->scratch_size ? SCRATCH_GUARD : 0);
    return slot;
}

/* The table is kept well under full, since a thread looks only near where it hashes to. */
static uint32_t thread_block_count(const struct image *image)
{
    int64_t memory = image->program->options->dynvarsize;
    uint64_t wanted =
        next_power_of_two(MAX((uint64_t)image->machine.thread_count * 4, FEWEST_THREAD_BLOCKS));
    uint64_t affordable = (memory ? memory : DEFAULT_THREAD_MEMORY) / image->layout.thread_size;
    affordable = next_power_of_two(affordable + 1) / 2;
    return MAX(memory ? affordable : MIN(wanted, affordable), 1);
}

static uint64_t place_threads(struct image *image, struct linker *linker, uint64_t offset)
{
    struct layout *layout = &image->layout;
    layout->thread_count = layout->thread_size ? thread_block_count(image) : 0;
    uint64_t cells = layout->thread_size ? layout->thread_count + THREAD_SEARCH_LENGTH : 0;
    uint64_t blocks = round_up(offset + cells * WORD, CACHE_LINE);
    uint64_t end = blocks + cells * layout->thread_size;
    linker_define_number(linker, "THREAD_OWNERS", offset);
    linker_define_number(linker, "THREAD_MASK", layout->thread_count - 1);
    linker_define_number(linker, "THREAD_SIZE", layout->thread_size);
    linker_define_number(linker, "THREAD_BLOCKS", blocks);
    linker_define_number(linker, "THREAD_BLOCKS_SIZE", end - blocks);
    linker_define_number(linker, "THREAD_ZEROS", end);
    linker_define_number(linker, "THREAD_SINK", end + layout->thread_size);
    return end + 2 * (uint64_t)layout->thread_size;
}

bool process_layout_define(struct kernel_types *kernel, struct linker *linker, GError **error)
{
    static const struct {
        const char *name, *tag, *member, *inner_tag, *inner_member;
    } offsets[] = {
        {"TASK_PID", "task_struct", "thread_pid", NULL, NULL},
        {"TASK_LEADER", "task_struct", "group_leader", NULL, NULL},
        {"TASK_PARENT", "task_struct", "real_parent", NULL, NULL},
        {"PID_LEVEL", "pid", "level", NULL, NULL},
        {"PID_NUMBERS", "pid", "numbers", NULL, NULL},
        {"NAMESPACE_INODE", "pid_namespace", "ns", "ns_common", "inum"},
    };
    if (!kernel_types_btf(kernel, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        int64_t outer = kernel_member_offset(kernel, offsets[i].tag, offsets[i].member);
        int64_t inner = offsets[i].inner_tag ? kernel_member_offset(kernel, offsets[i].inner_tag,
                                                                    offsets[i].inner_member)
                                             : 0;
        if (outer < 0 || inner < 0)
            return fail(error, "this kernel's struct %s is not laid out as cpctrace expects",
                        offsets[i].tag);
        linker_define_number(linker, offsets[i].name, outer + inner);
    }
    return true;
}

static bool define_process_offsets(struct image *image, struct linker *linker, GError **error)
{
    linker_define_number(linker, "OWN_NAMESPACE", image->machine.pid_namespace);
    return (!image->machine.pid_namespace && !clause_calls(&image->usage, FUNCTION_PROCESS_ID)) ||
           process_layout_define(image->program->kernel, linker, error);
}

static void define_layout(const struct image *image, struct linker *linker, uint64_t mask)
{
    const struct layout *layout = &image->layout;
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"STATE_MASK", mask},
        {"STATE_WORD_MASK", mask & -(uint64_t)WORD},
        {"LENGTH_MASK", layout->longest_copy - 1},
        {"STRING_LIMIT", image->program->options->strsize},
        {"GLOBALS", layout->globals},
        {"GLOBALS_SIZE", layout->globals_size},
        {"LOCALS_SIZE", layout->locals_size},
        {"SLOTS", layout->slots},
        {"SLOT_SIZE", layout->slot_size},
        {"CPU_SLOTS_SIZE", (uint64_t)layout->slot_size * SLOTS_PER_CPU},
        {"SCRATCH_SIZE", layout->scratch_size},
        {"RECORD_HEADER_SIZE", layout->record_header_size},
        {"EPOCHS", layout->epochs},
        {"SPECULATIONS", layout->speculations},
        {"SPECULATION_COUNT", image->program->options->nspec},
        {"CPU_LIMIT", image->machine.cpu_limit},
        {"COUNTER_CELLS", layout->counter_cells},
        {"CLOCK_COUNTER", image->program->counters->len},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        linker_define_number(linker, numbers[i].name, numbers[i].value);
}

/* Registers that spill go after the temporaries of all sites; `spills_end` is the furthest. */
static bool emit(struct image *image, const struct ir *ir, GPtrArray *code, uint32_t *spills_end)
{
    struct allocation allocation = allocate_registers(ir, image->layout.temporaries_end);
    bool fits = emit_functions(image->program->arena, ir, allocation.homes, code);
    *spills_end = MAX(*spills_end, allocation.slot_end);
    g_free(allocation.homes);
    return fits;
}

static bool emit_sites(struct image *image, GError **error)
{
    struct arena *arena = image->program->arena;
    uint32_t spills_end = image->layout.temporaries_end;
    GPtrArray *error_code = arena_list(arena);
    bool error_fits = !image->error_ir || emit(image, image->error_ir, error_code, &spills_end);
    FOR_EACH(struct site, site, image->sites) {
        site->code = arena_list(arena);
        if (!emit(image, image->irs->pdata[site_index], site->code, &spills_end) || !error_fits)
            return fail(error, "a single statement for %s is too long for BPF; split it",
                        error_fits ? site->name : "ERROR");
        g_ptr_array_extend(site->code, error_code, NULL, NULL);
        if (site->code->len > MOST_FUNCTIONS)
            return fail(error, "the clauses for %s are too long for one BPF program", site->name);
    }
    image->layout.temporaries_end = spills_end;
    return true;
}

bool image_finish(struct image *image, struct linker *linker, GError **error)
{
    struct layout *layout = &image->layout;
    if (!emit_sites(image, error) || !define_process_offsets(image, linker, error))
        return false;
    layout->slots = image_reserve(image, 0);
    layout->slot_size = round_up(lay_out_slot(image).end, CACHE_LINE);
    uint64_t slots_size = (uint64_t)image->machine.cpu_limit * SLOTS_PER_CPU * layout->slot_size;
    uint64_t addressed =
        next_power_of_two(place_threads(image, linker, layout->slots + slots_size));
    if (addressed > STATE_SIZE_LIMIT)
        return fail(error,
                    "this script needs more than the limit of %d MiB for its variables; lower "
                    "-x strsize, scratchsize or dynvarsize",
                    STATE_SIZE_LIMIT >> 20);

    /* A masked offset plus a masked length, or plus any constant offset, stays inside the map. */
    uint32_t largest = MAX(MAX(layout->slot_size, layout->thread_size), layout->globals_size);
    layout->longest_copy = next_power_of_two(MAX(largest, layout->longest_copy) + 1);
    layout->state_size = addressed + layout->longest_copy;
    define_layout(image, linker, addressed - 1);
    return true;
}

void image_write_state(const struct image *image, uint8_t *state)
{
    const struct layout *layout = &image->layout;
    struct slot_layout parts = lay_out_slot(image);
    memcpy(state, image->initial->data, image->initial->len);
    for (uint64_t i = 0; i < (uint64_t)image->machine.cpu_limit * SLOTS_PER_CPU; i++) {
        uint64_t self = layout->slots + i * layout->slot_size;
        *(struct slot *)(state + self) = (struct slot){
            .self = self,
            .cpu = i / SLOTS_PER_CPU,
            .record = self + parts.record,
            .record_end = self + parts.record + layout->record_header_size,
            .scratch = self + parts.scratch,
            .spare_string = self + parts.spare_string,
            .token_string = self + parts.token_string,
        };
        ((struct record_header *)(state + self + parts.record))->cpu = i / SLOTS_PER_CPU;
    }
}
