/* A profile's stacks by function alone, which is what a flame graph shows. */
#pragma once

#include "output/profile.h"

/* Index 0 is the root. A caller has a lower index than its callees. */
struct call {
    uint32_t caller, function;
    uint64_t own[PROFILE_MOST_EVENTS];
};

/* An array of struct call. */
GArray *call_tree_build(const struct profile *profile);
