#include "codegen/select.h"

enum { SLOT_REGISTER = BPF_REG_6, FRAME = BPF_REG_10, MOVE = BPF_ALU64 | BPF_MOV };

void selector_init(struct selector *selector, const struct home *homes)
{
    *selector = (struct selector){
        .homes = homes,
        .instructions = g_array_new(false, false, sizeof(struct bpf_insn)),
        .references = g_array_new(false, false, sizeof(struct reference)),
        .jumps = g_array_new(false, false, sizeof(struct pending_jump)),
        .labels = g_hash_table_new(NULL, NULL),
        .wanted = g_hash_table_new(NULL, NULL),
        .is_reachable = true,
    };
}

struct code *selector_finish(struct selector *selector, struct arena *arena)
{
    bool fits = true;
    struct bpf_insn *instructions = (struct bpf_insn *)selector->instructions->data;
    for (guint i = 0; i < selector->jumps->len; i++) {
        struct pending_jump jump = g_array_index(selector->jumps, struct pending_jump, i);
        guint target =
            GPOINTER_TO_UINT(g_hash_table_lookup(selector->labels, GUINT_TO_POINTER(jump.label)));
        guint distance = target - jump.instruction - 2;
        /* The kernel needs room to grow the code, as it inlines helpers. */
        fits &= distance <= INT16_MAX * 3 / 4;
        instructions[jump.instruction].off = (int16_t)distance;
    }
    struct code *code = ARENA_NEW(arena, struct code);
    code->length = selector->instructions->len;
    code->instructions = arena_copy(arena, instructions, code->length * sizeof *instructions);
    code->reference_count = selector->references->len;
    code->references = arena_copy(arena, selector->references->data,
                                  code->reference_count * sizeof(struct reference));
    g_array_unref(selector->instructions);
    g_array_unref(selector->references);
    g_array_unref(selector->jumps);
    g_hash_table_unref(selector->labels);
    g_hash_table_unref(selector->wanted);
    return fits ? code : NULL;
}

void select_raw(struct selector *selector, int code, int to, int from, int offset, int32_t number)
{
    struct bpf_insn instruction = {code, to, from, (int16_t)offset, number};
    if (selector->is_reachable)
        g_array_append_val(selector->instructions, instruction);
    if (code == (BPF_JMP | BPF_EXIT) || code == (BPF_JMP | BPF_JA))
        selector->is_reachable = false;
}

static void refer_to(struct selector *selector, const char *name)
{
    struct reference reference = {selector->instructions->len, name};
    if (selector->is_reachable)
        g_array_append_val(selector->references, reference);
}

