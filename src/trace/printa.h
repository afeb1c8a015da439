#pragma once

#include "output/output.h"
#include "trace/conversions.h"
#include "trace/table.h"

/* Prints tables with the same keys side by side; without a format, in DTrace's default layout. */
void print_tables(const struct printer *printer, struct output *output, const struct format *format,
                  struct table *const *tables, unsigned count);
