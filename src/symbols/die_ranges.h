/* DWARF entries by the addresses that they cover. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

struct die_range {
    uint64_t start, end;
    Dwarf_Die die;
};

/* Each takes an array of struct die_range, which is sorted before anything is looked for. */
void die_ranges_add(GArray *ranges, Dwarf_Die *die);
void die_ranges_sort(GArray *ranges);
Dwarf_Die *die_ranges_find(const GArray *ranges, uint64_t address);
