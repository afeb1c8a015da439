/* The bytes of a binary's code, and what its unwind tables say about them. */
#pragma once

#include "bpf/user_point.h"
#include "symbols/binary.h"

struct code_reader {
    struct binary *binary;
    struct elf_reader file;
    GArray *functions, *frames; /* from .eh_frame, once they are needed */
    GHashTable *cold_parts;     /* by their function's name, likewise */
};

/* Fails for a binary that is not for this machine's 64-bit instruction set. */
struct code_reader *code_reader_open(struct binary *binary, GError **error);
void code_reader_free(struct code_reader *reader);

/* False unless the file holds all of them. */
bool code_reader_read(const struct code_reader *reader, uint64_t address, void *to, size_t size);

/* The function or part of one around `address`, by symbol or else by unwind table; or size 0. */
struct code_range code_reader_extent(struct code_reader *reader, uint64_t address);

/* The same by unwind table alone. */
struct code_range code_reader_unwound_extent(struct code_reader *reader, uint64_t address);

/* The symbol NAME.cold; NULL too if another function has the name, as static ones can. */
const struct symbol *code_reader_cold_part(struct code_reader *reader,
                                           const struct symbol *function);

/* Whether the code at `address` is known to have something of its own on the stack. */
bool code_reader_has_frame(struct code_reader *reader, uint64_t address);

/* For a program: whether not even its entry point has a name. */
bool code_reader_is_stripped(const struct code_reader *reader);

bool code_reader_is_go(const struct code_reader *reader);

/* How its Go functions pass arguments and results. Those named NAME.abi0 always use the stack. */
enum go_convention { GO_NONE, GO_STACK, GO_REGISTERS };
enum go_convention code_reader_go_convention(const struct code_reader *reader);

/* The address of the one symbol of that name, whatever its kind. */
bool code_reader_find_symbol(const struct code_reader *reader, const char *name, uint64_t *address);
