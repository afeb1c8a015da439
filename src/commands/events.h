#pragma once

#include "counters/model.h"
#include "output/printer.h"

/* What `cpctrace events` prints. The model is 0 for this machine, and the pattern may be NULL. */
bool events_print(enum cpu_model model, const char *pattern, const struct print_options *print,
                  GError **error);
