/* The DWARF line programs of one file. */
#pragma once

#include "symbols/binary.h"
#include "symbols/lines.h"

struct line_table;

/* NULL if the file has no DWARF. Otherwise the table takes over `elf`, but not its descriptor. */
struct line_table *line_table_read(Elf *elf);
void line_table_free(struct line_table *table);

bool line_table_at(struct line_table *table, uint64_t address, struct source_line *line);
void line_table_frames(struct line_table *table, uint64_t address, GArray *frames);
