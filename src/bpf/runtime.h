/*
 * The routines that generated programs call. They are compiled to BPF at build time, and linked
 * into a program only if it needs them (loader/linker.h).
 *
 * A routine is a BPF global function, so the verifier checks it once and not at each call. That
 * allows it only numbers as arguments: places in the state are offsets, and `self` is the offset
 * of the firing's slot. D's subroutine NAME is subroutine_NAME(self, ARGUMENTS); one that gives a
 * string gets the place for it after `self`. A routine that faults says so in the slot.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/faults.h"
#include "bpf/state.h"

typedef uint8_t __u8;
typedef uint16_t __u16;
typedef uint32_t __u32;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;
typedef uint16_t __be16;
typedef uint32_t __be32;
typedef uint32_t __wsum;

#include <bpf/bpf_helper_defs.h>

#define ROUTINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

/* What the linker has under a name: a number, a map, or the memory of a map. */
#define LINKED(type, name)                            \
    ({                                                \
        type linked_;                                 \
        __asm__("%0 = " #name " ll" : "=r"(linked_)); \
        linked_;                                      \
    })
#define CONSTANT(name) LINKED(uint64_t, name)

/* In assembly, so that the compiler cannot move the mask to where the verifier would not see it. */
INLINE uint64_t masked(uint64_t value, uint64_t mask)
{
    __asm__ volatile("%0 &= %1" : "+r"(value) : "r"(mask));
    return value;
}

INLINE void *at(uint64_t offset)
{
    return LINKED(char *, STATE) + masked(offset, CONSTANT(STATE_MASK));
}

/* For atomic operations, whose alignment the verifier must see. */
INLINE void *aligned_at(uint64_t offset)
{
    return LINKED(char *, STATE) + masked(offset, CONSTANT(STATE_MASK) & ~UINT64_C(7));
}

INLINE uint8_t byte_at(uint64_t offset)
{
    return *(uint8_t *)at(offset);
}

INLINE void set_byte(uint64_t offset, uint8_t value)
{
    *(uint8_t *)at(offset) = value;
}

/* A length that a helper may be given for any place in the state. */
INLINE uint64_t bounded(uint64_t length)
{
    return masked(length, CONSTANT(LENGTH_MASK));
}

INLINE uint64_t read_kernel(uint64_t address, uint32_t size)
{
    uint64_t value = 0;
    bpf_probe_read_kernel(&value, size, (void *)address);
    return value;
}

INLINE struct control *control(void)
{
    return LINKED(struct control *, STATE);
}

INLINE struct slot *slot_at(uint64_t self)
{
    return at(self);
}

INLINE void count_drop(enum drop drop)
{
    __sync_fetch_and_add(&control()->drops[drop], 1);
}

/* Returns 0, which most routines then return themselves. */
INLINE uint64_t fault(uint64_t self, enum fault kind, uint64_t value)
{
    struct slot *slot = slot_at(self);
    slot->fault = kind;
    slot->fault_value = value;
    return 0;
}

/* Calls `step` until it returns true, at most `rounds` times. */
#define REPEAT(rounds, step, self)             \
    ({                                         \
        uint64_t self_ = (self);               \
        bpf_loop((rounds), (step), &self_, 0); \
    })

INLINE struct loop *loop_of(uint64_t self)
{
    return &slot_at(self)->loop;
}

/* memory.c */
uint64_t memory_copy(uint64_t to, uint64_t from, uint64_t size);
uint64_t memory_zero(uint64_t to, uint64_t size);
uint64_t memory_may_read(uint64_t self, uint64_t address, uint64_t size);
uint64_t memory_load(uint64_t self, uint64_t to, uint64_t address, uint64_t size);

/* strings.c */
uint64_t string_copy(uint64_t to, uint64_t from, uint64_t limit);
uint64_t subroutine_strlen(uint64_t self, uint64_t text);

/* builder.c */
uint64_t builder_start(uint64_t self, uint64_t out);
uint64_t builder_add(uint64_t self, uint64_t character);
uint64_t builder_add_number(uint64_t self, uint64_t number, uint64_t base);

/* processes.c */
uint64_t process_ids(void);
uint64_t process_of_task(uint64_t task);

/* sampling.c */
uint64_t sample_weigh(uint64_t cells, uint64_t counter, uint64_t enabled);
uint64_t sample_charge(uint64_t cells, uint64_t began);

/* unwind.c */
uint64_t unwind_user_stack(uint64_t place, uint64_t out, uint64_t depth, uint64_t pid);

/* threads.c */
uint64_t thread_find(uint64_t task, uint64_t creates);
