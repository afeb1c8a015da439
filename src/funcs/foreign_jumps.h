/*
 * Hand-written x86 code jumps into the first bytes of its neighbours, and may have no symbol. So
 * all of a module's code is searched: as bytes, for anything that looks like such a jump, and then
 * by decoding from the symbol before it, which tells whether it is one.
 */
#pragma once

#include "funcs/sites.h"

/* Makes those functions unpatchable. `sites` has each struct site by its address. */
void foreign_jumps_find(const struct code_reader *code, GHashTable *sites);
