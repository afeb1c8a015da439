#include "symbols/flow.h"

#include <dlfcn.h>
#include <string.h>

enum { LONGEST_INSTRUCTION = 15, LARGEST_PART = 16 << 20, USUAL_ALIGNMENT = 16 };

bool symbol_is_cold_part(const struct symbol *symbol)
{
    const char *suffix = strstr(symbol->name, ".cold");
    return suffix && (!suffix[5] || (suffix[5] == '.' && g_ascii_isdigit(suffix[6])));
}

static bool contains(struct code_range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* Appends the range's instructions. False if some of its bytes are neither code nor known data. */
static bool decode(const struct code_reader *reader, struct code_range range, GArray *steps)
{
    g_autofree uint8_t *bytes = range.size <= LARGEST_PART ? g_malloc(range.size) : NULL;
    if (!bytes || !code_reader_read(reader, range.start, bytes, range.size))
        return false;
    struct instruction_stream stream = {.bytes = bytes, .size = range.size, .address = range.start};
    struct step step = {0};
    while (instruction_next(&stream, &step.instruction)) {
        g_array_append_val(steps, step);
        /* Constants follow the code that reads them. */
        uint64_t ahead = step.instruction.target - stream.address;
        if (step.instruction.kind == INSTRUCTION_READS_ADDRESS && ahead < stream.size)
            stream.size = ahead;
    }
    return stream.size == 0;
}

static const struct flow_part *part_around(const struct flow *flow, uint64_t address)
{
    for (guint i = 0; i < flow->parts->len; i++)
        if (contains(flow_part(flow, i)->range, address))
            return flow_part(flow, i);
    return NULL;
}

static guint find_entry_step(const struct flow *flow, guint first)
{
    for (guint i = first; i < flow->steps->len; i++) {
        const struct instruction *instruction = &flow_step(flow, i)->instruction;
        if (!instruction->obstacle)
            return i;
        if (!instruction->keeps_arguments)
            break;
    }
    return first;
}

static void add_part(struct code_reader *reader, struct flow *flow, struct code_range range,
                     bool has_entry)
{
    guint first = flow->steps->len;
    if (flow->parts->len == MOST_FUNCTION_PARTS) {
        flow->doubt = "it has too many parts";
        return;
    }
    if (!range.size) {
        flow->doubt = "neither its symbol nor an unwind table says where it ends";
        /* It may be the last thing in its segment, as _fini is. */
        for (uint64_t size = LONGEST_INSTRUCTION; size && flow->steps->len == first; size--)
            decode(reader, (struct code_range){range.start, size}, flow->steps);
        g_array_set_size(flow->steps, MIN(flow->steps->len, first + 1));
    } else if (!decode(reader, range, flow->steps)) {
        flow->doubt = "it holds data, or instructions that cpctrace does not know";
    }
    struct flow_part part = {range, has_entry, find_entry_step(flow, first)};
    if (flow->steps->len > first)
        g_array_append_val(flow->parts, part);
}

static bool jumps_back(struct code_reader *reader, const struct flow *flow, struct code_range range)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    decode(reader, range, steps);
    for (guint i = 0; i < steps->len; i++) {
        const struct instruction *instruction = &g_array_index(steps, struct step, i).instruction;
        const struct flow_part *part = part_around(flow, instruction->target);
        if (instruction->kind == INSTRUCTION_JUMP && part &&
            part->range.start != instruction->target)
            return true;
    }
    return false;
}

/* In a stripped file a cold part shows by working in its function's frame, or by coming back. */
static bool leads_to_own_part(struct code_reader *reader, const struct flow *flow, uint64_t target)
{
    const struct symbol *symbol = binary_function_at(reader->binary, target);
    if (symbol)
        return symbol_is_cold_part(symbol);
    struct code_range range = code_reader_extent(reader, target);
    return range.size && (code_reader_has_frame(reader, target) || jumps_back(reader, flow, range));
}

