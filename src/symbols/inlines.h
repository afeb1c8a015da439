/* The functions that DWARF places at an address, inlined ones included. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/lines.h"

struct inlines;

struct inlines *inlines_new(void);
void inlines_free(struct inlines *inlines);

/* As binary_frames(). `line` is the address's own. */
void inlines_list(struct inlines *inlines, Dwarf_Die *unit, uint64_t address,
                  struct source_line line, GArray *frames);
