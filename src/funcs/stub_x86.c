#include "funcs/sites.h"

#ifdef __x86_64__

#include <string.h>

enum {
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    INDIRECT = 0xff,
    CALL_TO_JUMP = 0x30, /* the bits of the ModRM byte in which they differ */
};

struct writer {
    uint8_t *start, *next;
    uint64_t address; /* of `start` */
    bool is_in_reach;
};

static void put(struct writer *writer, const void *bytes, size_t size)
{
    writer->next = mempcpy(writer->next, bytes, size);
}

static uint64_t here(const struct writer *writer)
{
    return writer->address + (writer->next - writer->start);
}

/* Sets a field of the instruction that was written last. */
static void aim(struct writer *writer, uint8_t *field, uint64_t target)
{
    int64_t distance = (int64_t)(target - here(writer));
    writer->is_in_reach &= distance == (int32_t)distance;
    memcpy(field, &distance, sizeof(int32_t));
}

static void put_relative(struct writer *writer, const char *opcode, uint64_t target)
{
    put(writer, opcode, strlen(opcode));
    writer->next += sizeof(int32_t);
    aim(writer, writer->next - sizeof(int32_t), target);
}

static bool is_short_branch(const struct instruction *instruction)
{
    return instruction->relative_at && instruction->relative_at == instruction->size - 1;
}

static bool is_direct_call(const struct instruction *instruction, const uint8_t *bytes)
{
    return instruction->relative_at && bytes[instruction->relative_at - 1] == 0xe8;
}

static size_t modrm_of_indirect_call(const struct instruction *instruction, const uint8_t *bytes)
{
    const uint8_t *opcode = memchr(bytes, INDIRECT, instruction->size);
    return opcode ? opcode + 1 - bytes : 0;
}

const char *stub_obstacle(const struct instruction *instruction, const uint8_t *bytes)
{
    uint8_t opcode = is_short_branch(instruction) ? bytes[instruction->size - 2] : SHORT_JUMP;
    if (opcode != SHORT_JUMP && opcode >> 4 != 7)
        return "it starts with a branch that has no long form";
    if (instruction->kind != INSTRUCTION_CALL || is_direct_call(instruction, bytes))
        return NULL;
    const uint8_t *modrm = bytes + modrm_of_indirect_call(instruction, bytes);
    bool is_near = (*modrm >> 3 & 7) == 2;
    bool may_use_stack = *modrm >> 6 != 3 && (*modrm & 7) == 4 && (modrm[1] & 7) == 4;
    return is_near && !may_use_stack ? NULL : "it starts with a call that cannot be moved";
}

/* A call becomes a push and a jump, so that it returns into code that unwinders know. */
static void move(struct writer *writer, const struct instruction *instruction, const uint8_t *bytes,
                 uint64_t bias)
{
    uint64_t end = bias + instruction->address + instruction->size;
    if (is_short_branch(instruction)) {
        uint8_t opcode = bytes[instruction->size - 2];
        put_relative(writer, opcode == SHORT_JUMP ? "\xe9" : (char[]){0x0f, opcode + 0x10, 0},
                     bias + instruction->target);
        return;
    }
    if (instruction->kind == INSTRUCTION_CALL) {
        memcpy(writer->start + STUB_SIZE - sizeof end, &end, sizeof end);
        put_relative(writer, "\xff\x35", writer->address + STUB_SIZE - sizeof end);
    }
    uint8_t *copy = writer->next;
    put(writer, bytes, instruction->size);
    if (instruction->relative_at) {
        int32_t distance;
        memcpy(&distance, bytes + instruction->relative_at, sizeof distance);
        aim(writer, copy + instruction->relative_at, end + distance);
    }
    if (instruction->kind == INSTRUCTION_CALL && is_direct_call(instruction, bytes))
        copy[instruction->relative_at - 1] = JUMP;
    else if (instruction->kind == INSTRUCTION_CALL)
        copy[modrm_of_indirect_call(instruction, bytes)] ^= CALL_TO_JUMP;
}

bool stub_write(const struct site *site, struct placement at, uint8_t *stub,
                struct agent_patch *patch)
{
    enum { LEA_AND_JUMP = 13 };
    struct writer writer = {stub, stub, at.stub, true};
    put(&writer, "\x68", 1); /* push $word */
    put(&writer, &patch->word, sizeof patch->word);
    put(&writer, "\x50", 1); /* push %rax */
    put_relative(&writer, "\x48\x8d\x05", here(&writer) + LEA_AND_JUMP);
    put_relative(&writer, "\xff\x25", at.stubs);
    size_t size = 0;
    for (unsigned i = 0; i < site->displaced_count; i++) {
        move(&writer, &site->displaced[i], site->bytes + size, at.bias);
        size += site->displaced[i].size;
    }
    put_relative(&writer, "\xe9", patch->address + size);

    writer = (struct writer){patch->after, patch->after, patch->address, writer.is_in_reach};
    put_relative(&writer, "\xe9", at.stub);
    return writer.is_in_reach;
}

#endif
