/* The names in CPU vendors' manuals, through libpfm4. The first call loads the library. */
#pragma once

#include "counters/encoding.h"

/*
 * Appends an encoding, with no `pmu`, for each kind of core that has the event, which is written
 * EVENT[.UNIT_MASK]... and folded. With `any_mask`, an event that needs a unit mask gets its first.
 * Fails only if the event is known and yet cannot be encoded.
 */
bool vendor_encode(const char *name, bool any_mask, GArray *encodings, GError **error);

/* Appends every name, folded, to be freed with g_free. */
void vendor_add_names(GPtrArray *names);

/* Free with g_free; NULL if the name is unknown. Sets whether it can be sampled precisely. */
char *vendor_describe(const char *name, bool *is_precise);

/* Answers for the CPU that libpfm4 calls so, instead of this one. Call it before any other. */
void vendor_pretend(const char *library_name);

/* Why there are no vendor names here, or NULL if there are some. */
const char *vendor_absence(void);
