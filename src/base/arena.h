/* Memory that is allocated piece by piece and freed all at once. */
#pragma once

#include <glib.h>

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Containers that the arena frees with itself. */
GPtrArray *arena_list(struct arena *arena);
GHashTable *arena_table(struct arena *arena, GHashFunc hash, GEqualFunc equal);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* Runs the statement that follows with `item` set to each element of a GPtrArray. */
#define FOR_EACH(type, item, array)                                                       \
    for (guint item##_index = 0, item##_go = 1; item##_go && item##_index < (array)->len; \
         item##_index++)                                                                  \
        for (type *item = (item##_go = 0, (array)->pdata[item##_index]); !item##_go; item##_go = 1)
