#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
/* Each object is a block of its own, so that ASan sees an access beyond it. */
enum { BLOCK_SIZE = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_SIZE = 32 * 1024, ALIGNMENT = alignof(max_align_t) };
#endif

struct arena {
    char *next;
    size_t left;
    GPtrArray *blocks;
    GPtrArray *lists;
    GPtrArray *tables;
};

struct arena *arena_new(void)
{
    struct arena *arena = g_new0(struct arena, 1);
    arena->blocks = g_ptr_array_new_with_free_func(g_free);
    arena->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    arena->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    return arena;
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    g_ptr_array_unref(arena->tables);
    g_ptr_array_unref(arena->lists);
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (MAX(size, 1) + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    if (size > arena->left) {
        arena->left = MAX(size, BLOCK_SIZE);
        arena->next = g_malloc0(arena->left);
        g_ptr_array_add(arena->blocks, arena->next);
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return arena_strndup(arena, text, strlen(text));
}

GPtrArray *arena_list(struct arena *arena)
{
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_add(arena->lists, list);
    return list;
}

GHashTable *arena_table(struct arena *arena, GHashFunc hash, GEqualFunc equal)
{
    GHashTable *table = g_hash_table_new(hash, equal);
    g_ptr_array_add(arena->tables, table);
    return table;
}
