#include "symbols/line_table.h"

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"
#include "symbols/search.h"

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

struct line_table {
    Elf *elf;
    Dwarf *dwarf;
    GArray *ranges; /* of struct unit_range, sorted; clang writes no .debug_aranges to use */
};

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* libdw would run off the end of a damaged string section. The bytes are our own copy. */
static void terminate_strings(Elf *elf, const char *section)
{
    GElf_Shdr header;
    Elf_Data *data = elf_section_named(elf, section, &header);
    if (data)
        ((char *)data->d_buf)[data->d_size - 1] = '\0';
}

struct line_table *line_table_read(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    terminate_strings(elf, ".debug_str");
    terminate_strings(elf, ".debug_line_str");
    GArray *ranges = g_array_new(false, false, sizeof(struct unit_range));
    struct unit_range range;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL) == 0;) {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             range.unit.addr &&
             (next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0;)
            if (range.start && range.start < range.end) /* discarded code is left at 0 */
                g_array_append_val(ranges, range);
    }
    if (ranges->len == 0) {
        g_array_unref(ranges);
        dwarf_end(dwarf);
        return NULL;
    }
    g_array_sort(ranges, compare_ranges);
    /* libdw has read its sections by now, and the descriptor is about to be closed. */
    elf_cntl(elf, ELF_C_FDDONE);
    return g_memdup2(&(struct line_table){elf, dwarf, ranges}, sizeof(struct line_table));
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    g_array_unref(table->ranges);
    dwarf_end(table->dwarf);
    elf_end(table->elf);
    g_free(table);
}

bool line_table_at(struct line_table *table, uint64_t address, struct source_line *line)
{
    struct unit_range *ranges = (struct unit_range *)table->ranges->data;
    size_t before = count_up_to(ranges, table->ranges->len, sizeof *ranges, address);
    if (before == 0 || address >= ranges[before - 1].end)
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(&ranges[before - 1].unit, address);
    line->file = dwarf_linesrc(row, NULL, NULL);
    /* Line 0 is the compiler's word for code that belongs to no line. */
    return line->file && dwarf_lineno(row, &line->number) == 0 && line->number > 0;
}