/* Each part that is added has its own jumps looked at in turn. */
static void add_cold_parts(struct code_reader *reader, struct flow *flow)
{
    for (guint i = 0; i < flow->steps->len; i++) {
        struct instruction jump = flow_step(flow, i)->instruction;
        if (jump.kind == INSTRUCTION_JUMP && !part_around(flow, jump.target) &&
            leads_to_own_part(reader, flow, jump.target))
            add_part(reader, flow, code_reader_extent(reader, jump.target), false);
    }
}

static bool has_computed_jump(const struct flow *flow)
{
    for (guint i = 0; i < flow->steps->len; i++) {
        enum instruction_kind kind = flow_step(flow, i)->instruction.kind;
        if (kind == INSTRUCTION_INDIRECT_JUMP || kind == INSTRUCTION_TABLE_JUMP)
            return true;
    }
    return false;
}

/* A switch may be the only way into a cold part. */
static void add_cold_part_by_name(struct code_reader *reader, const struct symbol *function,
                                  struct flow *flow)
{
    const struct symbol *cold = code_reader_cold_part(reader, function);
    if (cold && !part_around(flow, cold->address))
        add_part(reader, flow, (struct code_range){cold->address, cold->size}, false);
}

/* Code that is not position-independent names its table in the jump. */
static bool jumps_through_own_table(const struct code_reader *reader, const struct flow *flow,
                                    const struct user_value *target)
{
    uint64_t first_case;
    return target->is_in_memory && target->base == NO_REGISTER && target->index != NO_REGISTER &&
           code_reader_read(reader, target->displacement, &first_case, sizeof first_case) &&
           part_around(flow, first_case) && part_around(flow, first_case - 1);
}

/* Some compilers' tables leave out epilogues, and then a frame seems to last to the return. */
static bool tables_show_epilogues(struct code_reader *reader, const struct flow *flow)
{
    bool has_return = false;
    for (guint i = 0; i < flow->steps->len; i++) {
        const struct instruction *instruction = &flow_step(flow, i)->instruction;
        if (instruction->kind != INSTRUCTION_RETURN)
            continue;
        if (code_reader_has_frame(reader, instruction->address))
            return false;
        has_return = true;
    }
    return has_return;
}

static enum step_role role_of(struct code_reader *reader, const struct flow *flow,
                              const struct instruction *instruction, bool trusts_frames)
{
    if (instruction->kind == INSTRUCTION_RETURN)
        return STEP_EXITS;
    if (instruction->kind == INSTRUCTION_INDIRECT_JUMP) {
        bool is_switch = (trusts_frames && code_reader_has_frame(reader, instruction->address)) ||
                         jumps_through_own_table(reader, flow, &instruction->computed_target);
        return is_switch ? STEP_INNER : STEP_EXITS_IF_OUTSIDE;
    }
    if (instruction->kind != INSTRUCTION_JUMP)
        return STEP_INNER;
    const struct flow_part *part = part_around(flow, instruction->target);
    if (!part)
        return STEP_EXITS;
    return part->has_entry &&
                   instruction->target <= flow_step(flow, part->entry_step)->instruction.address
               ? STEP_LOOPS
               : STEP_INNER;
}

/* Every process has the same vDSO, so ours tells what the C library's resolvers will find. */
static bool is_in_vdso(const char *name)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!vdso)
        return false;
    g_autofree char *on_x86 = g_strconcat("__vdso_", name + strspn(name, "_"), NULL);
    g_autofree char *on_arm = g_strconcat("__kernel_", name + strspn(name, "_"), NULL);
    bool is_there = dlsym(vdso, on_x86) || dlsym(vdso, on_arm);
    dlclose(vdso);
    return is_there;
}

