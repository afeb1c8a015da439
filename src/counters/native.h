/*
 * The few native events that cpctrace itself must know, under their vendors' names: those behind
 * Linux's generic names, and those that trapstat and the metrics count. libpfm4 lags years behind
 * new CPUs, and has tables for its own architecture only. Names are folded (counters/name.h).
 */
#pragma once

#include "counters/model.h"

struct native_event {
    unsigned models;
    const char *name;
    uint64_t config;
    const char *description;
};

const struct native_event *native_find(enum cpu_model model, const char *name);

/* Appends the model's names, to be freed with g_free. */
void native_add_names(enum cpu_model model, GPtrArray *names);

/* The name of the event that Linux counts for a generic one, or NULL. */
const char *native_behind(enum cpu_model model, const char *generic_name);

/* Whether the CPU can record the very instruction that caused the event. */
bool native_is_precise(const struct native_event *event);
