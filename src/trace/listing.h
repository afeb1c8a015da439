#pragma once

#include "output/output.h"
#include "providers/catalog.h"

/* Prints the enabled probes; if `is_verbose`, with the types of their arguments. */
bool list_probes(struct catalog *catalog, bool is_verbose, struct output *output, GError **error);
