#include "symbols/line_table.h"

#include <elfutils/libdw.h>

#include "symbols/die_ranges.h"
#include "symbols/elf_file.h"
#include "symbols/inlines.h"

struct line_table {
    Elf *elf;
    Dwarf *dwarf;
    GArray *ranges; /* of the units; clang writes no .debug_aranges to use */
    struct inlines *inlines;
};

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
    GArray *ranges = g_array_new(false, false, sizeof(struct die_range));
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            die_ranges_add(ranges, &die);
    if (ranges->len == 0) {
        g_array_unref(ranges);
        dwarf_end(dwarf);
        return NULL;
    }
    die_ranges_sort(ranges);
    /* libdw has read its sections by now, and the descriptor is about to be closed. */
    elf_cntl(elf, ELF_C_FDDONE);
    return g_memdup2(&(struct line_table){elf, dwarf, ranges, inlines_new()},
                     sizeof(struct line_table));
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    inlines_free(table->inlines);
    g_array_unref(table->ranges);
    dwarf_end(table->dwarf);
    elf_end(table->elf);
    g_free(table);
}

bool line_table_at(struct line_table *table, uint64_t address, struct source_line *line)
{
    Dwarf_Die *unit = die_ranges_find(table->ranges, address);
    if (!unit)
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    line->file = dwarf_linesrc(row, NULL, NULL);
    /* Line 0 is the compiler's word for code that belongs to no line. */
    return line->file && dwarf_lineno(row, &line->number) == 0 && line->number > 0;
}

void line_table_frames(struct line_table *table, uint64_t address, GArray *frames)
{
    Dwarf_Die *unit = die_ranges_find(table->ranges, address);
    struct source_line line;
    if (!line_table_at(table, address, &line))
        line = (struct source_line){0};
    if (unit)
        inlines_list(table->inlines, unit, address, line, frames);
}
