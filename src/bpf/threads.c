/*
 * The threads' blocks. A thread claims one with its first store and keeps it until it is gone. Its
 * task's address is in a table of owners, within a few places of where it hashes to.
 */
#include "bpf/runtime.h"

/* codegen/gen_variable.c looks in this cell too. */
INLINE uint64_t first_cell(uint64_t task)
{
    return task * HASH_MULTIPLIER >> 32 & CONSTANT(THREAD_MASK);
}

INLINE uint64_t *owners_from(uint64_t cell)
{
    return aligned_at(CONSTANT(THREAD_OWNERS) + cell * sizeof(uint64_t));
}

INLINE uint64_t block_of(uint64_t cell)
{
    return CONSTANT(THREAD_BLOCKS) + cell * CONSTANT(THREAD_SIZE);
}

/* The task's cell, or -1. */
INLINE int64_t find_cell(uint64_t task)
{
    uint64_t first = first_cell(task);
    const uint64_t *owners = owners_from(first);
    for (int i = 0; i < THREAD_SEARCH_LENGTH; i++)
        if (owners[i] == task)
            return (int64_t)first + i;
    return -1;
}

ROUTINE uint64_t thread_claim(uint64_t task)
{
    uint64_t first = first_cell(task);
    uint64_t *owners = owners_from(first);
    for (int i = 0; i < THREAD_SEARCH_LENGTH; i++) {
        /* An interrupt may just have claimed it for this same task. */
        uint64_t owner = __sync_val_compare_and_swap(&owners[i], 0, task);
        if (owner == 0 || owner == task) {
            struct thread_header *header = aligned_at(block_of(first + i));
            __sync_val_compare_and_swap(&header->serial, 0,
                                        __sync_add_and_fetch(&control()->thread_serial, 1));
            return block_of(first + i);
        }
    }
    count_drop(DROP_THREAD);
    return 0;
}

INLINE uint64_t find_block(uint64_t task, uint64_t creates)
{
    int64_t cell = find_cell(task);
    return cell >= 0 ? block_of(cell) : creates ? thread_claim(task) : 0;
}

/* The task's block, or 0. */
ROUTINE uint64_t thread_find(uint64_t task, uint64_t creates)
{
    return find_block(task, creates);
}

INLINE uint64_t current_block(uint64_t self, uint64_t creates, uint64_t otherwise)
{
    struct slot *slot = slot_at(self);
    slot->thread = find_block(bpf_get_current_task(), creates);
    return slot->thread ? slot->thread : otherwise;
}

/* A thread without a block reads one that stays zero. */
ROUTINE uint64_t thread_to_read(uint64_t self)
{
    return current_block(self, false, CONSTANT(THREAD_ZEROS));
}

/* Storing zero needs no block; such a store goes to one that nobody reads. */
ROUTINE uint64_t thread_to_write(uint64_t self, uint64_t is_needed)
{
    return current_block(self, is_needed, CONSTANT(THREAD_SINK));
}

ROUTINE uint64_t thread_release(uint64_t task)
{
    int64_t cell = find_cell(task);
    if (cell >= 0) {
        memory_zero(block_of(cell), CONSTANT(THREAD_SIZE));
        return __sync_lock_test_and_set(owners_from(cell), 0);
    }
    return 0;
}
