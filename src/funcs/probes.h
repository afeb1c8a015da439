/* Measures what is not patched with a D script: pid probes and cpcread. */
#pragma once

#include "funcs/tally.h"
#include "trace/target.h"

struct probing;

/* Writes the script. NULL if there is no function for it. */
struct probing *probing_plan(struct inventory *inventory, const struct measures *measures);

/* Releases the target, and returns when it ends or a signal comes. Leaves the inventory alone. */
bool probing_run(struct probing *probing, struct target *target, GError **error);

/* Adds the results, or with a `failure` gives the functions that as their reason. Frees it. */
void probing_finish(struct probing *probing, struct tallies *tallies, const GError *failure);
