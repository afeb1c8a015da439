/* Source lines, from the DWARF in a binary or in its separate debug file. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct binary;

struct source_line {
    const char *file; /* the path as the compiler recorded it; lives as long as the binary */
    int number;
};

/* Takes the two fields of a place. False if `binary` is NULL or has no line for the address. */
bool binary_line(struct binary *binary, uint64_t link_address, struct source_line *line);

/* A function at some address. The strings live as long as the binary, and any may be NULL. */
struct source_frame {
    const char *function; /* demangled */
    struct source_line declared;
    struct source_line line; /* its file's path is absolute where the compiler's directory is */
};

/*
 * Sets `frames` to the functions at an address: the innermost inlined one first, and last the one
 * that holds them all. Each but the first has the line of its call. None without DWARF.
 */
void binary_frames(struct binary *binary, uint64_t link_address, GArray *frames);
