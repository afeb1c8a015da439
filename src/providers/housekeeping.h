/* Programs that no probe names, which keep the script's threads, counters and addresses right. */
#pragma once

#include "providers/provider.h"

bool housekeeping_plan(struct catalog *catalog, GError **error);

/* Starts the counters that cpcread() reads, and makes their map. */
bool housekeeping_open(struct catalog *catalog, GError **error);
