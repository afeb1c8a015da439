/*
 * The one site of all pid and USDT probes. Each probe has places: instructions that get a uprobe.
 * A place becomes a struct user_point in the state, which tells the site's program whether a hit is
 * a firing and where the arguments are, so the program's size does not depend on their number.
 *
 * Returns are caught at return instructions and tail jumps. A uretprobe would be cheaper, but it
 * replaces the return address, which breaks exceptions and Go, and it nests only 64 deep.
 */
#pragma once

#include "providers/pid_process.h"

/* Probes that share an instruction fire in this order. */
enum place_rank { RANK_ENTRY, RANK_INSTRUCTION, RANK_RETURN, RANK_LOOP };

struct user_place {
    struct probe *probe; /* NULL for the dynamic linker's hook */
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
    enum place_rank rank;
    struct user_point point;
    const struct user_value *arguments;
    const struct code_range *ranges;
    const char *obstacle; /* why it cannot be probed, or NULL */
    enum result_place { RESULT_IN_REGISTER, RESULT_TO_COME, RESULT_ON_GO_STACK } result;
    bool is_optional; /* in one of several implementations, which may well be unused */
};

/* A probe's `data`. */
struct user_probe {
    bool is_named; /* in full, so that skipping it is an error */
    bool has_row;
    uint32_t row;
    /* Of a USDT probe, from its first note. */
    const struct user_value *arguments;
    unsigned argument_count;
};

/* Offers a probe that the caller knows to match. */
struct probe *user_probe_offer(struct catalog *catalog, const struct provider *provider,
                               const char *const parts[PART_COUNT]);
void user_place_add(struct catalog *catalog, struct user_module *module, struct user_place place);

/* Adds the site, if the script has such probes or may come to have them. */
void user_probes_plan(struct catalog *catalog);

/* Makes the map that the site's program needs. */
bool user_probes_open(struct catalog *catalog, GError **error);

/* Enables the probes in libraries that have been loaded since the last call. */
void user_probes_follow(struct catalog *catalog);

/* Warns of a process whose probes the kernel may have dropped. To be called now and then. */
void user_probes_check(struct catalog *catalog);

/* What follows is shared by pid_site.c and pid_late.c. */

struct user_site {
    struct site *site;
    uint32_t next_row;
    uint32_t next_byte, end; /* of the site's room in the state */
    GPtrArray *waiters;      /* pid_late.c's */
    uint64_t changes_seen;
    struct operand place; /* on the program's stack */
};

/* Room for the probes of libraries that come later. */
enum { LATE_ROWS = 16384, LATE_BYTES = 4 << 20 };

/* The offset of `size` bytes in the state, or 0 if they have run out. */
uint32_t user_site_allocate(struct user_site *user, size_t size);

/* Attaches the module's waiting places. */
bool user_site_attach(struct catalog *catalog, struct user_module *module, GError **error);

/* Prepares for the descriptions that libraries loaded later might match, if there are any. */
void late_probes_plan(struct catalog *catalog, GPtrArray *site_probes);

/* Comes before anything is attached. */
bool late_probes_prepare(struct catalog *catalog, GError **error);
