#include "symbols/line_table.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include "symbols/debug_file.h"
#include "symbols/die_ranges.h"
#include "symbols/elf_file.h"
#include "symbols/inlines.h"

struct line_table {
    Dwarf *dwarf, *common;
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

static Dwarf *begin_dwarf(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (dwarf) {
        terminate_strings(elf, ".debug_str");
        terminate_strings(elf, ".debug_line_str");
    }
    return dwarf;
}

static void end_dwarf(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}

/* Left to itself, libdw opens and maps whatever the link names, of any build and any owner. */
static void hide_common_link(Dwarf *dwarf)
{
    GElf_Shdr header;
    Elf_Data *link = elf_section_named(dwarf_getelf(dwarf), ".gnu_debugaltlink", &header);
    if (link)
        link->d_size = 0;
}

static Dwarf *begin_common(Dwarf *dwarf, int fd, uid_t author)
{
    const char *name;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
    hide_common_link(dwarf);
    struct build_id id = {.size = (uint8_t)size};
    if (size <= 0 || (size_t)size > sizeof id.bytes)
        return NULL;
    memcpy(id.bytes, bytes, size);
    struct elf_reader file;
    if (!debug_file_find_common(name, &id, fd, author, &file))
        return NULL;
    Dwarf *common = begin_dwarf(file.elf);
    if (common) {
        hide_common_link(common);
        elf_cntl(g_steal_pointer(&file.elf), ELF_C_FDDONE);
        dwarf_setalt(dwarf, common);
    }
    elf_reader_end(&file);
    return common;
}

struct line_table *line_table_read(const struct elf_reader *file, uid_t author)
{
    Dwarf *dwarf = begin_dwarf(file->elf);
    if (!dwarf)
        return NULL;
    Dwarf *common = begin_common(dwarf, file->fd, author);
    GArray *ranges = g_array_new(false, false, sizeof(struct die_range));
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            die_ranges_add(ranges, &die);
    if (ranges->len == 0) {
        g_array_unref(ranges);
        dwarf_end(dwarf);
        end_dwarf(common);
        return NULL;
    }
    die_ranges_sort(ranges);
    /* libdw has read its sections by now, and the descriptor is about to be closed. */
    elf_cntl(file->elf, ELF_C_FDDONE);
    return g_memdup2(&(struct line_table){dwarf, common, ranges, inlines_new()},
                     sizeof(struct line_table));
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    inlines_free(table->inlines);
    g_array_unref(table->ranges);
    end_dwarf(table->dwarf);
    end_dwarf(table->common);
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

bool line_table_is_unreadable(Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *units = elf_section_named(elf, ".debug_info", &header);
    if (!units)
        return false;
    Dwarf *dwarf = begin_dwarf(elf);
    int end = -1;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf && (end = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0 &&
         die.addr && dwarf_tag(&die) > 0;)
        continue;
    dwarf_end(dwarf);
    return end <= 0;
}
