#pragma once

#include "trace/table.h"

/* Draws a distribution's row, which may be NULL, as DTrace does. */
void histogram_print(GString *out, const struct table *table, const struct row *row);
