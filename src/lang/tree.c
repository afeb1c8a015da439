#include "lang/tree.h"

struct clause clauses_usage(GPtrArray *clauses)
{
    struct clause usage = {0};
    FOR_EACH(struct clause, clause, clauses) {
        usage.arguments |= clause->arguments;
        usage.builtins |= clause->builtins;
        usage.functions |= clause->functions;
        usage.node_count += clause->node_count;
        usage.records |= clause->records;
    }
    return usage;
}
