/* Network addresses as text. Each is first copied to the slot's spare string. */
#include "bpf/runtime.h"

enum {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
    LINK_ETHERNET = 1,
    LINK_INFINIBAND = 32,
    IPV6_GROUPS = 8,
};

/* The offset of the copy, or 0. */
INLINE uint64_t fetch_address(uint64_t self, uint64_t out, uint64_t address, uint64_t size)
{
    struct slot *slot = slot_at(self);
    memory_load(self, slot->spare_string, address, size);
    builder_start(self, out);
    return slot->fault ? 0 : slot->spare_string;
}

ROUTINE uint64_t add_dotted_quad(uint64_t self, uint64_t bytes)
{
    for (int i = 0; i < 4; i++) {
        if (i > 0)
            builder_add(self, '.');
        builder_add_number(self, byte_at(bytes + i), 10);
    }
    return 0;
}

ROUTINE uint64_t subroutine_inet_ntoa(uint64_t self, uint64_t out, uint64_t address)
{
    add_dotted_quad(self, fetch_address(self, out, address, 4));
    return out;
}

INLINE uint64_t group_at(uint64_t bytes, uint64_t index)
{
    return __builtin_bswap16(*(uint16_t *)at(bytes + 2 * index));
}

/* Leaves the first longest run of zero groups in `position` and `length`. */
static long find_zeros(uint32_t index, const uint64_t *self)
{
    struct loop *loop = loop_of(*self);
    loop->matched = group_at(loop->first, index) ? 0 : loop->matched + 1;
    if (loop->matched > loop->length && loop->matched > 1) {
        loop->length = loop->matched;
        loop->position = index + 1 - loop->matched;
    }
    return false;
}

INLINE void add_group(uint64_t self, const struct loop *loop, uint64_t index)
{
    bool is_skipped = index - loop->position < loop->length;
    if (is_skipped ? index == loop->position : index > 0)
        builder_add(self, ':');
    if (!is_skipped)
        builder_add_number(self, group_at(loop->first, index), 16);
    else if (index == IPV6_GROUPS - 1)
        builder_add(self, ':');
}

/* Unless `is_strict`, an address that only wraps an IPv4 one is shown as that one. */
ROUTINE uint64_t subroutine_inet_ntoa6(uint64_t self, uint64_t out, uint64_t address,
                                       uint64_t is_strict)
{
    struct loop *loop = loop_of(self);
    *loop = (struct loop){.first = fetch_address(self, out, address, 16)};
    REPEAT(IPV6_GROUPS, find_zeros, self);
    bool wraps_ipv4 =
        loop->position == 0 &&
        (loop->length == 6 || (loop->length == 5 && group_at(loop->first, 5) == 0xffff));
    loop->result = !wraps_ipv4 ? IPV6_GROUPS : is_strict ? IPV6_GROUPS - 2 : 0;
    for (uint64_t i = 0; i < IPV6_GROUPS && i < loop->result; i++)
        add_group(self, loop, i);
    if (loop->result == IPV6_GROUPS - 2)
        builder_add(self, ':');
    if (loop->result < IPV6_GROUPS)
        add_dotted_quad(self, loop->first + 12);
    return out;
}

ROUTINE uint64_t subroutine_inet_ntop(uint64_t self, uint64_t out, uint64_t family,
                                      uint64_t address)
{
    if (family == FAMILY_IPV4)
        return subroutine_inet_ntoa(self, out, address);
    if (family == FAMILY_IPV6)
        return subroutine_inet_ntoa6(self, out, address, true);
    return fault(self, FAULT_ILLEGAL, family);
}

ROUTINE uint64_t subroutine_link_ntop(uint64_t self, uint64_t out, uint64_t kind, uint64_t address)
{
    if (kind != LINK_ETHERNET && kind != LINK_INFINIBAND)
        return fault(self, FAULT_ILLEGAL, kind);
    uint64_t size = kind == LINK_ETHERNET ? 6 : 20;
    uint64_t bytes = fetch_address(self, out, address, size);
    for (uint64_t i = 0; i < size; i++) {
        if (i > 0)
            builder_add(self, ':');
        builder_add_number(self, byte_at(bytes + i) >> 4, 16);
        builder_add_number(self, byte_at(bytes + i) & 0xf, 16);
    }
    return out;
}
