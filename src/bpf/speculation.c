/*
 * Speculations. Their records go to the consumer like any others, marked with a token, and it
 * holds them until the token is committed or discarded. Each id has a word that counts its uses,
 * and is odd while it is taken; a token is that word and the id.
 */
#include "bpf/runtime.h"

INLINE uint64_t *uses_of(uint64_t id)
{
    return aligned_at(CONSTANT(SPECULATIONS) + id * sizeof(uint64_t));
}

static long try_id(uint32_t index, const uint64_t *self)
{
    uint64_t *uses = uses_of(index + 1);
    uint64_t seen = *uses;
    if (seen & 1 || __sync_val_compare_and_swap(uses, seen, seen + 1) != seen)
        return false;
    loop_of(*self)->result = index + 1;
    return true;
}

ROUTINE uint64_t subroutine_speculation(uint64_t self)
{
    struct loop *loop = loop_of(self);
    loop->result = 0;
    REPEAT(CONSTANT(SPECULATION_COUNT), try_id, self);
    if (!loop->result)
        count_drop(DROP_SPECULATION);
    return loop->result;
}

/* 0 unless the id is taken. */
ROUTINE uint64_t speculation_token(uint64_t id)
{
    uint64_t uses = id <= CONSTANT(SPECULATION_COUNT) ? *uses_of(id) : 0;
    return uses & 1 ? uses << SPECULATION_ID_BITS | id : 0;
}

ROUTINE uint64_t speculation_end(uint64_t self, uint64_t id)
{
    if (id > CONSTANT(SPECULATION_COUNT))
        return fault(self, FAULT_ILLEGAL, id);
    uint64_t token = speculation_token(id);
    uint64_t uses = token >> SPECULATION_ID_BITS;
    return token && __sync_val_compare_and_swap(uses_of(id), uses, uses + 1) == uses ? token : 0;
}
