/* The format strings of printf, printa and system. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { FORMAT_ABSENT = -1, FORMAT_FROM_ARGUMENT = -2, FORMAT_WIDTH_LIMIT = 65536 };

/* Literal text, and the conversion that follows it. */
struct conversion {
    const char *prefix;
    size_t prefix_length;
    char letter; /* 0 at the end of the format */
    char flags[8];
    int width, precision;
    unsigned size; /* in bytes if h or hh narrows it, else 0 */
    bool takes_aggregation;
};

struct format {
    struct conversion *conversions;
    unsigned count;
};

const struct format *format_parse(struct arena *arena, const char *text, GError **error);
