#include "symbols/kernel_tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#include "os/os.h"

enum { MOST_NODES = 32768, STORE_ATTEMPTS = 10, RETRY_NS = 100000000, MOST_OWNERLESS = 1024 };

struct stored_file {
    struct unwind_file_key key;
    struct unwind_file file;
    char *owner;
};

static void clear_file(void *stored)
{
    g_free(((struct stored_file *)stored)->owner);
}

static struct stored_file *file_at(const struct kernel_tables *tables, guint index)
{
    return &g_array_index(tables->files, struct stored_file, index);
}

static uint16_t share_rule(struct kernel_tables *tables, const struct unwind_rule *rule)
{
    guint known = tables->pool.rules->len;
    uint32_t number = rule_pool_add(&tables->pool, rule);
    if (number >= UNWIND_MOST_RULES) {
        tables->has_overflowed = true;
        return UNWIND_RULE_UNKNOWN;
    }
    if (number == known)
        tables->shared->rules[number] = *rule;
    return number;
}

static int create_hash(struct loader *loader, const char *name, size_t key_size, size_t value_size,
                       uint32_t entries, GError **error)
{
    struct map_shape shape = {BPF_MAP_TYPE_HASH, key_size, value_size, entries, BPF_F_NO_PREALLOC};
    return loader_map(loader, name, shape, error);
}

bool kernel_tables_init(struct kernel_tables *tables, struct loader *loader, GError **error)
{
    *tables =
        (struct kernel_tables){.files = g_array_new(false, false, sizeof(struct stored_file))};
    g_array_set_clear_func(tables->files, clear_file);
    rule_pool_init(&tables->pool);
    tables->shared = loader_memory(loader, "UNWIND_SHARED", sizeof *tables->shared, error);
    if (!tables->shared)
        return false;
    share_rule(tables, &(struct unwind_rule){.kind = UNWIND_UNKNOWN});
    share_rule(tables, &unwind_by_frame_pointer);
    tables->files_fd = create_hash(loader, "UNWIND_FILES", sizeof(struct unwind_file_key),
                                   sizeof(struct unwind_file), KERNEL_TABLES_MOST_FILES, error);
    if (tables->files_fd < 0)
        return false;
    tables->nodes_fd = create_hash(loader, "UNWIND_NODES", sizeof(struct unwind_node_key),
                                   sizeof(struct unwind_node), MOST_NODES, error);
    return tables->nodes_fd >= 0;
}

void kernel_tables_clear(struct kernel_tables *tables)
{
    rule_pool_clear(&tables->pool);
    g_array_unref(tables->files);
}

bool kernel_tables_lack(const struct kernel_tables *tables, const struct unwind_file_key *key)
{
    struct unwind_file file;
    return bpf_map_lookup_elem(tables->files_fd, key, &file) != 0 ||
           (!file.levels && file.retry_at <= os_now());
}

/* Map entries come from a small cache that the kernel refills in the background. */
static bool store(struct kernel_tables *tables, int map_fd, const void *key, const void *value)
{
    for (int attempt = 0; attempt < STORE_ATTEMPTS; attempt++) {
        if (bpf_map_update_elem(map_fd, key, value, BPF_ANY) == 0)
            return true;
        if (errno != ENOMEM && errno != EBUSY)
            break;
        sched_yield();
    }
    tables->has_overflowed = true;
    return false;
}

/* Each level holds the first row of every node of the one below. Returns their number, or 0. */
static uint32_t store_nodes(struct kernel_tables *tables, uint32_t id,
                            const struct unwind_table *table)
{
    g_autofree uint16_t *shared_numbers = g_new(uint16_t, table->rule_count);
    for (size_t i = 0; i < table->rule_count; i++)
        shared_numbers[i] = share_rule(tables, &table->rules[i]);

    size_t stride = 1;
    for (unsigned level = 0; level < UNWIND_MOST_LEVELS; level++, stride *= UNWIND_NODE_ROWS) {
        struct unwind_node_key key = {id, level, 0};
        for (size_t row = 0; row < table->row_count; key.number++) {
            struct unwind_node node;
            memset(&node, 0xff, sizeof node);
            for (int i = 0; i < UNWIND_NODE_ROWS && row < table->row_count; i++, row += stride) {
                node.starts[i] = table->rows[row].start;
                node.rules[i] = shared_numbers[table->rows[row].rule];
            }
            if (!store(tables, tables->nodes_fd, &key, &node))
                return 0;
        }
        if (key.number == 1)
            return level + 1;
    }
    return 0;
}

/* Ids go round, so one is not used again until long after the last walk that knew it. Never 0. */
static uint16_t next_id(struct kernel_tables *tables)
{
    for (bool is_taken = true; is_taken;) {
        is_taken = ++tables->last_id == 0;
        for (guint i = 0; i < tables->files->len; i++)
            is_taken |= file_at(tables, i)->file.table == tables->last_id;
    }
    return tables->last_id;
}

static void drop_file(struct kernel_tables *tables, guint index)
{
    const struct stored_file *stored = file_at(tables, index);
    bpf_map_delete_elem(tables->files_fd, &stored->key);
    tables->shared->is_full = false;
    if (stored->file.table) {
        __atomic_fetch_add(&tables->shared->tables_dropped, 1, __ATOMIC_SEQ_CST);
        for (unsigned level = 0; level < UNWIND_MOST_LEVELS; level++)
            for (struct unwind_node_key key = {stored->file.table, level, 0};
                 bpf_map_delete_elem(tables->nodes_fd, &key) == 0;)
                key.number++;
        for (size_t i = 0; i < UNWIND_REMEMBERED; i++)
            if (tables->shared->remembered[i] >> UNWIND_REMEMBERED_TABLE == stored->file.table)
                __atomic_store_n(&tables->shared->remembered[i], 0, __ATOMIC_RELAXED);
    }
    g_array_remove_index(tables->files, index);
}

void kernel_tables_drop(struct kernel_tables *tables, const char *owner)
{
    uint64_t now = os_now();
    for (guint i = tables->files->len; i-- > 0;)
        if (owner ? g_strcmp0(file_at(tables, i)->owner, owner) == 0
                  : file_at(tables, i)->file.retry_at <= now)
            drop_file(tables, i);
}

/* Nothing tells when a file of generated code has gone. One that has not is asked for again. */
static void drop_oldest_ownerless(struct kernel_tables *tables)
{
    guint kept = 0;
    for (guint i = tables->files->len; i-- > 0;)
        if (!file_at(tables, i)->owner && ++kept >= MOST_OWNERLESS)
            drop_file(tables, i);
}

void kernel_tables_add(struct kernel_tables *tables, const struct unwind_file_key *key,
                       const struct unwind_table *table, const char *owner)
{
    kernel_tables_drop(tables, NULL);
    if (!owner)
        drop_oldest_ownerless(tables);
    if (tables->files->len == KERNEL_TABLES_MOST_FILES) {
        tables->has_overflowed = true;
        tables->shared->is_full = true;
        return;
    }
    struct unwind_file file = {.retry_at = table ? UINT64_MAX : os_now() + RETRY_NS};
    if (table) {
        file.table = next_id(tables);
        file.levels = store_nodes(tables, file.table, table);
    }
    g_array_append_vals(tables->files, &(struct stored_file){*key, file, g_strdup(owner)}, 1);
    if (!store(tables, tables->files_fd, key, &file))
        tables->shared->is_full = true;
}
