/*
 * The state of a walk up a user stack, the rules that it follows, and the frames that it gives.
 *
 * A rule says where the caller's registers are, given this frame's. Four are followed: the stack
 * pointer, the program counter, the frame pointer and one more (rbx, by which the dynamic linker's
 * resolver finds its frame; on arm64 the link register). Saved registers are read only if a later
 * rule needs them, so most frames cost one read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Registers are numbered by their place in struct pt_regs, which is also what ptrace gives. */
#ifdef __aarch64__
#define UNWIND_ARM64 1
enum { UNWIND_FP = 29, UNWIND_EXTRA, UNWIND_SP, UNWIND_PC, UNWIND_MODE, UNWIND_REGISTERS };
#else
#define UNWIND_ARM64 0
enum { UNWIND_FP = 4, UNWIND_EXTRA, UNWIND_PC = 16, UNWIND_MODE, UNWIND_SP = 19, UNWIND_REGISTERS };
#endif
enum { UNWIND_CFA = 63 }; /* the caller's stack pointer, once it is known */

/* A stack is an array of addresses with these flags. All but the first are for the last frame. */
#define FRAME_EXACT (1ULL << 63)    /* not a return address: name this byte, not the one before */
#define FRAME_CUT (1ULL << 62)      /* its caller could not be found; may stand alone */
#define FRAME_MORE (1ULL << 61)     /* it has a caller, for which there is no room */
#define FRAME_DEFERRED (1ULL << 60) /* a ticket for the rest of the stack, not an address */
#define FRAME_ADDRESS(frame) ((frame) & (FRAME_DEFERRED - 1))

enum unwind_mode { UNWIND_LOST, UNWIND_IS, UNWIND_SAVED_AT };

/* A value is, or is saved at, a register plus an offset. */
struct unwind_source {
    uint32_t base : 6;
    uint32_t mode : 2;
    int32_t offset : 24;
};

enum unwind_kind {
    UNWIND_UNKNOWN,       /* the file describes this frame in a way that we cannot follow */
    UNWIND_CALL,          /* an ordinary frame */
    UNWIND_SIGNAL,        /* the caller was interrupted, not calling */
    UNWIND_FRAME_POINTER, /* nothing describes it: it is taken to have a frame pointer */
    UNWIND_OUTERMOST,
};

struct unwind_rule {
    struct unwind_source cfa, pc, fp, extra;
    int16_t cfa_addend; /* added after the CFA is read from memory */
    uint16_t kind;
};

struct unwind_walk {
    uint64_t registers[UNWIND_CFA + 1];
    uint64_t known, saved; /* sets of registers; for one that is saved, we hold its address */
    uint64_t address_mask; /* clears the signature of pointer authentication */
    bool is_exact, came_by_frame_pointer, is_done;
};

#define UNWIND_INLINE static inline __attribute__((always_inline))

/* The address whose rule applies: a call can be the last instruction of its function. */
UNWIND_INLINE uint64_t unwind_address(const struct unwind_walk *walk)
{
    return walk->registers[UNWIND_PC] - !walk->is_exact;
}
