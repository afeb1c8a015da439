/* Unwind tables as the kernel side searches them, in BPF maps. */
#pragma once

#include "bpf/unwind_maps.h"
#include "loader/loader.h"
#include "symbols/unwind_table.h"

enum { KERNEL_TABLES_MOST_FILES = 8192 };

struct kernel_tables {
    struct unwind_shared *shared;
    int files_fd, nodes_fd;
    struct rule_pool pool;
    uint32_t count;
    bool has_overflowed;
};

/* Clear it even after a failure. */
bool kernel_tables_init(struct kernel_tables *tables, struct loader *loader, GError **error);
void kernel_tables_clear(struct kernel_tables *tables);

/* Whether a walk would ask for this file's table. */
bool kernel_tables_lack(const struct kernel_tables *tables, const struct unwind_file_key *key);

/* Without a table, stacks are cut at the file for a moment, and then it is asked for again. */
void kernel_tables_add(struct kernel_tables *tables, const struct unwind_file_key *key,
                       const struct unwind_table *table);
