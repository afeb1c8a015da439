#include "trace/backlog.h"

enum { DEFAULT_LIMIT = 4 << 20 };

void backlog_init(struct backlog *backlog, const struct options *options)
{
    *backlog = (struct backlog){.policy = options->bufpolicy,
                                .limit = options->bufsize ? options->bufsize : DEFAULT_LIMIT};
}

void backlog_clear(struct backlog *backlog)
{
    g_queue_clear_full(&backlog->records, (GDestroyNotify)g_bytes_unref);
}

bool backlog_take(struct backlog *backlog, const void *record, size_t size)
{
    if (backlog->policy == BUFFER_SWITCH)
        return false;
    backlog->is_full |= backlog->policy == BUFFER_FILL && backlog->size + size > backlog->limit;
    if (backlog->is_full || size == 0)
        return true;
    g_queue_push_tail(&backlog->records, g_bytes_new(record, size));
    backlog->size += size;
    while (backlog->size > backlog->limit && backlog->records.length > 1) {
        g_autoptr(GBytes) oldest = g_queue_pop_head(&backlog->records);
        backlog->size -= g_bytes_get_size(oldest);
    }
    return true;
}

GBytes *backlog_release(struct backlog *backlog)
{
    backlog->policy = BUFFER_SWITCH;
    return g_queue_pop_head(&backlog->records);
}
