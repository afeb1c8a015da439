/* One aggregation's data, as merged in cpctrace: a row for each key. */
#pragma once

#include "bpf/state.h"
#include "trace/values.h"

struct bucket {
    int64_t name; /* see bpf/buckets.h */
    int64_t count;
};

struct row {
    guint hash;
    uint32_t key_size;
    bool is_set; /* false after clear() */
    union {
        int64_t number;
        GArray *buckets; /* in order of their names */
        struct wide_moments *moments;
    };
    char key[]; /* each scalar as a word; all else as a word with its length, and the bytes */
};

struct table {
    const struct aggregation *aggregation;
    GHashTable *rows;
    GString *wanted; /* a row to look up */
    int64_t divisor; /* of normalize() */
    bool is_printed;
};

void table_init(struct table *table, const struct aggregation *aggregation);
void table_clear(struct table *table);

/* Merges an entry's value. For a distribution, the datum after the keys is the bucket. */
void table_add(struct table *table, const struct datum *keys, const void *value);

/* D's clear(): the keys stay. */
void table_zero(struct table *table);

/* The row with the same key as one of another table, or NULL. */
const struct row *table_find(const struct table *table, const struct row *like);

/* The row's result before normalizing; for a distribution, what it is sorted by. NULL is 0. */
long double row_rank(const struct table *table, const struct row *row);
int64_t row_result(const struct table *table, const struct row *row);
int64_t row_count_in(const struct row *row, int64_t bucket);

/* Fills in a datum for each key. */
void row_keys(const struct table *table, const struct row *row, struct datum *keys);
