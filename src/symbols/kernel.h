/* Names for the addresses of the running kernel, its modules and its BPF programs. */
#pragma once

#include "base/error.h"
#include "symbols/place.h"

struct kernel_symbols;

/* Costs nothing: the kernel's list is read when it is first needed. */
struct kernel_symbols *kernel_symbols_new(void);
void kernel_symbols_free(struct kernel_symbols *symbols);

/*
 * Fills in all of `place`; the core kernel is "vmlinux", and an address in no symbol has no module.
 * Fails, with an empty place, only if the kernel's addresses are hidden or unreadable.
 */
bool kernel_symbols_resolve(struct kernel_symbols *symbols, uint64_t address, struct place *place,
                            GError **error);

/*
 * The address of a function or variable, in `module` or, if that is NULL, anywhere. The error's
 * code is ENOENT if there is none.
 */
bool kernel_symbols_find(struct kernel_symbols *symbols, const char *module, const char *name,
                         uint64_t *address, GError **error);

struct kernel_symbol {
    uint64_t address;
    const char *name, *module;
    bool is_code;
};

/* All of them, in order of address. `symbols` owns the names. */
GArray *kernel_symbols_list(struct kernel_symbols *symbols, GError **error);
