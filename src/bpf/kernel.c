/* Subroutines that know how the kernel encodes something. */
#include "bpf/runtime.h"

enum { MINOR_BITS = 20, MUTEX_FLAGS = 7 };

ROUTINE uint64_t subroutine_getmajor(uint64_t self, uint64_t device)
{
    (void)self;
    return (uint32_t)device >> MINOR_BITS;
}

ROUTINE uint64_t subroutine_getminor(uint64_t self, uint64_t device)
{
    (void)self;
    return device & ((1U << MINOR_BITS) - 1);
}

ROUTINE uint64_t subroutine_mutex_owner(uint64_t self, uint64_t mutex)
{
    uint64_t owner;
    if (bpf_probe_read_kernel(&owner, sizeof owner, (void *)mutex))
        return fault(self, FAULT_BAD_ADDRESS, mutex);
    return owner & ~(uint64_t)MUTEX_FLAGS;
}

ROUTINE uint64_t subroutine_mutex_owned(uint64_t self, uint64_t mutex)
{
    return subroutine_mutex_owner(self, mutex) != 0;
}

/* Every Linux mutex spins while its owner runs, and sleeps otherwise. */
ROUTINE uint64_t subroutine_mutex_type_adaptive(uint64_t self, uint64_t mutex)
{
    subroutine_mutex_owner(self, mutex);
    return true;
}
