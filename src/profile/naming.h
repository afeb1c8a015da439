/*
 * Names a recording's locations on a thread of its own: reading a large program's DWARF takes
 * longer than the buffers of samples last.
 */
#pragma once

#include "output/profile.h"
#include "profile/describer.h"
#include "profile/store.h"
#include "symbols/jit_map.h"

/* A module of the recording. It does not change, and outlives the naming. */
struct recorded_module {
    enum module_kind kind;
    struct origin origin;
    const char *name;
    struct binary *binary;
    struct jit_map *jit_map;
};

struct unnamed {
    const struct recorded_module *module;
    uint32_t location;
    uint64_t address;
};

struct naming;

/* Takes over `likely`, which may be NULL, and reads its names and lines without being asked. */
struct naming *naming_start(struct store *store, struct binary *likely);

/* Takes over an array of struct unnamed, whose own records must be in the store already. */
void naming_add(struct naming *naming, GArray *batch);

/* Waits for the last of them, and frees it. Returns why kernel names are missing, or NULL. */
char *naming_finish(struct naming *naming);
