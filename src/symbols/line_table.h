/* The DWARF line programs of one file. */
#pragma once

#include "symbols/binary.h"
#include "symbols/lines.h"

struct line_table;

/*
 * NULL if the file has no DWARF. Otherwise the table takes over `file->elf`, but not its
 * descriptor. `author` owns the binary; see os_open_found().
 */
struct line_table *line_table_read(const struct elf_reader *file, uid_t author);
void line_table_free(struct line_table *table);

bool line_table_at(struct line_table *table, uint64_t address, struct source_line *line);
void line_table_frames(struct line_table *table, uint64_t address, GArray *frames);

/* Whether the file has DWARF whose units cannot be read. */
bool line_table_is_unreadable(Elf *elf);
