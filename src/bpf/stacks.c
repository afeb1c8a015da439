#include "bpf/runtime.h"

/* Copies a struct stack_buffer's innermost frames as a field. Returns the offset after it. */
ROUTINE uint64_t stack_append(uint64_t to, uint64_t stack, uint64_t most_frames)
{
    uint64_t depth = ((struct stack_buffer *)at(stack))->depth;
    uint64_t size = (depth < most_frames ? depth : most_frames) * sizeof(uint64_t);
    *(uint64_t *)at(to) = size / sizeof(uint64_t);
    memory_copy(to + sizeof(uint64_t), stack + sizeof(struct stack_buffer), size);
    return to + sizeof(uint64_t) + size;
}
