/*
 * Puts BPF maps and programs into the kernel, and attaches the programs. The loader owns every
 * descriptor that it returns, and nothing is pinned: when it is freed, or the process dies, the
 * kernel takes everything away.
 */
#pragma once

#include "loader/linker.h"

struct loader;

struct program_kind {
    enum bpf_prog_type type;
    int attach_type; /* an enum bpf_attach_type, possibly newer than the headers */
    uint32_t attach_btf_id;
    int attach_btf_fd; /* of the module that the id belongs to, or 0 */
    uint32_t flags;
};

struct map_shape {
    enum bpf_map_type type;
    uint32_t key_size, value_size, entries, flags;
};

struct loader *loader_new(struct arena *arena);
void loader_free(struct loader *loader);
struct linker *loader_linker(struct loader *loader);

/* Each of these makes a map, and defines `name` for the linker. -1 or NULL on failure. */
int loader_map(struct loader *loader, const char *name, struct map_shape shape, GError **error);
void *loader_memory(struct loader *loader, const char *name, size_t size, GError **error);

/*
 * Links and loads; `what` names the program in messages. Returns its descriptor, or -1. If the
 * verifier refuses it, the log goes to the file that $CPCTRACE_VERIFIER_LOG names, if any.
 */
int loader_program(struct loader *loader, const char *what, struct program_kind kind,
                   GPtrArray *code, GError **error);

/* The same for a program that is one of the routines of src/bpf. */
int loader_routine(struct loader *loader, const char *what, enum bpf_prog_type type,
                   const char *routine, GError **error);

/* Runs a raw tracepoint program once, on this thread. */
bool loader_run(int program_fd, GError **error);

bool loader_attach_tracepoint(struct loader *loader, const char *tracepoint,
                              struct program_kind kind, int program_fd, GError **error);

/* Explains an errno from the kernel's BPF interface, as "cannot ACTION WHAT". Returns false. */
bool loader_fail(GError **error, int cause, const char *action, const char *what);

/* Takes over a descriptor that keeps a program attached. */
void loader_hold_link(struct loader *loader, int link_fd);
