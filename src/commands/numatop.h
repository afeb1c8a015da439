/* What numatop's two ways of running share. */
#pragma once

#include "commands/pace.h"
#include "numa/view.h"
#include "output/output.h"

struct numatop_request {
    bool is_batch;
    pid_t pid;
    char **command;
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t interval_ns;
    enum precision precision;
    enum order order;
    const char *dump_path;
};

bool numatop_on_screen(const struct numatop_request *request, struct output *dump, GError **error);
