/* Where a module can be patched, and the code that goes there. */
#pragma once

#include "agent/shared.h"
#include "funcs/inventory.h"
#include "symbols/instruction.h"

#ifdef __x86_64__
enum { PATCH_SIZE = 5, PATCH_SPANS_INSTRUCTIONS = true };
#else
enum { PATCH_SIZE = 4, PATCH_SPANS_INSTRUCTIONS = false };
#endif
enum { STUB_SIZE = 64, SITE_BYTES = 32 };

#define UNHOOKED_LINKER \
    "Libraries that dlopen loads are not measured, as the dynamic linker's hook cannot be patched"

#define JUMPED_INTO "there is a jump into its first bytes"

static inline bool is_under_patch(uint64_t entry, uint64_t address)
{
    return address - entry - 1 < PATCH_SIZE - 1;
}

struct site {
    uint64_t address;
    struct candidate *function; /* NULL if it is patched only for the agent's own sake */
    uint32_t roles;
    uint8_t bytes[SITE_BYTES];
    unsigned displaced_count;
    struct instruction displaced[PATCH_SIZE];
};

/* Sets the module's sites, and its functions' reasons. Does nothing the second time. */
void sites_plan(struct inventory *inventory, struct code_module *module);

/* Addresses in the process. The word at `stubs` holds `entry_routine`. */
struct placement {
    uint64_t bias, stubs, stub, entry_routine;
};

/* Why the instruction cannot run from a stub, or NULL. */
const char *stub_obstacle(const struct instruction *instruction, const uint8_t *bytes);

/* Fills in STUB_SIZE bytes and the patch's jump. False if something is out of its reach. */
bool stub_write(const struct site *site, struct placement at, uint8_t *stub,
                struct agent_patch *patch);
