/*
 * What a uprobe's program knows of the instruction that it stopped at. All user probes share one
 * program; a uprobe's cookie is the offset in the state of its struct user_point.
 */
#pragma once

#include <stdint.h>

/* Registers are numbered by their word in struct pt_regs. */
enum x86_register {
    X86_R15,
    X86_R14,
    X86_R13,
    X86_R12,
    X86_BP,
    X86_BX,
    X86_R11,
    X86_R10,
    X86_R9,
    X86_R8,
    X86_AX,
    X86_CX,
    X86_DX,
    X86_SI,
    X86_DI,
    X86_PC = 16,
    X86_FLAGS = 18,
    X86_SP,
};
enum { ARM64_LINK = 30, ARM64_SP, ARM64_PC, ARM64_FLAGS };
enum { NO_REGISTER = 0xff };

#ifdef __x86_64__
enum { USER_SP = X86_SP, USER_PC = X86_PC, USER_FLAGS = X86_FLAGS, USER_RESULT = X86_AX };
#else
enum { USER_SP = ARM64_SP, USER_PC = ARM64_PC, USER_FLAGS = ARM64_FLAGS, USER_RESULT = 0 };
#endif

/* base + (index << scale) + displacement, or what memory holds there. */
struct user_value {
    int64_t displacement;
    uint8_t base, index, scale;
    int8_t index_size; /* like `size` */
    uint8_t is_in_memory;
    uint8_t low_bit; /* 8 for a register such as %ah */
    int8_t size;     /* in bytes, negative if signed; 0 if the value cannot be had */
};

#define USER_VALUE(from, offset, in_memory)                                        \
    {                                                                              \
        .displacement = (offset), .base = (from), .index = NO_REGISTER, .size = 8, \
        .index_size = 8, .is_in_memory = (in_memory)                               \
    }

enum branch_test { BRANCH_ALWAYS, BRANCH_ON_FLAGS, BRANCH_IF_ZERO, BRANCH_UNLESS_ZERO };

/* The flags that branches test, gathered into a small number. */
enum { X86_CARRY = 1, X86_PARITY = 2, X86_ZERO = 4, X86_SIGN = 8, X86_OVERFLOW = 16 };
enum { ARM64_OVERFLOW = 1, ARM64_CARRY = 2, ARM64_ZERO = 4, ARM64_NEGATIVE = 8 };

struct branch_condition {
    uint64_t mask; /* of the register's bits; or a bit for each set of flags that branches */
    uint8_t test;
    uint8_t tested;
};

struct code_range {
    uint64_t start, size;
};

enum point_role {
    POINT_FIRES,
    POINT_FIRES_IF_OUTSIDE, /* if `target` is in none of the ranges */
    POINT_LOOPS,            /* a jump to the function's own entry, which is not a call */
    POINT_FIRES_IF_CALLED,  /* such an entry */
    POINT_LOADS,            /* the dynamic linker has changed its list of libraries */
    POINT_LOADS_AND_STOPS,
};

enum { MOST_USER_ARGUMENTS = 10, MOST_FUNCTION_PARTS = 32 };

/* Followed by its arguments, and then by its ranges, which are relative to the instruction. */
struct user_point {
    uint32_t pid;
    uint32_t probe; /* its index in the site */
    uint8_t role;
    uint8_t argument_count, range_count;
    struct branch_condition condition;
    struct user_value target;
};

/* A thread that is on its way from a POINT_LOOPS to the entry. Its stack pointer tells which. */
struct loop_mark {
    uint64_t stack_pointer;
    uint32_t pid, probe;
};
