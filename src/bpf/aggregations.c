/* Finding an aggregation's entry, and updating its value. bpf/state.h describes the memory. */
#include "bpf/buckets.h"
#include "bpf/runtime.h"

enum { LONGEST_CHAIN = 6, BLOCKS_PER_STEP = 4, BLOCK_WORDS = KEY_BLOCK / 8, WAKE_CONSUMER = 2 };

INLINE void *aggregated_at(uint64_t offset)
{
    return LINKED(char *, AGGREGATIONS) + masked(offset, CONSTANT(AGGREGATIONS_MASK));
}

INLINE uint64_t hash_block(uint64_t hash, const uint64_t *words)
{
    for (int i = 0; i < BLOCK_WORDS; i++) {
        hash = (hash ^ words[i]) * HASH_MULTIPLIER;
        hash ^= hash >> 32;
    }
    return hash;
}

INLINE uint64_t block_difference(const uint64_t *these, const uint64_t *those)
{
    uint64_t difference = 0;
    for (int i = 0; i < BLOCK_WORDS; i++)
        difference |= these[i] ^ those[i];
    return difference;
}

INLINE uint32_t *bucket_of(uint64_t half, uint64_t hash)
{
    uint64_t size = CONSTANT(AGGREGATION_HALF);
    return aggregated_at(half * size + (hash & size / BYTES_PER_BUCKET - 1) * sizeof(uint32_t));
}

/* This slot's entry with the hash, or 0. Its key is still to be compared. */
INLINE uint64_t find_entry(uint64_t self, uint64_t half, uint64_t hash)
{
    uint64_t offset = *bucket_of(half, hash);
    for (int i = 0; offset && i < LONGEST_CHAIN; i++) {
        const struct aggregation_entry *entry = aggregated_at(offset);
        if (entry->hash == hash && entry->owner == self)
            return offset;
        offset = entry->next;
    }
    return 0;
}

/* Returns the offset of the new entry's value; if there is no room, of one that nobody reads. */
ROUTINE uint64_t aggregation_add_entry(uint64_t self, uint64_t half, uint64_t hash, uint64_t key,
                                       uint64_t value_size)
{
    uint64_t half_size = CONSTANT(AGGREGATION_HALF);
    uint64_t key_size = ((uint32_t *)at(key))[1];
    uint64_t size = (KEY_OFFSET + key_size + value_size + CACHE_LINE - 1) & -(uint64_t)CACHE_LINE;
    uint64_t used = __sync_fetch_and_add(&control()->aggregation_used[masked(half, 1)].bytes, size);
    uint64_t start = aggregation_first_entry(half_size) + used;
    if (start + size > half_size) {
        count_drop(DROP_AGGREGATION);
        return aggregation_first_entry(half_size) - CACHE_LINE;
    }
    if ((used ^ (used + size)) >= half_size / 8)
        bpf_ringbuf_output(LINKED(void *, RECORDS), control()->zero, 0, WAKE_CONSUMER);

    uint64_t offset = half * half_size + start;
    struct aggregation_entry *entry = aggregated_at(offset);
    uint32_t *bucket = bucket_of(half, hash);
    entry->hash = hash;
    entry->owner = self;
    entry->time = bpf_ktime_get_ns();
    bpf_probe_read_kernel(&entry->action, bounded(key_size), at(key));
    /* Losing a race for the bucket hides an entry, which only means that its key is added again. */
    entry->next = *bucket;
    *bucket = offset;
    return offset + KEY_OFFSET + key_size;
}

/* The offset of the value for a key of one block. */
ROUTINE uint64_t aggregation_find_short(uint64_t self, uint64_t key, uint64_t value_size)
{
    const uint64_t *words = at(key);
    uint64_t half = control()->aggregation_round & 1;
    uint64_t hash = hash_block(self, words);
    uint64_t offset = find_entry(self, half, hash);
    if (offset && !block_difference(words, aggregated_at(offset + KEY_OFFSET)))
        return offset + KEY_OFFSET + KEY_BLOCK;
    return aggregation_add_entry(self, half, hash, key, value_size);
}

/*
 * A call costs as much as several blocks, so each step takes a few, and the first step is inline.
 * They return whether the key is at its end.
 */
