/* The functions of src/bpf, from the object that is embedded at build time. */
#pragma once

#include "base/arena.h"
#include "loader/code.h"

/* Each one's struct code, by name. */
GHashTable *routines_read(struct arena *arena);
