/* What there is to know about events, here or on a CPU that is known only by name. */
#pragma once

#include "base/arena.h"
#include "counters/model.h"

/* One event on one kind of core. */
struct description {
    const char *name;
    const char *pmu;
    const char *encoding; /* the native event's where it is known; NULL if only the kernel knows */
    const char *native;   /* behind a generic name or a preset, or NULL */
    uint64_t minimum;     /* COUNT for a probe; 0 if the event cannot be sampled */
    bool is_precise;
    const char *text; /* or NULL */
};

/*
 * A list of struct description in the arena, by name. `pattern` is NULL, a glob, or a part of a
 * name. With a `model` of 0 it holds the events that open here, which takes trying each.
 */
GPtrArray *descriptions_list(struct arena *arena, enum cpu_model model, const char *pattern,
                             GError **error);
