/* Names for generated code, from the /tmp/perf-PID.map that a process's runtime writes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "symbols/place.h"

struct jit_map;

/*
 * Notes whose process it is, and where its /tmp is, so call it while the process lives. If it is
 * gone, a file last written before `began` (seconds since 1970) is taken for an earlier process's.
 */
struct jit_map *jit_map_new(pid_t pid, time_t began);
void jit_map_free(struct jit_map *map);

/* Reads what has been added to the file. */
void jit_map_refresh(struct jit_map *map);

/* Sets the function and offset, from the last line that covers the address. */
bool jit_map_resolve(const struct jit_map *map, uint64_t address, struct place *place);
