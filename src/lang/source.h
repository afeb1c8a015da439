/* The text of a script, and places in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum { SOURCE_SIZE_LIMIT = 16 << 20 };

struct source {
    const char *name;
    const char *text;
    uint32_t length;
    bool is_library;   /* part of cpctrace: messages point at the use instead */
    bool is_generated; /* by cpctrace: nobody can see the places that messages would give */
};

struct location {
    const struct source *source;
    uint32_t offset;
    uint32_t length;
};

/* Copies the text, without its byte-order mark or #! line, and with plain line ends. */
struct source *source_new(struct arena *arena, const char *name, const char *text, size_t length,
                          GError **error);
struct source *source_read(struct arena *arena, const char *path, GError **error);

/* "NAME:LINE:COLUMN", following the preprocessor's line markers. Free with g_free. */
char *location_describe(struct location at);

/* Appends the line, and under it a caret at the location. */
void location_quote(struct location at, GString *out);
