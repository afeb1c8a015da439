/*
 * funcstat: exact counts for each function, read at its entry and return.
 *
 * The command starts with the agent preloaded (agent/agent.h). For each module that the agent
 * reports, cpctrace chooses the functions (inventory.c), decides which can be patched (sites.c) and
 * sends it their stubs (server.c). What cannot be patched goes to a D script with pid probes
 * (probes.c). Both leave tallies (tally.h), which become one table (report.c).
 */
#pragma once

#include <sys/types.h>

#include "output/printer.h"

enum breakdown { BY_FUNCTION, BY_THREAD, BY_CALLER };

struct funcstat_request {
    GPtrArray *events, *function_globs, *module_globs; /* each may be empty */
    char **command;                                    /* or NULL, for `pid` */
    pid_t pid;
    enum breakdown breakdown;
    bool avoids_probes;
};

/* `status` is the command's, or 128 plus the signal that killed it. */
bool funcstat_run(const struct funcstat_request *request, const struct print_options *print,
                  int *status, GError **error);
