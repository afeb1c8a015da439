#include "codegen/ir.h"

#include <string.h>

struct ir *ir_new(const char *name, bool takes_slot)
{
    struct ir *ir = g_new0(struct ir, 1);
    ir->name = name;
    ir->takes_slot = takes_slot;
    ir->instructions = g_array_new(false, false, sizeof(struct ir_instruction));
    ir->is_tracked = g_byte_array_new();
    ir_register(ir); /* 0 stands for none */
    ir->stack_size = -IR_WORD_OFFSET;
    return ir;
}

void ir_free(struct ir *ir)
{
    g_array_unref(ir->instructions);
    g_byte_array_unref(ir->is_tracked);
    g_free(ir);
}

void ir_add(struct ir *ir, struct ir_instruction instruction)
{
    g_array_append_val(ir->instructions, instruction);
}

struct operand ir_register(struct ir *ir)
{
    g_byte_array_append(ir->is_tracked, &(uint8_t){false}, 1);
    return (struct operand){OPERAND_REGISTER, ir->is_tracked->len - 1, NULL};
}

static struct operand add_with_result(struct ir *ir, struct ir_instruction instruction)
{
    struct operand result = ir_register(ir);
    instruction.result = result.value;
    ir_add(ir, instruction);
    return result;
}

struct operand ir_track(struct ir *ir, struct operand value)
{
    if (value.kind == OPERAND_REGISTER)
        ir->is_tracked->data[value.value] = true;
    return value;
}

struct operand ir_stack(struct ir *ir, unsigned size)
{
    ir->stack_size += (size + 7) & ~7U;
    return (struct operand){OPERAND_STACK, -(int64_t)ir->stack_size, NULL};
}

void ir_move(struct ir *ir, struct operand to, struct operand from)
{
    ir_add(ir, (struct ir_instruction){IR_MOVE, .result = to.value, .in = {from}});
}

static uint64_t fold(int code, uint64_t left, uint64_t right)
{
    switch (code) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_MOD:
        return right ? left % right : left;
    case BPF_AND:
        return left & right;
    case BPF_OR:
        return left | right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << right;
    case BPF_RSH:
        return left >> right;
    default:
        return (int64_t)left >> right;
    }
}

static bool changes_nothing(int code, int64_t right)
{
    if (code == BPF_MUL || code == BPF_DIV)
        return right == 1;
    return code == BPF_AND ? right == -1 : code != BPF_MOD && right == 0;
}

struct operand ir_compute(struct ir *ir, int code, struct operand left, struct operand right)
{
    if (right.kind == OPERAND_NUMBER && left.kind == OPERAND_NUMBER)
        return NUMBER(fold(code, left.value, right.value));
    if (right.kind == OPERAND_NUMBER && changes_nothing(code, right.value))
        return left;
    return add_with_result(ir, (struct ir_instruction){IR_COMPUTE, code, .in = {left, right}});
}

struct operand ir_swap(struct ir *ir, struct operand value, unsigned size)
{
    return add_with_result(ir, (struct ir_instruction){IR_SWAP, .size = size, .in = {value}});
}

struct operand ir_extend(struct ir *ir, struct operand value, unsigned bits, bool is_signed)
{
    if (!is_signed && bits < 32)
        return ir_compute(ir, BPF_AND, value, NUMBER((1U << bits) - 1));
    struct operand spare = NUMBER(64 - bits);
    return ir_compute(ir, is_signed ? BPF_ARSH : BPF_RSH, ir_compute(ir, BPF_LSH, value, spare),
                      spare);
}

struct operand ir_compare(struct ir *ir, int condition, struct operand left, struct operand right)
{
    struct operand result = ir_register(ir);
    unsigned done = ir_label(ir);
    ir_move(ir, result, NUMBER(1));
    ir_jump_if(ir, condition, left, right, done);
    ir_move(ir, result, NUMBER(0));
    ir_place(ir, done);
    return result;
}

struct operand ir_load(struct ir *ir, struct operand pointer, int32_t offset, unsigned size)
{
    return add_with_result(
        ir, (struct ir_instruction){IR_LOAD, .size = size, .offset = offset, .in = {pointer}});
}

void ir_store(struct ir *ir, struct operand pointer, int32_t offset, unsigned size,
              struct operand value)
{
    ir_add(ir, (struct ir_instruction){IR_STORE, .size = size, .offset = offset,
                                       .in = {pointer, value}});
}

struct operand ir_atomic(struct ir *ir, int code, struct operand pointer, int32_t offset,
                         unsigned size, struct operand value)
{
    return add_with_result(
        ir, (struct ir_instruction){IR_ATOMIC, code, size, offset, .in = {pointer, value}});
}

struct operand ir_get(struct ir *ir, struct operand pointer)
{
    return ir_load(ir, pointer, 0, sizeof(uint64_t));
}

void ir_set(struct ir *ir, struct operand pointer, struct operand value)
{
    ir_store(ir, pointer, 0, sizeof(uint64_t), value);
}

struct operand ir_masked_pointer(struct ir *ir, struct operand memory, struct operand offset,
                                 struct operand mask)
{
    struct operand bounded = ir_track(ir, ir_compute(ir, BPF_AND, offset, mask));
    return ir_track(ir, ir_compute(ir, BPF_ADD, bounded, memory));
}

struct operand ir_state_pointer(struct ir *ir, struct operand offset, bool is_word)
{
    if (offset.kind == OPERAND_NUMBER)
        return STATE(offset.value);
    return ir_masked_pointer(ir, STATE(0), offset,
                             LINKED(is_word ? "STATE_WORD_MASK" : "STATE_MASK"));
}

struct operand ir_read_kernel(struct ir *ir, struct operand address, int32_t offset, unsigned size)
{
    struct operand word = {OPERAND_STACK, IR_WORD_OFFSET, NULL};
    ir_helper(ir, probe_read_kernel, word, NUMBER(size),
              ir_track(ir, ir_compute(ir, BPF_ADD, address, NUMBER(offset))));
    return ir_load(ir, word, 0, size);
}

unsigned ir_label(struct ir *ir)
{
    return ++ir->label_count;
}

void ir_place(struct ir *ir, unsigned label)
{
    ir_add(ir, (struct ir_instruction){IR_LABEL, .label = label});
}

void ir_jump(struct ir *ir, unsigned label)
{
    ir_add(ir, (struct ir_instruction){IR_JUMP, BPF_JA, .label = label});
}

void ir_jump_if(struct ir *ir, int condition, struct operand left, struct operand right,
                unsigned label)
{
    ir_add(ir, (struct ir_instruction){IR_JUMP, condition, .label = label, .in = {left, right}});
}

int ir_opposite(int condition)
{
    static const int pairs[][2] = {
        {BPF_JEQ, BPF_JNE},   {BPF_JLT, BPF_JGE},   {BPF_JLE, BPF_JGT},
        {BPF_JSLT, BPF_JSGE}, {BPF_JSLE, BPF_JSGT},
    };
    size_t i = 0;
    while (pairs[i][0] != condition && pairs[i][1] != condition)
        i++;
    return pairs[i][pairs[i][0] == condition];
}

struct operand ir_call_with(struct ir *ir, const char *routine, int helper,
                            const struct operand *arguments)
{
    struct ir_instruction call = {routine ? IR_CALL : IR_HELPER, helper, .name = routine};
    memcpy(call.in, arguments, sizeof call.in);
    return add_with_result(ir, call);
}
