/* Offsets in the kernel's struct pt_regs, which are part of its ABI. */
#pragma once

#include "codegen/ir.h"

#ifdef __x86_64__
enum {
    REGISTER_RESULT = 80,
    REGISTER_SYSCALL = 120,
    REGISTER_PC = 128,
    REGISTER_MODE = 136, /* cs */
    REGISTER_SP = 152,
    SAMPLED_REGISTERS_SIZE = 168,
};
#define SYSCALL_ARGUMENT_REGISTERS \
    {                              \
        112, 104, 96, 56, 72, 64   \
    }
#else
enum {
    REGISTER_RESULT = 0,
    REGISTER_SP = 248,
    REGISTER_PC = 256,
    REGISTER_MODE = 264, /* pstate */
    SAMPLED_REGISTERS_SIZE = 272,
    REGISTER_SYSCALL = 280,
};
#define SYSCALL_ARGUMENT_REGISTERS \
    {                              \
        0, 8, 16, 24, 32, 40       \
    }
#endif

/* Jumps if REGISTER_MODE's value is, or with `is_user` false is not, that of user code. */
static inline void jump_if_mode(struct ir *ir, struct operand mode, bool is_user, unsigned label)
{
#ifdef __x86_64__
    ir_jump_if(ir, is_user ? BPF_JNE : BPF_JEQ, ir_compute(ir, BPF_AND, mode, NUMBER(3)), NUMBER(0),
               label);
#else
    ir_jump_if(ir, is_user ? BPF_JEQ : BPF_JNE, ir_compute(ir, BPF_AND, mode, NUMBER(0xf)),
               NUMBER(0), label);
#endif
}

/* Jumps if the low 16 bits of REGISTER_MODE are those of a 32-bit program. */
static inline void jump_if_32_bit(struct ir *ir, struct operand mode, unsigned label)
{
#ifdef __x86_64__
    ir_jump_if(ir, BPF_JEQ, mode, NUMBER(0x23), label);
#else
    ir_jump_if(ir, BPF_JNE, ir_compute(ir, BPF_AND, mode, NUMBER(0x10)), NUMBER(0), label);
#endif
}

/* These two are for a program whose context has the registers at a kernel function's entry. */
static inline struct operand entry_argument_word(struct ir *ir, unsigned argument)
{
#ifdef __x86_64__
    static const int32_t registers[] = {112, 104, 96, 88, 72, 64};
    const unsigned first_on_stack = 1; /* after the return address */
#else
    static const int32_t registers[] = {0, 8, 16, 24, 32, 40, 48, 56};
    const unsigned first_on_stack = 0;
#endif
    if (argument < G_N_ELEMENTS(registers))
        return ir_load(ir, CONTEXT, registers[argument], sizeof(uint64_t));
    size_t offset = (argument - G_N_ELEMENTS(registers) + first_on_stack) * sizeof(uint64_t);
    return ir_read_kernel(ir, ir_load(ir, CONTEXT, REGISTER_SP, sizeof(uint64_t)), (int32_t)offset,
                          sizeof(uint64_t));
}

static inline struct operand entry_return_address(struct ir *ir)
{
#ifdef __x86_64__
    return ir_read_kernel(ir, ir_load(ir, CONTEXT, REGISTER_SP, sizeof(uint64_t)), 0,
                          sizeof(uint64_t));
#else
    enum { REGISTER_LINK = 240 };
    return ir_load(ir, CONTEXT, REGISTER_LINK, sizeof(uint64_t));
#endif
}
