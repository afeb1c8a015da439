/* All views at once, for --batch. */
#pragma once

#include "numa/view.h"
#include "output/printer.h"

void numa_report(struct survey *survey, enum order order, struct printer *printer,
                 const struct print_options *print);

void numa_report_text(struct survey *survey, enum order order, GString *out);
