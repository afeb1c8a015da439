/*
 * One step up a user stack, the same in the kernel and on a copy. The includer defines
 * UNWIND_READ(walk, address, to), which reads a word of the stack and tells whether it could.
 */
#pragma once

#include "bpf/unwind_walk.h"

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