static __attribute__((always_inline)) long hash_next(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    const uint64_t *words = at(loop->first + loop->position);
#pragma nounroll
    for (int i = 0; i < BLOCKS_PER_STEP; i++, words += BLOCK_WORDS) {
        loop->result = hash_block(loop->result, words);
        if ((loop->position += KEY_BLOCK) >= loop->length)
            return true;
    }
    return false;
}

static __attribute__((always_inline)) long compare_next(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    const uint64_t *these = at(loop->first + loop->position);
    const uint64_t *those = aggregated_at(loop->second + loop->position);
#pragma nounroll
    for (int i = 0; i < BLOCKS_PER_STEP; i++, these += BLOCK_WORDS, those += BLOCK_WORDS) {
        loop->result |= block_difference(these, those);
        if ((loop->position += KEY_BLOCK) >= loop->length)
            return true;
    }
    return false;
}

/* The same for any key, which this pads to whole blocks. */
ROUTINE uint64_t aggregation_find(uint64_t self, uint64_t key, uint64_t end, uint64_t value_size)
{
    struct loop *loop = loop_of(self);
    uint64_t blocks = (end - key + KEY_BLOCK - 1) / KEY_BLOCK;
    __builtin_memset((uint64_t *)aligned_at(end), 0, KEY_BLOCK);
    ((uint32_t *)at(key))[1] = blocks * KEY_BLOCK;
    loop->first = key;
    loop->length = blocks * KEY_BLOCK;
    loop->position = 0;
    loop->result = self;
    if (!hash_next(0, &self))
        REPEAT(blocks, hash_next, self);

    uint64_t hash = loop->result;
    uint64_t half = control()->aggregation_round & 1;
    uint64_t offset = find_entry(self, half, hash);
    if (offset) {
        loop->second = offset + KEY_OFFSET;
        loop->position = loop->result = 0;
        if (!compare_next(0, &self))
            REPEAT(blocks, compare_next, self);
        if (!loop->result)
            return loop->second + blocks * KEY_BLOCK;
    }
    return aggregation_add_entry(self, half, hash, key, value_size);
}

/* min() and max() both keep the greatest of an encoding that starts from zero. */
ROUTINE uint64_t aggregation_keep_greater(uint64_t value, uint64_t encoded)
{
    uint64_t *kept = aggregated_at(value);
    if (encoded > *kept)
        *kept = encoded;
    return 0;
}

/* The high word of a product. */
ROUTINE uint64_t multiply_high(uint64_t a, uint64_t b)
{
    uint64_t low = (a & UINT32_MAX) * (b & UINT32_MAX);
    uint64_t first = (a >> 32) * (b & UINT32_MAX) + (low >> 32);
    uint64_t second = (a & UINT32_MAX) * (b >> 32) + (first & UINT32_MAX);
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/* Returns what an unsigned sum carries into a third word. */
INLINE uint64_t add_wide(uint64_t *sum, uint64_t low, uint64_t high, uint64_t weight)
{
    uint64_t beyond = 0;
    if (weight != 1) {
        uint64_t carried = multiply_high(low, weight);
        beyond = multiply_high(high, weight);
        high = high * weight + carried;
        beyond += high < carried;
        low *= weight;
    }
    sum[0] += low;
    uint64_t carry = sum[0] < low;
    sum[1] += high;
    beyond += sum[1] < high;
    sum[1] += carry;
    return beyond + (sum[1] < carry);
}

ROUTINE uint64_t aggregation_moments(uint64_t value, int64_t sample, uint64_t weight)
{
    struct moments *moments = aggregated_at(value);
    uint64_t magnitude = bucket_magnitude(sample);
    moments->count += weight;
    add_wide(moments->sum, sample, sample >> 63, weight);
    moments->squares[2] += add_wide(moments->squares, magnitude * magnitude,
                                    multiply_high(magnitude, magnitude), weight);
    return 0;
}

ROUTINE int64_t aggregation_quantize(int64_t value)
{
    return bucket_power_of_two(value);
}

ROUTINE int64_t aggregation_lquantize(int64_t value, int64_t low, int64_t high, uint64_t step)
{
    return bucket_linear(value, low, high, step);
}

ROUTINE int64_t aggregation_llquantize(int64_t value, uint64_t low, uint64_t high, uint64_t factor,
                                       uint64_t steps)
{
    return bucket_log_linear(value, low, high, factor, steps);
}
