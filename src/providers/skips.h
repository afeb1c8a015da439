/* Firings that the kernel itself left out. */
#pragma once

#include "providers/provider.h"

/* Has the loader hold a link to kprobes, whose misses are then told under the site's name. */
void skips_hold_kprobes(struct catalog *catalog, struct site *site, int link_fd, bool is_return);

/* Tracing starts: what was skipped so far does not count. */
void skips_start(struct catalog *catalog);

/* Reports what was skipped since the last call. */
void skips_tell(struct catalog *catalog);
