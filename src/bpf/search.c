/* Finding things in strings. */
#include "bpf/runtime.h"

enum { MOST_ROUNDS = 1 << 23 };

/* One comparison a round. `position` moves by `result` until it matches or leaves the text. */
static long match_byte(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    uint8_t wanted = byte_at(loop->second + loop->matched);
    if (loop->position > loop->length || !wanted)
        return true;
    if (byte_at(loop->first + loop->position + loop->matched) == wanted) {
        loop->matched++;
    } else {
        loop->matched = 0;
        loop->position += loop->result;
    }
    return false;
}

ROUTINE int64_t string_find(uint64_t self, uint64_t text, uint64_t wanted, int64_t start,
                            int64_t direction)
{
    struct loop *loop = loop_of(self);
    int64_t length = (int64_t)subroutine_strlen(self, text);
    if (start > length && (direction < 0 || !byte_at(wanted)))
        start = length;
    if (start < 0 && (direction > 0 || !byte_at(wanted)))
        start = 0;
    *loop = (struct loop){text, wanted, length, start, 0, direction};
    if (REPEAT(MOST_ROUNDS, match_byte, self) == MOST_ROUNDS)
        fault(self, FAULT_BAD_SIZE, length);
    return loop->position > loop->length ? -1 : (int64_t)loop->position;
}

ROUTINE int64_t subroutine_index(uint64_t self, uint64_t text, uint64_t wanted, int64_t start)
{
    return string_find(self, text, wanted, start, 1);
}

ROUTINE int64_t subroutine_rindex(uint64_t self, uint64_t text, uint64_t wanted, int64_t start)
{
    return string_find(self, text, wanted, start, -1);
}

INLINE uint64_t rest_from(uint64_t out, uint64_t text, int64_t position)
{
    if (position < 0)
        return 0;
    string_copy(out, text + position, CONSTANT(STRING_LIMIT));
    return out;
}

ROUTINE uint64_t subroutine_strstr(uint64_t self, uint64_t out, uint64_t text, uint64_t wanted)
{
    return rest_from(out, text, string_find(self, text, wanted, 0, 1));
}

INLINE uint64_t find_character(uint64_t self, uint64_t out, uint64_t text, uint8_t character,
                               int64_t direction)
{
    *(uint16_t *)at(out) = character;
    int64_t start = direction < 0 || !character ? INT32_MAX : 0;
    return rest_from(out, text, string_find(self, text, out, start, direction));
}

ROUTINE uint64_t subroutine_strchr(uint64_t self, uint64_t out, uint64_t text, uint64_t character)
{
    return find_character(self, out, text, character, 1);
}

ROUTINE uint64_t subroutine_strrchr(uint64_t self, uint64_t out, uint64_t text, uint64_t character)
{
    return find_character(self, out, text, character, -1);
}

/* `position` passes characters that are among the delimiters, or with `result` those that are not.
 */
static long span_byte(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    uint8_t character = byte_at(loop->position);
    uint8_t delimiter = byte_at(loop->second + loop->matched++);
    if (!character)
        return true;
    if (delimiter && delimiter != character)
        return false;
    if ((delimiter != 0) == (loop->result != 0))
        return true;
    loop->position++;
    loop->matched = 0;
    return false;
}

INLINE uint64_t span(uint64_t self, uint64_t position, uint64_t delimiters, bool of_others)
{
    struct loop *loop = loop_of(self);
    *loop = (struct loop){.second = delimiters, .position = position, .result = of_others};
    if (REPEAT(MOST_ROUNDS, span_byte, self) == MOST_ROUNDS)
        fault(self, FAULT_BAD_SIZE, 0);
    return loop->position;
}

ROUTINE uint64_t subroutine_strtok(uint64_t self, uint64_t out, uint64_t text, uint64_t delimiters)
{
    struct slot *slot = slot_at(self);
    if (text) {
        slot->next_token = slot->token_string;
        string_copy(slot->token_string, text, CONSTANT(STRING_LIMIT));
    }
    if (!slot->next_token)
        return fault(self, FAULT_BAD_ADDRESS, 0);
    uint64_t start = span(self, slot->next_token, delimiters, false);
    uint64_t end = span(self, start, delimiters, true);
    slot->next_token = end;
    string_copy(out, start, end - start);
    return end > start ? out : 0;
}
