/* Machine instructions, as far as following control and placing probes needs them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/user_point.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,          /* to `target`, on `condition` */
    INSTRUCTION_INDIRECT_JUMP, /* to `computed_target` */
    INSTRUCTION_TABLE_JUMP,    /* an indirect one that is marked as a switch's */
    INSTRUCTION_TAKES_ADDRESS, /* puts `target` in a register */
    INSTRUCTION_READS_ADDRESS, /* uses the memory at `target` */
};

struct instruction {
    uint64_t address;
    uint64_t target;
    struct branch_condition condition;
    struct user_value computed_target;
    const char *obstacle; /* why no uprobe can go here, or NULL */
    enum instruction_kind kind;
    uint8_t size;
    uint8_t relative_at;  /* x86: the offset of a field that counts from its end, or 0 */
    bool keeps_arguments; /* a probe on the next instruction sees the same call */
};

/* Decodes one run of instructions in order. The members for arm64 start as zeros. */
struct instruction_stream {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool skims; /* x86: an instruction with no `relative_at` gets only its address and size */

    /* arm64 builds an address in two steps, and brackets its atomic sequences. */
    uint64_t pages[32];
    unsigned exclusive_left;
};

/* Each takes an instruction off the stream. False at its end, and for bytes that are not one. */
bool instruction_next_x86(struct instruction_stream *stream, struct instruction *instruction);
bool instruction_next_arm64(struct instruction_stream *stream, struct instruction *instruction);

static inline bool instruction_next(struct instruction_stream *stream,
                                    struct instruction *instruction)
{
#ifdef __x86_64__
    return instruction_next_x86(stream, instruction);
#else
    return instruction_next_arm64(stream, instruction);
#endif
}

static inline void instruction_stream_skip(struct instruction_stream *stream, size_t size)
{
    stream->bytes += size;
    stream->size -= size;
    stream->address += size;
}