void select_call(struct selector *selector, const char *name)
{
    refer_to(selector, name);
    select_raw(selector, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

static void jump(struct selector *selector, int code, int left, int right, int32_t number,
                 unsigned label)
{
    if (!selector->is_reachable)
        return;
    struct pending_jump pending = {selector->instructions->len, label};
    g_array_append_val(selector->jumps, pending);
    g_hash_table_add(selector->wanted, GUINT_TO_POINTER(label));
    select_raw(selector, BPF_JMP | code, left, right, 0, number);
}

void select_jump(struct selector *selector, int condition, int left, int32_t right, unsigned label)
{
    jump(selector, condition, left, 0, right, label);
}

void select_label(struct selector *selector, unsigned label)
{
    selector->is_reachable |= g_hash_table_remove(selector->wanted, GUINT_TO_POINTER(label));
    g_hash_table_insert(selector->labels, GUINT_TO_POINTER(label),
                        GUINT_TO_POINTER(selector->instructions->len + 1));
}

static int size_code(unsigned size)
{
    return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

static bool is_small(struct operand operand)
{
    return operand.kind == OPERAND_NUMBER && operand.value == (int32_t)operand.value;
}

static void load_wide(struct selector *selector, int to, int64_t value)
{
    select_raw(selector, BPF_LD | BPF_DW, to, 0, 0, (int32_t)value);
    select_raw(selector, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void add_to(struct selector *selector, int to, int from, int64_t number)
{
    if (to != from)
        select_raw(selector, MOVE | BPF_X, to, from, 0, 0);
    if (number)
        select_raw(selector, BPF_ALU64 | BPF_ADD, to, 0, 0, (int32_t)number);
}

/* A memory access's base register and offset. */
struct access {
    int base;
    int offset;
};

static struct access within_reach(struct selector *selector, int base, int64_t offset, int scratch)
{
    if (offset == (int16_t)offset)
        return (struct access){base, (int)offset};
    add_to(selector, scratch, base, offset);
    return (struct access){scratch, 0};
}

static struct access access_home(struct selector *selector, struct home home, int scratch)
{
    return within_reach(selector, home.kind == HOME_STACK ? FRAME : SLOT_REGISTER, home.place,
                        scratch);
}

static void load_home(struct selector *selector, int to, struct home home)
{
    if (home.kind == HOME_REGISTER) {
        add_to(selector, to, home.place, 0);
        return;
    }
    struct access access = access_home(selector, home, to);
    select_raw(selector, BPF_LDX | BPF_MEM | BPF_DW, to, access.base, access.offset, 0);
}

void select_into(struct selector *selector, int to, struct operand operand)
{
    switch (operand.kind) {
    case OPERAND_NONE:
        break;
    case OPERAND_NUMBER:
        if (is_small(operand))
            select_raw(selector, MOVE, to, 0, 0, (int32_t)operand.value);
        else
            load_wide(selector, to, operand.value);
        break;
    case OPERAND_REGISTER:
        load_home(selector, to, selector->homes[operand.value]);
        break;
    case OPERAND_SLOT:
    case OPERAND_STACK:
        add_to(selector, to, operand.kind == OPERAND_SLOT ? SLOT_REGISTER : FRAME, operand.value);
        break;
    case OPERAND_CONTEXT:
        load_home(selector, to, (struct home){HOME_STACK, IR_CONTEXT_OFFSET});
        break;
    case OPERAND_LINKED:
        refer_to(selector, operand.name);
        load_wide(selector, to, operand.value);
        break;
    }
}

static int in_register(struct selector *selector, struct operand operand, int scratch)
{
    if (operand.kind == OPERAND_REGISTER && selector->homes[operand.value].kind == HOME_REGISTER)
        return selector->homes[operand.value].place;
    select_into(selector, scratch, operand);
    return scratch;
}

static struct access access_operand(struct selector *selector,
                                    const struct ir_instruction *instruction)
{
    struct operand pointer = instruction->in[0];
    int64_t offset = instruction->offset;
    if (pointer.kind == OPERAND_SLOT || pointer.kind == OPERAND_STACK)
        return within_reach(selector, pointer.kind == OPERAND_SLOT ? SLOT_REGISTER : FRAME,
                            pointer.value + offset, BPF_REG_1);
    return within_reach(selector, in_register(selector, pointer, BPF_REG_1), offset, BPF_REG_1);
}

static int result_register(const struct selector *selector,
                           const struct ir_instruction *instruction)
{
    struct home home = selector->homes[instruction->result];
    return home.kind == HOME_REGISTER ? home.place : BPF_REG_0;
}

static void keep_result(struct selector *selector, const struct ir_instruction *instruction,
                        int from)
{
    struct home home = selector->homes[instruction->result];
    if (home.kind == HOME_REGISTER) {
        add_to(selector, home.place, from, 0);
    } else if (home.kind != HOME_NONE) {
        struct access access = access_home(selector, home, BPF_REG_1);
        select_raw(selector, BPF_STX | BPF_MEM | BPF_DW, access.base, from, access.offset, 0);
    }
}

static void select_value(struct selector *selector, const struct ir_instruction *instruction)
{
    int to = result_register(selector, instruction);
    struct operand right = instruction->in[1];
    if (instruction->kind == IR_LOAD) {
        struct access access = access_operand(selector, instruction);
        select_raw(selector, BPF_LDX | BPF_MEM | size_code(instruction->size), to, access.base,
                   access.offset, 0);
    } else {
        select_into(selector, to, instruction->in[0]);
    }
    if (instruction->kind == IR_SWAP)
        select_raw(selector, BPF_ALU | BPF_END | BPF_TO_BE, to, 0, 0,
                   (int32_t)instruction->size * 8);
    else if (instruction->kind == IR_COMPUTE && is_small(right))
        select_raw(selector, BPF_ALU64 | instruction->code, to, 0, 0, (int32_t)right.value);
    else if (instruction->kind == IR_COMPUTE)
        select_raw(selector, BPF_ALU64 | instruction->code | BPF_X, to,
                   in_register(selector, right, BPF_REG_1), 0, 0);
    keep_result(selector, instruction, to);
}

static void select_store(struct selector *selector, const struct ir_instruction *instruction)
{
    struct access access = access_operand(selector, instruction);
    struct operand value = instruction->in[1];
    int size = size_code(instruction->size);
    if (instruction->kind == IR_ATOMIC) {
        select_into(selector, BPF_REG_2, value);
        select_raw(selector, BPF_STX | BPF_ATOMIC | size, access.base, BPF_REG_2, access.offset,
                   instruction->code);
        keep_result(selector, instruction, BPF_REG_2);
    } else if (is_small(value)) {
        select_raw(selector, BPF_ST | BPF_MEM | size, access.base, 0, access.offset,
                   (int32_t)value.value);
    } else {
        select_raw(selector, BPF_STX | BPF_MEM | size, access.base,
                   in_register(selector, value, BPF_REG_2), access.offset, 0);
    }
}

static void select_branch(struct selector *selector, const struct ir_instruction *instruction)
{
    struct operand right = instruction->in[1];
    int left =
        instruction->code == BPF_JA ? 0 : in_register(selector, instruction->in[0], BPF_REG_1);
    if (instruction->code == BPF_JA || is_small(right))
        jump(selector, instruction->code, left, 0, (int32_t)right.value, instruction->label);
    else
        jump(selector, instruction->code | BPF_X, left, in_register(selector, right, BPF_REG_2), 0,
             instruction->label);
}

void select_slot(struct selector *selector, int offset_register)
{
    select_into(selector, BPF_REG_0, LINKED("STATE_WORD_MASK"));
    select_raw(selector, BPF_ALU64 | BPF_AND | BPF_X, BPF_REG_0, offset_register, 0, 0);
    select_into(selector, SLOT_REGISTER, STATE(0));
    select_raw(selector, BPF_ALU64 | BPF_ADD | BPF_X, SLOT_REGISTER, BPF_REG_0, 0, 0);
}

void select_instruction(struct selector *selector, const struct ir_instruction *instruction)
{
    switch (instruction->kind) {
    case IR_MOVE:
    case IR_COMPUTE:
    case IR_SWAP:
    case IR_LOAD:
        if (selector->homes[instruction->result].kind != HOME_NONE)
            select_value(selector, instruction);
        break;
    case IR_STORE:
    case IR_ATOMIC:
        select_store(selector, instruction);
        break;
    case IR_JUMP:
        select_branch(selector, instruction);
        break;
    case IR_LABEL:
        select_label(selector, instruction->label);
        break;
    case IR_HELPER:
    case IR_CALL:
        for (int i = 0; i < IR_MOST_OPERANDS; i++)
            select_into(selector, BPF_REG_1 + i, instruction->in[i]);
        if (instruction->kind == IR_CALL)
            select_call(selector, instruction->name);
        else
            select_raw(selector, BPF_JMP | BPF_CALL, 0, 0, 0, instruction->code);
        keep_result(selector, instruction, BPF_REG_0);
        break;
    case IR_USE_SLOT:
        select_slot(selector, in_register(selector, instruction->in[0], BPF_REG_1));
        break;
    case IR_RETURN:
        select_into(selector, BPF_REG_0, instruction->in[0]);
        select_raw(selector, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
        break;
    case IR_STATEMENT:
    case IR_TAIL:
        break;
    }
}
