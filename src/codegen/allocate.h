/*
 * Homes for the IR's registers, by linear scan; jumps only go forward, so a register is live from
 * its first mention to its last. r0 to r2 are left for emit.c, and r6 points to the slot.
 */
#pragma once

#include "codegen/ir.h"

enum home_kind { HOME_NONE, HOME_REGISTER, HOME_STACK, HOME_SLOT };

struct home {
    enum home_kind kind; /* HOME_NONE if the value is never read */
    int32_t place;       /* a BPF register, or an offset from the frame pointer or in the slot */
};

struct allocation {
    struct home *homes; /* by IR register; free with g_free */
    uint32_t slot_end;
};

/* What does not fit in registers goes in the slot, from `slot_start` on. */
struct allocation allocate_registers(const struct ir *ir, uint32_t slot_start);
