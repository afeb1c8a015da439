/* Handing a record in the state to cpctrace. */
#pragma once

#include "bpf/runtime.h"

enum { WAKE_NEVER = 1, WAKE_NOW = 2, SUBMIT_TRIES = 4 };

/* A wake-up costs more than a record, so the consumer gets one only as the buffer starts to fill.
 */
INLINE bool records_submit(uint64_t record, uint64_t size, bool is_urgent)
{
    void *records = LINKED(void *, RECORDS);
    uint64_t mark = CONSTANT(RECORDS_WAKE_MARK);
    uint64_t waiting = bpf_ringbuf_query(records, 0);
    /* Whenever the backlog passes a multiple of the mark, which is a power of two. */
    bool wakes = is_urgent || (waiting ^ (waiting + size + 8)) >= mark;
    /* In an NMI the buffer's lock is only tried, and another CPU may hold it for a moment. */
    for (int try = 0; try < SUBMIT_TRIES; try++)
        if (!bpf_ringbuf_output(records, at(record), bounded(size), wakes ? WAKE_NOW : WAKE_NEVER))
            return true;
    return false;
}
