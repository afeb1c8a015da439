/* For every byte of a binary's code, the rule that finds its caller. */
#pragma once

#include "bpf/unwind_walk.h"
#include "symbols/binary.h"

/* Holds from an offset in the file up to the next row. The first starts at 0. */
struct unwind_row {
    uint32_t start;
    uint32_t rule;
};

struct unwind_table {
    struct unwind_row *rows;
    size_t row_count;
    struct unwind_rule *rules;
    size_t rule_count;
};

/* For code that nothing describes. */
extern const struct unwind_rule unwind_by_frame_pointer;

/* From any thread. */
struct unwind_table *unwind_table_build(const struct binary *binary, GError **error);
void unwind_table_free(struct unwind_table *table);

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset);

/* Gives equal rules one number, counting from 0. */
struct rule_pool {
    GArray *rules;
    GHashTable *numbers;
};

void rule_pool_init(struct rule_pool *pool);
void rule_pool_clear(struct rule_pool *pool);
uint32_t rule_pool_add(struct rule_pool *pool, const struct unwind_rule *rule);
