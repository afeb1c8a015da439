/*
 * The buckets of distributions, for BPF and for the host. A bucket is named by its value nearest to
 * zero, or for lquantize() its lowest, and is part of the entry's key, so empty ones take no room.
 */
#pragma once

#include <stdint.h>

static inline uint64_t bucket_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline int64_t bucket_signed_as(int64_t value, uint64_t magnitude)
{
    return (int64_t)(value < 0 ? -magnitude : magnitude);
}

static inline int64_t bucket_power_of_two(int64_t value)
{
    uint64_t bits = bucket_magnitude(value);
    bits -= bits >> 63;
    for (int shift = 1; shift < 64; shift *= 2)
        bits |= bits >> shift;
    return bucket_signed_as(value, bits - (bits >> 1));
}

/* Everything below `low` is in bucket low - 1. */
static inline int64_t bucket_linear(int64_t value, int64_t low, int64_t high, uint64_t step)
{
    if (value < low)
        return low - 1;
    return value >= high ? high : value - (int64_t)((uint64_t)(value - low) % step);
}

/* Magnitudes below `low` are in bucket 0, and those from `high` up in bucket `high`. */
static inline int64_t bucket_log_linear(int64_t value, uint64_t low, uint64_t high, uint64_t factor,
                                        uint64_t steps)
{
    uint64_t magnitude = bucket_magnitude(value);
    magnitude -= magnitude >> 63;
    if (magnitude < low || magnitude >= high)
        return bucket_signed_as(value, magnitude < low ? 0 : high);
    uint64_t start = low;
    for (int i = 0; i < 64 && magnitude / factor >= start; i++)
        start *= factor;
    uint64_t width = start * factor / steps;
    uint64_t bucket = width ? magnitude - magnitude % width : magnitude;
    return bucket_signed_as(value, bucket < start ? start : bucket);
}
