/* The stubs through which a binary calls other binaries. They have no symbols of their own. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdint.h>

struct plt_stub {
    uint64_t address;
    uint64_t size;
    const char *target; /* lives as long as the Elf; NULL for one of the file's own ifuncs */
    uint64_t resolver;  /* the address of that ifunc */
};

/* The sections that hold stubs; NULL ends the list. */
extern const char *const plt_sections[];

/* An array of struct plt_stub. */
GArray *plt_list(Elf *elf);
