/* The ways in which people write a function's name. */
#pragma once

#include <stdbool.h>

struct function_name {
    char *readable; /* demangled, without parameters: "ns::box<int>::get.isra.0" */
    char *source;   /* also without template arguments and the suffix of a clone: "ns::box::get" */
    char *original; /* as linked, without the suffix of a clone */
};

/* A clone is a copy that takes calls in the function's place. A split-off piece keeps its suffix.
 */
struct function_name function_name_of(const char *linked);
void function_name_clear(struct function_name *name);

/* A quick test that fails for most symbols whose names, in any form, are not `wanted`. */
bool function_name_may_be(const char *linked, const char *wanted);
