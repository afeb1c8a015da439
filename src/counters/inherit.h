/*
 * Events that follow some threads, and all that those start, on one CPU. They need no privilege
 * over one's own processes. Their records go to the ring of an outlet, an event of cpctrace's own,
 * which unlike theirs can still be polled after any of the threads has ended.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

/* Returns a descriptor to map, or -1 and errno. */
int inherit_open_outlet(int cpu, uint32_t wake_up_bytes);

/*
 * An array of descriptors, which closes them: one for each of `threads` (of pid_t) that still
 * exists. Times in the records are CLOCK_MONOTONIC's.
 */
GArray *inherit_open(struct perf_event_attr attr, const GArray *threads, int cpu, int outlet_fd,
                     GError **error);
