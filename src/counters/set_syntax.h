/* The event specifications of Solaris's cpustat and cputrack. */
#pragma once

#include "counters/event.h"

struct pic {
    int number;
    char *event;
    GString *mask; /* as event_resolve() takes it, or empty */
    bool counts_kernel, omits_user;
};

/*
 * An array of struct pic, in order of number. The first is numbered -1 and has no event: it holds
 * what was said of all counters. Unref the array.
 */
GPtrArray *set_syntax_parse(const char *specification, GError **error);

static inline enum event_mode pic_mode(const struct pic *pic)
{
    return (pic->omits_user ? 0 : EVENT_MODE_USER) | (pic->counts_kernel ? EVENT_MODE_KERNEL : 0);
}
