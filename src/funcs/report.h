/* The table, with a remark on each row whose figures are not the whole truth. */
#pragma once

#include "funcs/tally.h"

struct sheet *report_sheet(struct tallies *tallies, bool is_text);
