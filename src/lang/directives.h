#pragma once

#include "lang/program.h"

/* Acts on a line that starts with #. */
void directive_apply(struct program *program, struct location line);
