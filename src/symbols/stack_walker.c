#include "symbols/stack_walker.h"

struct stack_walker {
    struct spaces *spaces;
    GHashTable *tables; /* by file rather than by binary, so that none is held open for this */
};

static bool read_copy(const struct unwind_walk *walk, uint64_t address, void *value)
{
    const struct stack_copy *copy = (const struct stack_copy *)walk;
    uint64_t offset = address - copy->address;
    if (offset >= copy->size || copy->size - offset < sizeof(uint64_t))
        return false;
    if (offset / UNWIND_PIECE < UNWIND_MOST_PIECES && copy->holes >> offset / UNWIND_PIECE & 1)
        return false;
    memcpy(value, (const char *)copy->bytes + offset, sizeof(uint64_t));
    return true;
}

#define UNWIND_READ read_copy
#include "bpf/unwind_step.h"

uint64_t code_address_mask(void)
{
#ifdef __aarch64__
    /* xpaclri, a no-op without pointer authentication. Bit 55 chooses the half of the space. */
    register uint64_t pointer __asm__("x30") = (1ULL << 55) - 1;
    __asm__("hint #7" : "+r"(pointer));
    return pointer;
#else
    return UINT64_MAX;
#endif
}

void stack_copy_begin(struct stack_copy *copy, const uint64_t *registers)
{
    memcpy(copy->walk.registers, registers, UNWIND_REGISTERS * sizeof *registers);
    unwind_begin(&copy->walk, code_address_mask());
}

struct stack_walker *stack_walker_new(struct spaces *spaces)
{
    struct stack_walker *walker = g_new(struct stack_walker, 1);
    walker->spaces = spaces;
    walker->tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)unwind_table_free);
    return walker;
}

void stack_walker_free(struct stack_walker *walker)
{
    g_hash_table_unref(walker->tables);
    g_free(walker);
}

const struct unwind_table *stack_walker_table(struct stack_walker *walker,
                                              const struct binary *binary)
{
    struct unwind_table *table = g_hash_table_lookup(walker->tables, binary_identity(binary));
    if (!table && (table = unwind_table_build(binary, NULL)))
        g_hash_table_insert(walker->tables, g_strdup(binary_identity(binary)), table);
    return table;
}

void stack_walker_drop_table(struct stack_walker *walker, const struct binary *binary)
{
    g_hash_table_remove(walker->tables, binary_identity(binary));
}

static const struct unwind_rule *find_rule(struct stack_walker *walker,
                                           const struct stack_copy *copy)
{
    static const struct unwind_rule unknown = {.kind = UNWIND_UNKNOWN};
    struct binary *binary;
    uint64_t offset;
    if (!spaces_locate(walker->spaces, copy->pid, copy->time, unwind_address(&copy->walk), &binary,
                       &offset))
        return &unknown;
    if (!binary)
        return &unwind_by_frame_pointer;
    const struct unwind_table *table = stack_walker_table(walker, binary);
    binary_unref(binary);
    return table ? unwind_table_find(table, offset) : &unknown;
}

size_t stack_walker_walk(struct stack_walker *walker, struct stack_copy *copy, uint64_t *frames,
                         size_t room)
{
    size_t count = 0;
    for (; !copy->walk.is_done; count++)
        frames[count] = unwind_take_frame(&copy->walk, find_rule(walker, copy), count + 1 == room);
    return count;
}
