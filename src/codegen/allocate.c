#include "codegen/allocate.h"

struct life {
    guint last_use;
    guint calls_by_last_use;
    bool is_read;
};

struct allocator {
    const struct ir *ir;
    struct life *lives;
    struct allocation result;
    GArray *free_homes[HOME_SLOT + 1]; /* of the stack and the slot */
    bool is_taken[MAX_BPF_REG];
    int32_t stack_size;
    bool has_slot;
};

static bool is_call(const struct ir_instruction *instruction)
{
    return instruction->kind == IR_CALL || instruction->kind == IR_HELPER;
}

static struct life *measure_lives(const struct ir *ir)
{
    struct life *lives = g_new0(struct life, ir->is_tracked->len);
    guint calls = 0;
    for (guint i = 0; i < ir->instructions->len; i++) {
        const struct ir_instruction *instruction =
            &g_array_index(ir->instructions, struct ir_instruction, i);
        calls += is_call(instruction);
        for (int j = 0; j < IR_MOST_OPERANDS; j++)
            if (instruction->in[j].kind == OPERAND_REGISTER)
                lives[instruction->in[j].value] = (struct life){i, calls, true};
    }
    return lives;
}

static struct home take_memory(struct allocator *allocator, enum home_kind kind)
{
    GArray *unused = allocator->free_homes[kind];
    if (unused->len > 0) {
        struct home home = g_array_index(unused, struct home, unused->len - 1);
        g_array_set_size(unused, unused->len - 1);
        return home;
    }
    if (kind == HOME_STACK) {
        allocator->stack_size += WORD;
        return (struct home){kind, -allocator->stack_size};
    }
    allocator->result.slot_end += WORD;
    return (struct home){kind, (int32_t)allocator->result.slot_end - WORD};
}

/* Calls clobber r3 to r5, and take their arguments there. */
static struct home take_home(struct allocator *allocator, unsigned index, guint calls_so_far)
{
    static const int registers[] = {BPF_REG_3, BPF_REG_4, BPF_REG_5,
                                    BPF_REG_7, BPF_REG_8, BPF_REG_9};
    bool meets_call = allocator->lives[index].calls_by_last_use > calls_so_far;
    for (size_t i = meets_call ? 3 : 0; i < G_N_ELEMENTS(registers); i++) {
        if (!allocator->is_taken[registers[i]]) {
            allocator->is_taken[registers[i]] = true;
            return (struct home){HOME_REGISTER, registers[i]};
        }
    }
    bool needs_stack = allocator->ir->is_tracked->data[index] || !allocator->has_slot;
    return take_memory(allocator, needs_stack ? HOME_STACK : HOME_SLOT);
}

static void release_if_dead(struct allocator *allocator, struct operand operand, guint position)
{
    struct life *life = operand.kind == OPERAND_REGISTER ? &allocator->lives[operand.value] : NULL;
    if (!life || life->last_use != position || !life->is_read)
        return;
    life->is_read = false;
    struct home home = allocator->result.homes[operand.value];
    if (home.kind == HOME_REGISTER)
        allocator->is_taken[home.place] = false;
    else
        g_array_append_val(allocator->free_homes[home.kind], home);
}

struct allocation allocate_registers(const struct ir *ir, uint32_t slot_start)
{
    g_autofree struct life *lives = measure_lives(ir);
    g_autoptr(GArray) free_stack = g_array_new(false, false, sizeof(struct home));
    g_autoptr(GArray) free_slot = g_array_new(false, false, sizeof(struct home));
    struct allocator allocator = {
        .ir = ir,
        .lives = lives,
        .result = {g_new0(struct home, ir->is_tracked->len), slot_start},
        .free_homes = {[HOME_STACK] = free_stack, [HOME_SLOT] = free_slot},
        .stack_size = (int32_t)ir->stack_size,
        .has_slot = ir->takes_slot,
    };
    guint calls = 0;
    for (guint i = 0; i < ir->instructions->len; i++) {
        const struct ir_instruction *instruction =
            &g_array_index(ir->instructions, struct ir_instruction, i);
        calls += is_call(instruction);
        if (instruction->kind == IR_USE_SLOT || instruction->kind == IR_TAIL)
            allocator.has_slot = instruction->kind == IR_USE_SLOT;

        /* A result may take over its first operand's home, since BPF computes in place. */
        release_if_dead(&allocator, instruction->in[0], i);
        struct home *home = &allocator.result.homes[instruction->result];
        if (lives[instruction->result].is_read && home->kind == HOME_NONE)
            *home = take_home(&allocator, instruction->result, calls);
        for (int j = 1; j < IR_MOST_OPERANDS; j++)
            release_if_dead(&allocator, instruction->in[j], i);
    }
    return allocator.result;
}
