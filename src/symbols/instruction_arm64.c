#include <string.h>

#include "symbols/instruction.h"

enum {
    INSTRUCTION_SIZE = 4,
    ZERO_REGISTER = 31,
    ARGUMENT_REGISTERS = 8,
    /* The architecture promises progress only to sequences within 128 bytes. */
    LONGEST_EXCLUSIVE = 32,
};

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    return (int64_t)((uint64_t)word << (64 - low - count)) >> (64 - count);
}

static uint8_t register_at(uint32_t word, unsigned low)
{
    return bits(word, low, 5) == ZERO_REGISTER ? NO_REGISTER : bits(word, low, 5);
}

/* An odd condition is the opposite of the one before it, except the last. */
static uint64_t flags_that_branch(unsigned code)
{
    uint64_t mask = 0;
    for (unsigned flags = 0; flags < 2 * ARM64_NEGATIVE; flags++) {
        bool carry = flags & ARM64_CARRY, zero = flags & ARM64_ZERO;
        bool negative = flags & ARM64_NEGATIVE, overflow = flags & ARM64_OVERFLOW;
        bool at_least = negative == overflow;
        bool holds[] = {zero,           carry,    negative,          overflow,
                        carry && !zero, at_least, at_least && !zero, true};
        mask |= (uint64_t)(code == 15 || holds[code / 2] != code % 2) << flags;
    }
    return mask;
}

static void set_target(struct instruction *instruction, enum instruction_kind kind, int64_t words)
{
    instruction->kind = kind;
    instruction->target = instruction->address + words * INSTRUCTION_SIZE;
}

static bool describe_branch(uint32_t word, struct instruction *instruction)
{
    struct branch_condition on_register = {.test = bits(word, 24, 1) ? BRANCH_UNLESS_ZERO
                                                                     : BRANCH_IF_ZERO,
                                           .tested = register_at(word, 0)};
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        set_target(instruction, word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                   signed_bits(word, 0, 26));
    } else if ((word & 0xff000000) == 0x54000000) { /* b.cond, bc.cond */
        set_target(instruction, INSTRUCTION_JUMP, signed_bits(word, 5, 19));
        instruction->condition =
            (struct branch_condition){flags_that_branch(bits(word, 0, 4)), BRANCH_ON_FLAGS, 0};
        if (bits(word, 4, 1))
            instruction->obstacle = "the kernel does not know this branch";
    } else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
        set_target(instruction, INSTRUCTION_JUMP, signed_bits(word, 5, 19));
        on_register.mask = word >> 31 ? UINT64_MAX : UINT32_MAX;
        instruction->condition = on_register;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        set_target(instruction, INSTRUCTION_JUMP, signed_bits(word, 5, 14));
        on_register.mask = UINT64_C(1) << (word >> 31 << 5 | bits(word, 19, 5));
        instruction->condition = on_register;
    } else if ((word & 0xfe800000) == 0xd6000000) { /* br, blr, ret */
        static const enum instruction_kind kinds[] = {INSTRUCTION_INDIRECT_JUMP, INSTRUCTION_CALL,
                                                      INSTRUCTION_RETURN, INSTRUCTION_RETURN};
        instruction->kind = kinds[bits(word, 21, 2)];
        instruction->computed_target =
            (struct user_value)USER_VALUE(register_at(word, 5), 0, false);
        if (bits(word, 11, 1))
            instruction->obstacle = "the kernel refuses branches that authenticate a pointer";
    } else {
        return false;
    }
    return true;
}

static void describe_address(uint32_t word, uint64_t *pages, struct instruction *instruction)
{
    uint64_t page = pages[bits(word, 5, 5)];
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t offset = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
        if (word >> 31) {
            pages[bits(word, 0, 5)] = (instruction->address & ~UINT64_C(0xfff)) + (offset << 12);
            return;
        }
        instruction->kind = INSTRUCTION_TAKES_ADDRESS;
        instruction->target = instruction->address + offset;
    } else if ((word & 0xffc00000) == 0x91000000 && page) { /* add */
        instruction->kind = INSTRUCTION_TAKES_ADDRESS;
        instruction->target = page + bits(word, 10, 12);
    } else if ((word & 0x3b000000) == 0x18000000) { /* ldr of a literal */
        set_target(instruction, INSTRUCTION_READS_ADDRESS, signed_bits(word, 5, 19));
        instruction->obstacle = "the kernel refuses loads of literals";
        instruction->keeps_arguments = bits(word, 26, 1) || bits(word, 0, 5) >= ARGUMENT_REGISTERS;
    }
}

static void describe_system(uint32_t word, struct instruction *instruction)
{
    bool raises_exception = (word & 0xff000000) == 0xd4000000;
    bool writes_system_register =
        (word & 0xfff00000) == 0xd5100000 || (word & 0xfff8f01f) == 0xd500401f;
    if (raises_exception || writes_system_register)
        instruction->obstacle = "the kernel refuses system instructions";
}

/* A trap between an exclusive load and its store makes the store fail, every time. */
static void follow_exclusive(uint32_t word, unsigned *left, struct instruction *instruction)
{
    bool is_of_class = (word & 0x3f800000) == 0x08000000;
    bool is_exclusive = is_of_class && (word >> 31 || !bits(word, 21, 1)); /* not casp */
    if (is_of_class || *left)
        instruction->obstacle = "it is part of an atomic sequence";
    if (is_exclusive)
        *left = bits(word, 22, 1) ? LONGEST_EXCLUSIVE : 0;
    else if (*left)
        *left = instruction->kind == INSTRUCTION_RETURN ? 0 : *left - 1;
}

bool instruction_next_arm64(struct instruction_stream *stream, struct instruction *instruction)
{
    uint32_t word;
    if (stream->size < sizeof word || stream->address % sizeof word)
        return false;
    memcpy(&word, stream->bytes, sizeof word);
    *instruction = (struct instruction){.address = stream->address, .size = sizeof word};
    if (!describe_branch(word, instruction)) {
        describe_address(word, stream->pages, instruction);
        describe_system(word, instruction);
    }
    follow_exclusive(word, &stream->exclusive_left, instruction);
    instruction_stream_skip(stream, sizeof word);
    return true;
}
