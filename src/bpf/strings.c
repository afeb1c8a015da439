/* Copying, cutting and comparing strings. A `limit` counts characters, without the zero byte. */
#include "bpf/runtime.h"

/* Returns the length. */
ROUTINE uint64_t string_copy(uint64_t to, uint64_t from, uint64_t limit)
{
    long size = bpf_probe_read_kernel_str(at(to), bounded(limit + 1), at(from));
    return size > 0 ? size - 1 : 0;
}

/* As a field: padded with zeros to a whole word. Returns the offset after it. */
ROUTINE uint64_t string_append(uint64_t to, uint64_t from)
{
    uint64_t length = string_copy(to, from, CONSTANT(STRING_LIMIT));
    *(uint64_t *)at(to + length) = 0;
    return to + (length + 8 & ~UINT64_C(7));
}

ROUTINE uint64_t string_load(uint64_t self, uint64_t out, uint64_t address, uint64_t limit)
{
    if (CONSTANT(SCRATCH_SIZE) && !memory_may_read(self, address, 1))
        return 0;
    if (bpf_probe_read_kernel_str(at(out), bounded(limit + 1), (void *)address) < 0)
        return fault(self, FAULT_BAD_ADDRESS, address);
    return out;
}

INLINE uint64_t within_limit(uint64_t length)
{
    return length < CONSTANT(STRING_LIMIT) ? length : CONSTANT(STRING_LIMIT);
}

ROUTINE uint64_t subroutine_copyinstr(uint64_t self, uint64_t out, uint64_t address, uint64_t limit)
{
    if (bpf_probe_read_user_str(at(out), bounded(within_limit(limit) + 1), (void *)address) < 0)
        return fault(self, FAULT_BAD_ADDRESS, address);
    return out;
}

static long join_argument(uint32_t index, const uint64_t *self)
{
    uint64_t offset = loop_of(*self)->first + index;
    if (!byte_at(offset))
        set_byte(offset, ' ');
    return false;
}

ROUTINE uint64_t subroutine___process_arguments(uint64_t self, uint64_t out, uint64_t start,
                                                uint64_t end)
{
    uint64_t length = end > start ? within_limit(end - start - 1) : 0;
    if (bpf_probe_read_user(at(out), bounded(length), (void *)start))
        return fault(self, FAULT_BAD_ADDRESS, start);
    loop_of(self)->first = out;
    REPEAT(length, join_argument, self);
    set_byte(out + length, 0);
    return out;
}

ROUTINE uint64_t subroutine_strlen(uint64_t self, uint64_t text)
{
    return string_copy(slot_at(self)->spare_string, text, CONSTANT(STRING_LIMIT));
}

ROUTINE uint64_t subroutine_strjoin(uint64_t self, uint64_t out, uint64_t first, uint64_t second)
{
    (void)self;
    uint64_t length = string_copy(out, first, CONSTANT(STRING_LIMIT));
    string_copy(out + length, second, CONSTANT(STRING_LIMIT) - length);
    return out;
}

/* A negative start counts from the end, and a negative count leaves that many off the end. */
ROUTINE uint64_t subroutine_substr(uint64_t self, uint64_t out, uint64_t text, int64_t start,
                                   int64_t count)
{
    int64_t length = (int64_t)subroutine_strlen(self, text);
    if (start < 0)
        start += length;
    int64_t end = count < 0 ? length + count : count > length - start ? length : start + count;
    if (start < 0)
        start = 0;
    string_copy(out, text + (end > start ? start : 0), end > start ? end - start : 0);
    return out;
}

static long compare_byte(uint32_t index, const uint64_t *self)
{
    struct loop *loop = loop_of(*self);
    uint8_t first = byte_at(loop->first + index);
    loop->result = (int64_t)first - byte_at(loop->second + index);
    return loop->result || !first;
}

ROUTINE int64_t string_compare(uint64_t self, uint64_t first, uint64_t second)
{
    struct loop *loop = loop_of(self);
    if (!first || !second)
        return (int64_t)(first - second);
    loop->first = first;
    loop->second = second;
    REPEAT(CONSTANT(STRING_LIMIT), compare_byte, self);
    return (int64_t)loop->result;
}

static long swap_case(uint32_t index, const uint64_t *self)
{
    struct loop *loop = loop_of(*self);
    uint8_t character = byte_at(loop->first + index);
    if (character - loop->second <= 'z' - 'a')
        set_byte(loop->first + index, character ^ ('a' - 'A'));
    return false;
}

INLINE uint64_t change_case(uint64_t self, uint64_t out, uint64_t text, char first_letter)
{
    struct loop *loop = loop_of(self);
    loop->first = out;
    loop->second = (uint8_t)first_letter;
    REPEAT(string_copy(out, text, CONSTANT(STRING_LIMIT)), swap_case, self);
    return out;
}

ROUTINE uint64_t subroutine_toupper(uint64_t self, uint64_t out, uint64_t text)
{
    return change_case(self, out, text, 'a');
}

ROUTINE uint64_t subroutine_tolower(uint64_t self, uint64_t out, uint64_t text)
{
    return change_case(self, out, text, 'A');
}
