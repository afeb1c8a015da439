/* The events that Linux names the same on every CPU. Names are passed folded (counters/name.h). */
#pragma once

#include "counters/event.h"

struct generic_event {
    uint32_t type;
    uint64_t config;
    enum event_kind kind;
};

bool generic_find(const char *name, struct generic_event *found);

/* Of a name as listed. Free with g_free. */
char *generic_describe(const char *name);

/* Appends one name for each event, to be freed with g_free. */
void generic_add_names(GPtrArray *names);
