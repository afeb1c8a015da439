#pragma once

#include <glib.h>
#include <stdint.h>

static inline uint64_t next_power_of_two(uint64_t value)
{
    return value <= 1 ? 1 : UINT64_C(1) << g_bit_storage(value - 1);
}
