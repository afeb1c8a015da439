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
    GArray *files; /* that the maps hold, oldest first */
    uint16_t last_id;
    bool has_overflowed;
};

/* Clear it even after a failure. */
bool kernel_tables_init(struct kernel_tables *tables, struct loader *loader, GError **error);
void kernel_tables_clear(struct kernel_tables *tables);

/* Whether a walk would ask for this file's table. */
bool kernel_tables_lack(const struct kernel_tables *tables, const struct unwind_file_key *key);

/*
 * Without a table, stacks are cut at the file for a moment, and then it is asked for again.
 * `owner` is the file's binary_identity(), or NULL.
 */
void kernel_tables_add(struct kernel_tables *tables, const struct unwind_file_key *key,
                       const struct unwind_table *table, const char *owner);

/* Takes out the owner's tables; with NULL, the files without one whose moment has passed. */
void kernel_tables_drop(struct kernel_tables *tables, const char *owner);
