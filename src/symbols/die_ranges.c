#include "symbols/die_ranges.h"

#include "symbols/search.h"

void die_ranges_add(GArray *ranges, Dwarf_Die *die)
{
    struct die_range range = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        if (range.start && range.start < range.end) /* discarded code is left at 0 */
            g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct die_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void die_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_ranges);
}

Dwarf_Die *die_ranges_find(const GArray *ranges, uint64_t address)
{
    struct die_range *each = (struct die_range *)ranges->data;
    size_t before = count_up_to(each, ranges->len, sizeof *each, address);
    return before && address < each[before - 1].end ? &each[before - 1].die : NULL;
}
