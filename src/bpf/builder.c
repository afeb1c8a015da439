/* Strings made a character at a time, and numbers to and from text. */
#include "bpf/runtime.h"

enum { MOST_DIGITS = 64, LARGEST_BASE = 36 };

ROUTINE uint64_t builder_start(uint64_t self, uint64_t out)
{
    struct builder *builder = &slot_at(self)->builder;
    builder->start = out;
    builder->length = 0;
    set_byte(out, 0);
    return out;
}

INLINE void add_character(struct builder *builder, uint8_t character)
{
    if (builder->length < CONSTANT(STRING_LIMIT))
        *(uint16_t *)at(builder->start + builder->length++) = character;
}

ROUTINE uint64_t builder_add(uint64_t self, uint64_t character)
{
    add_character(&slot_at(self)->builder, character);
    return 0;
}

static long raise_divisor(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct builder *builder = &slot_at(*self)->builder;
    if (builder->number / builder->divisor < builder->base)
        return true;
    builder->divisor *= builder->base;
    return false;
}

static long add_digit(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct builder *builder = &slot_at(*self)->builder;
    uint64_t digit = builder->number / builder->divisor % builder->base;
    add_character(builder, digit < 10 ? '0' + digit : 'a' + digit - 10);
    builder->divisor /= builder->base;
    return builder->divisor == 0;
}

ROUTINE uint64_t builder_add_number(uint64_t self, uint64_t number, uint64_t base)
{
    struct builder *builder = &slot_at(self)->builder;
    builder->number = number;
    builder->base = base;
    builder->divisor = 1;
    REPEAT(MOST_DIGITS, raise_divisor, self);
    REPEAT(MOST_DIGITS, add_digit, self);
    return 0;
}

ROUTINE uint64_t subroutine_lltostr(uint64_t self, uint64_t out, int64_t number, uint64_t base)
{
    if (base < 2 || base > LARGEST_BASE)
        return fault(self, FAULT_ILLEGAL, base);
    builder_start(self, out);
    bool is_negative = base == 10 && number < 0;
    if (is_negative || (number && (base == 8 || base == 16)))
        builder_add(self, is_negative ? '-' : '0');
    if (number && base == 16)
        builder_add(self, 'x');
    builder_add_number(self, is_negative ? -(uint64_t)number : (uint64_t)number, base);
    return out;
}

static long skip_space(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    uint8_t character = byte_at(loop->position);
    if (character != ' ' && character != '\t')
        return true;
    loop->position++;
    return false;
}

static long read_digit(uint32_t index, const uint64_t *self)
{
    struct loop *loop = loop_of(*self);
    uint8_t character = byte_at(loop->position + index);
    uint8_t letter = (character | ('a' - 'A')) - 'a';
    uint64_t digit = character <= '9' ? (uint8_t)(character - '0') : letter + UINT64_C(10);
    if (digit >= loop->second)
        return true;
    loop->result = loop->result * loop->second + digit;
    return false;
}

ROUTINE uint64_t subroutine_strtoll(uint64_t self, uint64_t text, uint64_t base)
{
    if (base < 2 || base > LARGEST_BASE)
        return fault(self, FAULT_ILLEGAL, base);
    struct loop *loop = loop_of(self);
    *loop = (struct loop){.second = base, .position = text};
    REPEAT(CONSTANT(STRING_LIMIT), skip_space, self);
    uint8_t sign = byte_at(loop->position);
    loop->position += sign == '-' || sign == '+';
    if (base == 16 && byte_at(loop->position) == '0' && (byte_at(loop->position + 1) | 0x20) == 'x')
        loop->position += 2;
    REPEAT(CONSTANT(STRING_LIMIT), read_digit, self);
    return sign == '-' ? -loop->result : loop->result;
}
