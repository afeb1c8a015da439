#include "funcs/sites.h"

#ifdef __aarch64__

#include <string.h>

enum { WORD = 4, LINK_REGISTER = 30, SCRATCH = 16, BRANCH_BITS = 26 };

/* Where things are in a stub, in words. */
enum { AT_BODY = 4, AT_ENTRY_ROUTINE = 12, AT_CONSTANT = 14, STUB_WORDS = STUB_SIZE / WORD };

struct writer {
    uint32_t words[STUB_WORDS];
    unsigned count;
    uint64_t address;
    bool is_in_reach;
};

static void put(struct writer *writer, uint32_t word)
{
    writer->words[writer->count++] = word;
}

static void put_branch(struct writer *writer, uint64_t target)
{
    int64_t words = (int64_t)(target - writer->address) / WORD - writer->count;
    writer->is_in_reach &= words >> (BRANCH_BITS - 1) == 0 || words >> (BRANCH_BITS - 1) == -1;
    put(writer, 0x14000000 | (words & ((1 << BRANCH_BITS) - 1)));
}

static void put_constant(struct writer *writer, unsigned to, unsigned at, uint64_t value)
{
    memcpy(&writer->words[at], &value, sizeof value);
    put(writer, 0x58000000 | (at - writer->count) << 5 | to);
}

const char *stub_obstacle(const struct instruction *instruction, const uint8_t *bytes)
{
    bool is_indirect_call = instruction->kind == INSTRUCTION_CALL && bytes[3] >> 1 == 0x6b;
    if (is_indirect_call || instruction->kind == INSTRUCTION_READS_ADDRESS)
        return "its first instruction cannot be moved";
    return NULL;
}

static void move(struct writer *writer, const struct instruction *instruction, uint32_t word,
                 uint64_t bias)
{
    uint64_t target = bias + instruction->target, next = bias + instruction->address + WORD;
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        int64_t pages = (int64_t)((uint64_t)word << 40) >> 45 << 2 | (word >> 29 & 3);
        put_constant(writer, word & 31, AT_CONSTANT,
                     word >> 31 ? ((next - WORD) & ~UINT64_C(0xfff)) + pages * 0x1000 : target);
    } else if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        if (instruction->kind == INSTRUCTION_CALL)
            put_constant(writer, LINK_REGISTER, AT_CONSTANT, next);
        put_branch(writer, target);
    } else if (instruction->kind == INSTRUCTION_JUMP) { /* on a condition: past the branch back */
        uint32_t distance_bits = (word & 0x7e000000) == 0x36000000 ? 0x7ffe0 : 0xffffe0;
        put(writer, (word & ~distance_bits) | 2 << 5);
        put_branch(writer, next);
        put_branch(writer, target);
    } else {
        put(writer, word);
    }
    put_branch(writer, next);
}

bool stub_write(const struct site *site, struct placement at, uint8_t *stub,
                struct agent_patch *patch)
{
    struct writer writer = {.address = at.stub, .is_in_reach = true};
    uint32_t displaced;
    memcpy(&displaced, site->bytes, sizeof displaced);
    put(&writer, 0x10000011 | AT_BODY << 5); /* adr x17 */
    put_constant(&writer, SCRATCH, AT_ENTRY_ROUTINE, at.entry_routine);
    put(&writer, 0xd61f0000 | SCRATCH << 5); /* br */
    put(&writer, patch->word);
    move(&writer, site->displaced, displaced, at.bias);
    memcpy(stub, writer.words, sizeof writer.words);

    writer = (struct writer){.address = patch->address, .is_in_reach = writer.is_in_reach};
    put_branch(&writer, at.stub);
    memcpy(patch->after, writer.words, WORD);
    return writer.is_in_reach;
}

#endif
