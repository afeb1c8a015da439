/* basename(), dirname() and cleanpath(). */
#include "bpf/runtime.h"

static long step_back(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    if ((byte_at(loop->first + loop->position - 1) == '/') != (loop->result != 0))
        return true;
    loop->position--;
    return false;
}

/* The length that is left when trailing slashes, or else trailing other characters, are cut. */
ROUTINE uint64_t path_trim(uint64_t self, uint64_t path, uint64_t length, uint64_t cuts_slashes)
{
    struct loop *loop = loop_of(self);
    loop->first = path;
    loop->position = length;
    loop->result = cuts_slashes;
    REPEAT(length, step_back, self);
    return loop->position;
}

/* The part from `start` to `end`; if that is empty, the root or the current directory. */
INLINE uint64_t path_part(uint64_t out, uint64_t path, uint64_t start, uint64_t end)
{
    if (end > start)
        string_copy(out, path + start, end - start);
    else
        *(uint16_t *)at(out) = byte_at(path) == '/' ? '/' : '.';
    return out;
}

ROUTINE uint64_t subroutine_basename(uint64_t self, uint64_t out, uint64_t path)
{
    uint64_t end = path_trim(self, path, subroutine_strlen(self, path), true);
    return path_part(out, path, path_trim(self, path, end, false), end);
}

ROUTINE uint64_t subroutine_dirname(uint64_t self, uint64_t out, uint64_t path)
{
    uint64_t end = path_trim(self, path, subroutine_strlen(self, path), true);
    end = path_trim(self, path, path_trim(self, path, end, false), true);
    return path_part(out, path, 0, end);
}

/*
 * Goes backwards, so that each ".." is met before the name that it cancels. `matched` is the length
 * of the name being passed, `result` the number of ".." still to be used up, and `position` where
 * the cleaned path starts so far.
 */
static long clean_byte(uint32_t index, const uint64_t *self)
{
    struct loop *loop = loop_of(*self);
    uint64_t name = loop->first + loop->length - index;
    if (index < loop->length && byte_at(name - 1) != '/') {
        loop->matched++;
        return false;
    }
    uint64_t length = loop->matched;
    loop->matched = 0;
    bool is_dots = byte_at(name) == '.' && byte_at(name + length - 1) == '.';
    if (length == 0 || (is_dots && length <= 2)) {
        loop->result += length == 2;
    } else if (loop->result) {
        loop->result--;
    } else {
        loop->position -= length + 1;
        set_byte(loop->position, '/');
        memory_copy(loop->position + 1, name, length);
    }
    return false;
}

static long add_parent(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    loop->position -= 3;
    set_byte(loop->position, '/');
    *(uint16_t *)at(loop->position + 1) = '.' | '.' << 8;
    return false;
}

ROUTINE uint64_t subroutine_cleanpath(uint64_t self, uint64_t out, uint64_t path)
{
    struct loop *loop = loop_of(self);
    uint64_t length = subroutine_strlen(self, path);
    uint64_t end = slot_at(self)->spare_string + length + 1;
    bool is_relative = byte_at(path) != '/';
    *loop = (struct loop){.first = path, .length = length, .position = end};
    set_byte(end, 0);
    REPEAT(length + 1, clean_byte, self);
    REPEAT(is_relative ? loop->result : 0, add_parent, self);
    if (loop->position < end)
        string_copy(out, loop->position + is_relative, CONSTANT(STRING_LIMIT));
    else
        *(uint16_t *)at(out) = length == 0 ? 0 : is_relative ? '.' : '/';
    return out;
}
