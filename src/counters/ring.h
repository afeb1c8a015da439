/* The buffer into which the kernel writes an event's records. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

struct ring;

/* `pages` is a power of two. NULL and errno on failure. */
struct ring *ring_map(int fd, size_t pages);
void ring_free(struct ring *ring);

/* The oldest unread record, whole and valid until the next call; NULL if there is none. */
const struct perf_event_header *ring_next(struct ring *ring);
