/*
 * Joins generated functions and the routines that they need into one BPF program, and gives the
 * names in them their meanings.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "loader/code.h"

struct linker;

struct linked_program {
    GArray *instructions;
    GArray *functions; /* struct bpf_func_info */
    struct btf *btf;   /* describes the functions */
};

/* The linker, and the names that it is given, live as long as the arena. */
struct linker *linker_new(struct arena *arena);

void linker_define_number(struct linker *linker, const char *name, uint64_t value);
void linker_define_map(struct linker *linker, const char *name, int map_fd);

/* The name becomes the address of an array map's first element, plus the load's own number. */
void linker_define_memory(struct linker *linker, const char *name, int map_fd);

/* One of the routines of src/bpf, for a program that starts with it. */
const struct code *linker_routine(const struct linker *linker, const char *name);

/* `own` holds struct code; the first is the entry point. Clear `linked` even after a failure. */
bool linker_link(struct linker *linker, GPtrArray *own, struct linked_program *linked,
                 GError **error);
void linked_program_clear(struct linked_program *linked);
