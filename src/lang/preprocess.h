#pragma once

#include "lang/source.h"

/* Runs the system's C preprocessor on a script. `flags` holds its -D, -U and -I arguments. */
struct source *preprocess(struct arena *arena, const struct source *source, GPtrArray *flags,
                          GError **error);
