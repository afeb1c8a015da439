/* The functions of one binary, sorted for lookup by address. */
#pragma once

#include "symbols/binary.h"

struct function_table;

/* Either file may be NULL. The table keeps nothing of theirs. */
struct function_table *function_table_read(Elf *elf, Elf *debug);
/* The same for its variables. */
struct function_table *function_table_read_variables(Elf *elf, Elf *debug);
void function_table_free(struct function_table *table);

/* A C++ or Rust name as its source has it; NULL for any other. Free with g_free. */
char *demangle_name(const char *name);

/* As their namesakes in binary.h. */
const struct symbol *function_table_all(const struct function_table *table, size_t *count);
const struct symbol *function_table_at(const struct function_table *table, uint64_t address);
const char *function_table_demangle(struct function_table *table, const struct symbol *symbol);
