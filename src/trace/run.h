/* The life of a compiled script, from loading it to its last output. */
#pragma once

#include "output/output.h"
#include "providers/catalog.h"
#include "trace/namer.h"
#include "trace/target.h"

struct run_parts {
    struct catalog *catalog;
    struct target *target; /* or NULL */
    struct namer *namer;
    struct output *output;
    GPtrArray *reports; /* lines for standard error, once all is attached */
};

bool run_script(struct run_parts parts, int *status, GError **error);
