#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Orders elements that start with their key, a uint64_t. */
static inline int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/*
 * How many elements of a sorted array have a key of at most `key`. Each element starts with its
 * key, a uint64_t.
 */
static inline size_t count_up_to(const void *array, size_t count, size_t element_size, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        uint64_t middle;
        memcpy(&middle, (const char *)array + (low + half) * element_size, sizeof middle);
        low += middle <= key ? count - half : 0;
        count = half;
    }
    return low;
}
