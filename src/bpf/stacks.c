#include "bpf/runtime.h"
#include "bpf/unwind_maps.h"

/* Copies a struct stack_buffer's innermost frames as a field. Returns the offset after it. */
ROUTINE uint64_t stack_append(uint64_t to, uint64_t stack, uint64_t most_frames)
{
    uint64_t depth = ((struct stack_buffer *)at(stack))->depth;
    uint64_t size = (depth < most_frames ? depth : most_frames) * sizeof(uint64_t);
    *(uint64_t *)at(to) = size / sizeof(uint64_t);
    memory_copy(to + sizeof(uint64_t), stack + sizeof(struct stack_buffer), size);
    if (depth > most_frames) /* a kernel address has this bit already */
        *(uint64_t *)at(to + size) |= FRAME_MORE;
    return to + sizeof(uint64_t) + size;
}

INLINE uint64_t last_user_frame(uint64_t stack, uint64_t depth)
{
    const uint64_t *frame = at(stack + sizeof(struct stack_buffer) + (depth - 1) * sizeof *frame);
    return depth ? *frame : 0;
}

INLINE bool has_address(uint64_t frame)
{
    return FRAME_ADDRESS(frame) && !(frame & FRAME_DEFERRED);
}

/* A script cannot wait for the frames that a ticket stands for, so that is a loss like a cut. */
INLINE void count_if_unfinished(uint64_t last_frame)
{
    if (last_frame & (FRAME_DEFERRED | FRAME_CUT))
        count_drop(DROP_USER_FRAMES);
}

ROUTINE uint64_t stack_user_depth(uint64_t stack)
{
    uint64_t depth = ((struct stack_buffer *)at(stack))->depth;
    uint64_t last = last_user_frame(stack, depth);
    count_if_unfinished(last);
    return last && !has_address(last) ? depth - 1 : depth;
}

ROUTINE uint64_t stack_user_caller(uint64_t stack)
{
    uint64_t depth = ((struct stack_buffer *)at(stack))->depth;
    uint64_t frame = last_user_frame(stack, depth < 2 ? depth : 2);
    /* The walk stopped at this address for want of a table for it. */
    if (depth == 2 && frame & FRAME_DEFERRED)
        return ((struct unwind_work *)at(stack - sizeof(struct unwind_work)))
            ->request.walk.registers[UNWIND_PC];
    if (depth >= 2 && has_address(frame))
        return FRAME_ADDRESS(frame);
    count_if_unfinished(frame);
    return 0;
}
