/* Sizes and shares in words. */
#pragma once

#include "numa/topology.h"

#define OUTDATED_PAGES "pages may have come or moved since they were read"

/* Such as 512K or 1.5G, in powers of two. Free with g_free. */
char *size_text(uint64_t bytes);

/* Appends "70% is on node 0 and 30% on node 1", without the shares below `least`. */
void append_shares(GString *out, const struct topology *topology, const double *shares,
                   double least);
