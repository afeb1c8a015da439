/*
 * Recording an experiment.
 *
 * A plan (plan.h) turns -p and -h into perf events. A capture (capture.h) delivers their samples
 * with stacks: unwound in the kernel where we have the privilege, and from copies where not. The
 * recorder (recorder.h) counts them by stack and appends a block to the store (store.h) twice a
 * second, and a second thread (naming.h) follows each block with the functions and lines of its new
 * addresses. So an experiment needs none of the files that ran, and a report only has to add up.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct collect_request {
    uint64_t interval_ns; /* of the clock; 0 for none */
    GArray *wishes;       /* of struct wish */
    const char *path;     /* or NULL */
    char **command;       /* or NULL */
    pid_t pid;
    bool is_whole_machine;
    uint64_t duration_ns; /* 0 for no limit */
};

bool collector_run(const struct collect_request *request, GError **error);
