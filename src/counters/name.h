/* Event names compare without regard to case, and with `-` the same as `_`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In lower case, with `_` for `-`. Free with g_free. */
static inline char *name_fold(const char *name)
{
    return g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
}

static inline bool name_equal(const char *a, const char *b)
{
    g_autofree char *folded_a = name_fold(a);
    g_autofree char *folded_b = name_fold(b);
    return g_str_equal(folded_a, folded_b);
}
