/*
 * The kernel runs a probed instruction from a page of its own, and a process's first use of that
 * page is a fault in user mode. It is the probe's doing, so it is taken out of cpcread()'s counts.
 */
#pragma once

#include "providers/provider.h"

/* For a script with user probes, once its counters are known. */
void step_faults_plan(struct catalog *catalog);
