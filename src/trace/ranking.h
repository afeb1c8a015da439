/* The order of rows, as DTrace's aggsort options describe it. */
#pragma once

#include "lang/options.h"
#include "trace/table.h"

enum { RANKED_LEADS = 2 };

/* A key that at least one of several tables has. */
struct ranked {
    long double rank;
    const struct row *row; /* of the first table that has it */
    const struct table *table;
    uint64_t leads[RANKED_LEADS]; /* where two rows' differ, they order the keys */
};

/* Every key of the tables, once, in the order to print them. An array of struct ranked. */
GArray *rank_rows(struct table *const *tables, unsigned count, const struct options *options);

/* D's trunc(): keeps the `count` rows with the highest values, or if it is negative the lowest. */
void table_truncate(struct table *table, int64_t count);
