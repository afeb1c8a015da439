/* Source lines, from the DWARF in a binary or in its separate debug file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct binary;

struct source_line {
    const char *file; /* the path as the compiler recorded it; lives as long as the binary */
    int number;
};

/* Takes the two fields of a place. False if `binary` is NULL or has no line for the address. */
bool binary_line(struct binary *binary, uint64_t link_address, struct source_line *line);
