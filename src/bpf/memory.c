/* Loads and stores through D pointers, which are kernel addresses, and scratch memory. */
#include "bpf/runtime.h"

/* The verifier knows a pointer that has passed through memory only as a number. */
INLINE uint64_t state_address(uint64_t self)
{
    volatile uint64_t *word = &slot_at(self)->word;
    uint64_t saved = *word;
    *word = LINKED(uint64_t, STATE);
    uint64_t address = *word;
    *word = saved;
    return address;
}

INLINE bool lies_within(uint64_t offset, uint64_t size, uint64_t start, uint64_t length)
{
    return size <= length && offset - start <= length - size;
}

INLINE bool is_allocated(const struct slot *slot, uint64_t offset, uint64_t size)
{
    return lies_within(offset, size, slot->scratch, slot->scratch_used);
}

ROUTINE uint64_t memory_copy(uint64_t to, uint64_t from, uint64_t size)
{
    return bpf_probe_read_kernel(at(to), bounded(size), at(from));
}

/* The helper clears what it cannot read. */
ROUTINE uint64_t memory_zero(uint64_t to, uint64_t size)
{
    return bpf_probe_read_kernel(at(to), bounded(size), NULL);
}

ROUTINE uint64_t memory_may_read(uint64_t self, uint64_t address, uint64_t size)
{
    struct slot *slot = slot_at(self);
    uint64_t offset = address - state_address(self);
    uint64_t guarded = CONSTANT(SCRATCH_SIZE) + 2 * (uint64_t)SCRATCH_GUARD;
    if (offset - (slot->scratch - SCRATCH_GUARD) < guarded && !is_allocated(slot, offset, size))
        return fault(self, FAULT_BAD_ADDRESS, address);
    return true;
}

ROUTINE uint64_t memory_load(uint64_t self, uint64_t to, uint64_t address, uint64_t size)
{
    if (CONSTANT(SCRATCH_SIZE) && !memory_may_read(self, address, size))
        return 0;
    if (bpf_probe_read_kernel(at(to), bounded(size), (void *)address))
        return fault(self, FAULT_BAD_ADDRESS, address);
    return 0;
}

/* The offset for a store through a pointer, which may reach only the script's own data; or 0. */
ROUTINE uint64_t memory_writable(uint64_t self, uint64_t address, uint64_t size)
{
    uint64_t offset = address - state_address(self);
    if (is_allocated(slot_at(self), offset, size) ||
        lies_within(offset, size, CONSTANT(GLOBALS), CONSTANT(GLOBALS_SIZE)) ||
        lies_within(offset, size, self + sizeof(struct slot), CONSTANT(LOCALS_SIZE)) ||
        lies_within(offset, size, CONSTANT(THREAD_BLOCKS), CONSTANT(THREAD_BLOCKS_SIZE)))
        return offset;
    return fault(self, FAULT_BAD_ADDRESS, address);
}

ROUTINE uint64_t memory_address(uint64_t self, uint64_t offset)
{
    return offset ? state_address(self) + offset : 0;
}

ROUTINE uint64_t subroutine_alloca(uint64_t self, uint64_t size)
{
    struct slot *slot = slot_at(self);
    uint64_t offset = slot->scratch + slot->scratch_used;
    if (size > CONSTANT(SCRATCH_SIZE) - slot->scratch_used)
        return fault(self, FAULT_NO_SCRATCH, size);
    size = (size + 7) & ~UINT64_C(7);
    slot->scratch_used += size;
    memory_zero(offset, size);
    return state_address(self) + offset;
}

/* The offset of scratch memory that is about to be filled, or 0. */
ROUTINE uint64_t scratch_to_fill(uint64_t self, uint64_t address, uint64_t size)
{
    uint64_t offset = address - state_address(self);
    if (size > CONSTANT(SCRATCH_SIZE))
        return fault(self, FAULT_BAD_SIZE, size);
    return is_allocated(slot_at(self), offset, size) ? offset
                                                     : fault(self, FAULT_BAD_ADDRESS, address);
}

ROUTINE uint64_t subroutine_bcopy(uint64_t self, uint64_t from, uint64_t to, uint64_t size)
{
    uint64_t offset = scratch_to_fill(self, to, size);
    return offset ? memory_load(self, offset, from, size) : 0;
}

ROUTINE uint64_t subroutine_copyinto(uint64_t self, uint64_t from, uint64_t size, uint64_t to)
{
    uint64_t offset = scratch_to_fill(self, to, size);
    if (offset && bpf_probe_read_user(at(offset), bounded(size), (void *)from))
        return fault(self, FAULT_BAD_ADDRESS, from);
    return 0;
}

ROUTINE uint64_t subroutine_copyin(uint64_t self, uint64_t from, uint64_t size)
{
    uint64_t to = subroutine_alloca(self, size);
    if (to)
        subroutine_copyinto(self, from, size, to);
    return to;
}
