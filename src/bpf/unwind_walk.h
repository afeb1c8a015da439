/*
 * One step up a user stack, the same in the kernel and on a copy.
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

/* A stack is an array of addresses with these flags, ended by 0 unless it is full. */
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

/* Whoever includes this with UNWIND_READ defined gets the walker: UNWIND_READ(walk, address, to).
 */
#ifdef UNWIND_READ

/* For a walk whose `registers` have been filled in. */
UNWIND_INLINE void unwind_begin(struct unwind_walk *walk, uint64_t address_mask)
{
    walk->known = (1ULL << UNWIND_REGISTERS) - 1;
    walk->saved = 0;
    walk->address_mask = address_mask;
    walk->is_exact = true;
    walk->came_by_frame_pointer = walk->is_done = false;
}

UNWIND_INLINE bool unwind_load(struct unwind_walk *walk, unsigned number)
{
    uint64_t bit = 1ULL << number, *value = &walk->registers[number];
    if (walk->saved & bit) {
        walk->saved &= ~bit;
        if (!UNWIND_READ(walk, *value, value))
            walk->known &= ~bit;
    }
    return walk->known & bit;
}

/* The caller's registers are gathered here, since each may depend on any of this frame's. */
enum { UNWIND_NEXT_PC = UNWIND_CFA - 3, UNWIND_NEXT_FP, UNWIND_NEXT_EXTRA };

UNWIND_INLINE void unwind_derive(struct unwind_walk *walk, unsigned to, struct unwind_source source)
{
    unsigned base = source.base;
    if (source.mode == UNWIND_SAVED_AT || source.offset)
        unwind_load(walk, base);
    /* The verifier follows every branch, so these are sums. */
    uint64_t is_saved = source.mode >> 1, is_findable = (source.mode | is_saved) & 1;
    uint64_t is_known = walk->known >> base & is_findable;
    walk->registers[to] = walk->registers[base] + source.offset;
    walk->saved |= ((walk->saved >> base | is_saved) & is_known) << to;
    walk->known |= is_known << to;
}

UNWIND_INLINE bool unwind_find_cfa(struct unwind_walk *walk, const struct unwind_rule *rule)
{
    struct unwind_source cfa = rule->cfa;
    /* On arm64 a frame pointer leads to no stack pointer, but the next frame record does. */
    if (UNWIND_ARM64 && cfa.base == UNWIND_SP && !(walk->known >> UNWIND_SP & 1) &&
        rule->fp.base == UNWIND_CFA && rule->pc.offset == rule->fp.offset + 8)
        cfa = (struct unwind_source){UNWIND_FP, UNWIND_IS, -rule->fp.offset};
    unwind_derive(walk, UNWIND_CFA, cfa);
    bool is_found = unwind_load(walk, UNWIND_CFA);
    walk->registers[UNWIND_CFA] += rule->cfa_addend;
    return is_found;
}

UNWIND_INLINE uint64_t unwind_promote(uint64_t set)
{
    return (set >> UNWIND_CFA & 1) << UNWIND_SP | (set >> UNWIND_NEXT_PC & 1) << UNWIND_PC |
           (set >> UNWIND_NEXT_FP & 1) << UNWIND_FP |
           (set >> UNWIND_NEXT_EXTRA & 1) << UNWIND_EXTRA;
}

enum unwind_outcome { UNWIND_MOVED, UNWIND_ENDED, UNWIND_FAILED };

UNWIND_INLINE enum unwind_outcome unwind_step(struct unwind_walk *walk,
                                              const struct unwind_rule *rule)
{
    if (rule->kind == UNWIND_OUTERMOST)
        return UNWIND_ENDED;
    if (!unwind_find_cfa(walk, rule))
        return UNWIND_FAILED;
    /* A zero ends a chain of frame pointers; where no chain led here, it is just a register. */
    bool is_guess = rule->kind == UNWIND_FRAME_POINTER;
    if (is_guess && walk->registers[UNWIND_FP] == 0)
        return walk->came_by_frame_pointer ? UNWIND_ENDED : UNWIND_FAILED;

    unwind_derive(walk, UNWIND_NEXT_PC, rule->pc);
    unwind_derive(walk, UNWIND_NEXT_FP, rule->fp);
    unwind_derive(walk, UNWIND_NEXT_EXTRA, rule->extra);
    if (!unwind_load(walk, UNWIND_NEXT_PC))
        return UNWIND_FAILED;
    uint64_t *registers = walk->registers;
    registers[UNWIND_PC] = registers[UNWIND_NEXT_PC] & walk->address_mask;
    registers[UNWIND_SP] = registers[UNWIND_CFA];
    registers[UNWIND_FP] = registers[UNWIND_NEXT_FP];
    registers[UNWIND_EXTRA] = registers[UNWIND_NEXT_EXTRA];
    walk->known =
        unwind_promote(walk->known) & ~((uint64_t)(UNWIND_ARM64 && is_guess) << UNWIND_SP);
    walk->saved = unwind_promote(walk->saved);
    if (registers[UNWIND_PC] == 0 && rule->kind != UNWIND_SIGNAL)
        return is_guess && !walk->came_by_frame_pointer ? UNWIND_FAILED : UNWIND_ENDED;
    walk->is_exact = rule->kind == UNWIND_SIGNAL;
    walk->came_by_frame_pointer = is_guess;
    return UNWIND_MOVED;
}

/* Returns the present frame, and moves to its caller or sets `is_done`. */
UNWIND_INLINE uint64_t unwind_take_frame(struct unwind_walk *walk, const struct unwind_rule *rule,
                                         bool is_last)
{
    uint64_t frame = FRAME_ADDRESS(walk->registers[UNWIND_PC]);
    if (walk->is_exact || rule->kind == UNWIND_SIGNAL) /* a handler returns to a first byte */
        frame |= FRAME_EXACT;
    enum unwind_outcome outcome = unwind_step(walk, rule);
    walk->is_done = is_last || outcome != UNWIND_MOVED;
    if (outcome == UNWIND_ENDED)
        return frame;
    return frame | (outcome == UNWIND_FAILED ? FRAME_CUT : is_last ? FRAME_MORE : 0);
}

#endif
