/*
 * The intermediate form: BPF's operations on any number of registers, with named routines, and
 * with jumps that only go forward. allocate.c gives the registers real homes; emit.c makes the
 * instructions, and cuts a long program into functions that the verifier checks one by one.
 *
 * Registers hold numbers. One that holds a pointer, or whose bounds the verifier must remember, has
 * to be marked with ir_track(). Builders fold constants, so they may return a plain number.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "bpf/state.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_NUMBER,
    OPERAND_REGISTER,
    OPERAND_SLOT,    /* a pointer, `value` bytes into the firing's slot */
    OPERAND_STACK,   /* a pointer into memory from ir_stack() */
    OPERAND_CONTEXT, /* the pointer that the kernel passed to the program */
    OPERAND_LINKED,  /* what the linker has under `name`; for a map's memory, plus `value` */
};

struct operand {
    enum operand_kind kind;
    int64_t value;
    const char *name;
};

#define NO_OPERAND ((struct operand){OPERAND_NONE, 0, NULL})
#define CONTEXT ((struct operand){OPERAND_CONTEXT, 0, NULL})
#define NUMBER(n) ((struct operand){OPERAND_NUMBER, (int64_t)(n), NULL})
#define SLOT(offset) ((struct operand){OPERAND_SLOT, (int64_t)(offset), NULL})
#define SLOT_FIELD(field) SLOT(offsetof(struct slot, field))
#define LINKED(name) ((struct operand){OPERAND_LINKED, 0, name})
#define STATE(offset) ((struct operand){OPERAND_LINKED, (int64_t)(offset), "STATE"})
#define CONTROL_FIELD(field) STATE(offsetof(struct control, field))

enum ir_kind {
    IR_MOVE,      /* result = in[0] */
    IR_COMPUTE,   /* result = in[0] `code` in[1] */
    IR_SWAP,      /* result = the low `size` bytes of in[0], in the other byte order */
    IR_LOAD,      /* result = `size` bytes at in[0] + offset */
    IR_STORE,     /* `size` bytes at in[0] + offset = in[1] */
    IR_ATOMIC,    /* the same with the atomic operation `code`; result = what was there */
    IR_JUMP,      /* to label, if in[0] `code` in[1] */
    IR_LABEL,     /* label */
    IR_HELPER,    /* result = the kernel's helper `code` (in) */
    IR_CALL,      /* result = the routine `name` (in) */
    IR_USE_SLOT,  /* the slot is at offset in[0] from here on */
    IR_STATEMENT, /* no register is live here, so the program may be cut */
    IR_TAIL,      /* the same; only code before IR_USE_SLOT may jump past it */
    IR_RETURN,    /* in[0] */
};

enum {
    IR_MOST_OPERANDS = 5,
    /* The top of the stack: the context pointer, and a word for ir_read_kernel(). */
    IR_CONTEXT_OFFSET = -8,
    IR_WORD_OFFSET = -16,
};

struct ir_instruction {
    enum ir_kind kind;
    int code;
    unsigned size;
    int32_t offset;
    unsigned label;
    unsigned result; /* a register, or 0 */
    const char *name;
    struct operand in[IR_MOST_OPERANDS];
};

struct ir {
    const char *name;
    bool takes_slot; /* a routine that is called with `self`, not a program */
    GArray *instructions;
    GByteArray *is_tracked; /* by register */
    unsigned label_count;
    unsigned stack_size;
};

struct ir *ir_new(const char *name, bool takes_slot);
void ir_free(struct ir *ir);

void ir_add(struct ir *ir, struct ir_instruction instruction);
struct operand ir_register(struct ir *ir);
struct operand ir_track(struct ir *ir, struct operand value);
struct operand ir_stack(struct ir *ir, unsigned size);
void ir_move(struct ir *ir, struct operand to, struct operand from);

/* `code` is BPF_ADD, BPF_ARSH and so on. All arithmetic has 64 bits. */
struct operand ir_compute(struct ir *ir, int code, struct operand left, struct operand right);
struct operand ir_swap(struct ir *ir, struct operand value, unsigned size);

/* The low `bits` of a value, extended to 64. */
struct operand ir_extend(struct ir *ir, struct operand value, unsigned bits, bool is_signed);

/* 1 or 0. `condition` is BPF_JEQ, BPF_JSLT and so on. */
struct operand ir_compare(struct ir *ir, int condition, struct operand left, struct operand right);

struct operand ir_load(struct ir *ir, struct operand pointer, int32_t offset, unsigned size);
void ir_store(struct ir *ir, struct operand pointer, int32_t offset, unsigned size,
              struct operand value);
struct operand ir_atomic(struct ir *ir, int code, struct operand pointer, int32_t offset,
                         unsigned size, struct operand value);

/* A whole word, such as SLOT_FIELD(timestamp). */
struct operand ir_get(struct ir *ir, struct operand pointer);
void ir_set(struct ir *ir, struct operand pointer, struct operand value);

struct operand ir_masked_pointer(struct ir *ir, struct operand memory, struct operand offset,
                                 struct operand mask);

/* A pointer for an offset into the state. Atomic operations need it to be of a whole word. */
struct operand ir_state_pointer(struct ir *ir, struct operand offset, bool is_word);

/* Reads the kernel's memory by way of the stack; a bad address reads as 0. */
struct operand ir_read_kernel(struct ir *ir, struct operand address, int32_t offset, unsigned size);

unsigned ir_label(struct ir *ir);
void ir_place(struct ir *ir, unsigned label);
void ir_jump(struct ir *ir, unsigned label);
void ir_jump_if(struct ir *ir, int condition, struct operand left, struct operand right,
                unsigned label);
int ir_opposite(int condition);

/* `arguments` has IR_MOST_OPERANDS elements, the unused ones NO_OPERAND. */
struct operand ir_call_with(struct ir *ir, const char *routine, int helper,
                            const struct operand *arguments);
#define IR_ARGUMENTS(...) ((const struct operand[IR_MOST_OPERANDS]){__VA_ARGS__})
#define ir_call(ir, routine, ...) ir_call_with(ir, routine, 0, IR_ARGUMENTS(__VA_ARGS__))
#define ir_helper(ir, helper, ...) \
    ir_call_with(ir, NULL, BPF_FUNC_##helper, IR_ARGUMENTS(__VA_ARGS__))
