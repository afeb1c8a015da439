/*
 * True return addresses, by key. The address space is cut into regions, each of which gets a mirror
 * when a stack is first seen there; return_map holds how far away each mirror is.
 */
#pragma once

#define ADDRESS_BITS 48
#define REGION_BITS 26

#ifdef __ASSEMBLER__
/* clang-format off */

/*
 * Unwind rules for agent_return, given the DWARF numbers of the stack pointer and the return
 * address. The word `distance` bytes before agent_return says how far it is to return_map.
 *
 * The frame has no size, but libgcc tells frames apart by their CFA. So that is one byte off, and
 * the stack pointer has a rule of its own.
 */
.macro return_rules sp, ra, distance
    .cfi_def_cfa \sp, 1
    .cfi_escape 0x16, \sp, 2, 0x70 + \sp, 0       /* val_expression: sp */
    .cfi_escape 0x16, \ra, 21                     /* val_expression: */
    .cfi_escape 0x70 + \ra, 0x80 - \distance      /*   the word's address, */
    .cfi_escape 0x30 + 64 - ADDRESS_BITS, 0x24    /*   without any signature; */
    .cfi_escape 0x30 + 64 - ADDRESS_BITS, 0x25
    .cfi_escape 0x12, 0x06, 0x22                  /*   return_map */
    .cfi_escape 0x70 + \sp, 0, 0x30 + REGION_BITS, 0x25, 0x33, 0x24, 0x22, 0x06 /* [sp >> bits] */
    .cfi_escape 0x70 + \sp, 0, 0x22, 0x06         /*   plus sp, read */
.endm

/* clang-format on */
#else

#include <stdint.h>

extern uintptr_t return_map[1 << (ADDRESS_BITS - REGION_BITS)]
    __attribute__((visibility("hidden")));

static inline uintptr_t *return_address_of(uintptr_t key)
{
    return (uintptr_t *)(return_map[key >> REGION_BITS] + key);
}

#endif
