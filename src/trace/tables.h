/*
 * All of a script's aggregations. Data moves here from the kernel only in tables_gather(), and then
 * exactly once, so printa() followed by trunc() neither loses nor repeats anything.
 */
#pragma once

#include "trace/buffers.h"
#include "trace/table.h"

struct tables {
    const struct buffers *buffers;
    struct table *each; /* by aggregation */
    unsigned count;
    struct decoder decoder;
};

void tables_init(struct tables *tables, const struct buffers *buffers, struct namer *namer);
void tables_clear(struct tables *tables);

/* Takes over all that was aggregated before the call. */
void tables_gather(struct tables *tables);

/* Whether the kernel's half is filling up. */
bool tables_need_gathering(const struct tables *tables);
