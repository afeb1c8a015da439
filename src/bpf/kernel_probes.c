/* For probes in the kernel's own code. */
#include "bpf/runtime.h"

enum {
    /* A trampoline is called from within this many bytes of its function's start. */
    PATCH_REACH = 16,
    BOUNDS_SEARCH_STEPS = 16,
};

/* Whether a firing is in progress on this CPU. The new one is then counted as dropped. */
ROUTINE uint64_t firing_would_nest(void)
{
    uint64_t size = CONSTANT(SLOT_SIZE);
    uint64_t self = CONSTANT(SLOTS) + bpf_get_smp_processor_id() * size * SLOTS_PER_CPU;
    uint64_t is_busy = 0;
    for (int i = 0; i < SLOTS_PER_CPU; i++, self += size)
        is_busy |= slot_at(self)->is_busy;
    if (is_busy && control()->is_active)
        count_drop(DROP_FIRING);
    return is_busy;
}

INLINE uint64_t *frame_at(uint64_t stack, uint64_t index)
{
    return at(stack + sizeof(struct stack_buffer) + index * WORD);
}

/* `bounds` has `count` rising addresses, at which ordinary code starts and ends by turns. */
ROUTINE uint64_t is_ordinary_code(uint64_t address, uint64_t bounds, uint64_t count)
{
    uint64_t passed = 0;
    for (int step = BOUNDS_SEARCH_STEPS - 1; step >= 0; step--) {
        /* Without branches, or the verifier would follow each way through the search. */
        uint64_t next = passed + (UINT64_C(1) << step);
        uint64_t bound = *(uint64_t *)at(bounds + (next - 1) * WORD);
        passed += (masked(~((count - next) | (address - bound)), ~UINT64_C(0)) >> 63) << step;
    }
    return passed & 1;
}

/* The same few frames come first every time. A word before the bounds holds each recent answer. */
INLINE bool recall_is_ordinary(uint64_t address, uint64_t bounds, uint64_t count)
{
    uint64_t cell = (address * HASH_MULTIPLIER >> 32) % CODE_ANSWERS;
    volatile uint64_t *memory = aligned_at(bounds - (cell + 1) * WORD);
    uint64_t answer = *memory;
    if ((answer ^ address << 1) > 1)
        *memory = answer = address << 1 | is_ordinary_code(address, bounds, count);
    return answer & 1;
}

INLINE uint64_t drop_frames(uint64_t stack, uint64_t count)
{
    struct stack_buffer *buffer = at(stack);
    uint64_t frames = stack + sizeof(struct stack_buffer);
    buffer->depth -= count;
    return memory_copy(frames, frames + count * WORD, buffer->depth * WORD);
}

/* These two get a stack whose first frame is spare. `function` is the one probed, or 0. */
ROUTINE uint64_t stack_start_at_probe(uint64_t stack, uint64_t bounds, uint64_t count,
                                      uint64_t function)
{
    uint64_t depth = ((struct stack_buffer *)at(stack))->depth;
    uint64_t first = 1;
    while (first < TRACING_FRAMES && first < depth &&
           !recall_is_ordinary(*frame_at(stack, first) - 1, bounds, count))
        first++;
    if (function) {
        first -= first == depth || *frame_at(stack, first) - function > PATCH_REACH;
        *frame_at(stack, first) = function;
    }
    return drop_frames(stack, first);
}

/* At entry a function has no frame yet, so a walk by frame pointers skips its caller. */
ROUTINE uint64_t stack_add_caller(uint64_t stack, uint64_t return_address)
{
#ifdef __x86_64__
    if (((struct stack_buffer *)at(stack))->depth > 2 && *frame_at(stack, 2) == return_address)
        return drop_frames(stack, 1);
#endif
    *frame_at(stack, 0) = *frame_at(stack, 1);
    *frame_at(stack, 1) = return_address;
    return 0;
}

/* Puts a value in one of a table's words, and gives what was there. */
ROUTINE uint64_t table_exchange(uint64_t cell, uint64_t value)
{
    return __sync_lock_test_and_set((uint64_t *)aligned_at(cell), value);
}

/* Empties the word if it has this value. */
ROUTINE uint64_t table_clear(uint64_t cell, uint64_t value)
{
    return __sync_val_compare_and_swap((uint64_t *)aligned_at(cell), value, 0);
}
