/* Records that wait for the end of tracing: with -x bufpolicy=fill the first, with ring the last.
 */
#pragma once

#include "lang/options.h"

struct backlog {
    enum buffer_policy policy;
    GQueue records; /* GBytes, the oldest first */
    size_t size, limit;
    bool is_full;
};

void backlog_init(struct backlog *backlog, const struct options *options);
void backlog_clear(struct backlog *backlog);

/* False if the record is to be consumed at once. */
bool backlog_take(struct backlog *backlog, const void *record, size_t size);

/* The oldest record, or NULL. After this call, the backlog takes no more. */
GBytes *backlog_release(struct backlog *backlog);