/* A resolver can return only functions whose addresses it takes. */
static bool add_implementations(struct code_reader *reader, const struct symbol *resolver,
                                struct flow *flow, GError **error)
{
    if (is_in_vdso(resolver->name))
        return fail(error, "its code is in the vDSO, which the kernel cannot probe");
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    decode(reader, code_reader_extent(reader, resolver->address), steps);
    for (guint i = 0; i < steps->len; i++) {
        const struct instruction *instruction = &g_array_index(steps, struct step, i).instruction;
        if (instruction->kind != INSTRUCTION_TAKES_ADDRESS)
            continue;
        struct code_range range = code_reader_extent(reader, instruction->target);
        if (range.size && range.start == instruction->target && !part_around(flow, range.start))
            add_part(reader, flow, range, true);
    }
    return flow->parts->len > 0 ||
           fail(error, "it is an ifunc whose implementations cannot be found; name one of those");
}

/* Reading the unwind table takes time, so it is asked only about symbols that look odd. */
static bool looks_usual(struct binary *binary, const struct symbol *function)
{
    const struct symbol *before = binary_function_at(binary, function->address - 1);
    const struct symbol *last =
        binary_function_at(binary, function->address + MAX(function->size, 1) - 1);
    return function->address % USUAL_ALIGNMENT == 0 && last && last->address == function->address &&
           (!before || before->address + before->size <= function->address);
}

/* A probe anywhere else would change what the program does. */
static bool starts_instruction(struct code_reader *reader, const struct symbol *function)
{
    if (!binary_is_code(reader->binary, function->address))
        return false;
    if (looks_usual(reader->binary, function))
        return true;
    struct code_range around = code_reader_unwound_extent(reader, function->address);
    if (!around.size)
        around = code_reader_extent(reader, function->address - 1);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    /* Where data lies among the code, decoding says nothing. */
    if (around.start == function->address || !contains(around, function->address) ||
        !decode(reader, around, steps))
        return true;
    for (guint i = 0; i < steps->len; i++)
        if (g_array_index(steps, struct step, i).instruction.address == function->address)
            return true;
    return false;
}

bool flow_analyse(struct code_reader *reader, const struct symbol *function, struct flow *flow,
                  GError **error)
{
    *flow = (struct flow){g_array_new(false, false, sizeof(struct flow_part)),
                          g_array_new(false, false, sizeof(struct step)), NULL};
    if (!starts_instruction(reader, function))
        return fail(error, "its symbol is not at the start of an instruction");
    struct code_range range = {function->address, function->size};
    if (!range.size) {
        struct code_range around = code_reader_extent(reader, range.start);
        range.size = around.start + around.size - range.start;
    }
    if (!function->is_ifunc)
        add_part(reader, flow, range, !symbol_is_cold_part(function));
    else if (!add_implementations(reader, function, flow, error))
        return false;
    if (flow->parts->len == 0)
        return fail(error, "its first instruction cannot be decoded");
    bool has_switch = has_computed_jump(flow);
    if (has_switch)
        add_cold_part_by_name(reader, function, flow);
    add_cold_parts(reader, flow);
    bool trusts_frames = has_switch && tables_show_epilogues(reader, flow);
    for (guint i = 0; i < flow->steps->len; i++)
        flow_step(flow, i)->role =
            role_of(reader, flow, &flow_step(flow, i)->instruction, trusts_frames);
    return true;
}

void flow_disown_part(const struct flow *flow, guint index)
{
    struct flow_part *part = flow_part(flow, index);
    part->has_entry = false;
    for (guint i = 0; i < flow->steps->len; i++) {
        struct step *step = flow_step(flow, i);
        if (contains(part->range, step->instruction.address))
            step->role = STEP_INNER;
        else if (step->role == STEP_LOOPS && contains(part->range, step->instruction.target))
            step->role = STEP_EXITS;
    }
}

void flow_clear(struct flow *flow)
{
    g_clear_pointer(&flow->parts, g_array_unref);
    g_clear_pointer(&flow->steps, g_array_unref);
}
