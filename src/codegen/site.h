/*
 * What providers tell the code generator. A site is one BPF program: a place in the kernel, or a
 * family of them, and the probes that can fire there. Its hooks write the IR that knows the place.
 */
#pragma once

#include "codegen/ir.h"
#include "lang/tree.h"
#include "loader/loader.h"

struct probe {
    uint32_t id;
    const char *parts[PART_COUNT];
    GPtrArray *clauses; /* that it fires, in the script's order; NULL unless it is enabled */
    const struct provider *provider;
    void *data; /* the provider's */
};

struct site;

/* All are optional. Registers do not last from one hook to the next, but ir_stack() memory does. */
struct site_hooks {
    /* Gives the index of the probe that fired, or jumps to `ignore`. There is no slot yet. */
    struct operand (*select)(struct site *site, struct ir *ir, unsigned ignore);

    /* A further test, for one that costs too much to make before the probe is known to be on. */
    void (*confirm)(struct site *site, struct ir *ir, struct operand index, unsigned ignore);

    /* Gives an enum probe_argument that some clause uses, or NO_OPERAND for one that is 0. */
    struct operand (*argument)(struct site *site, struct ir *ir, struct operand index,
                               unsigned argument);

    /*
     * Makes a kernel stack start at the probed place. `stack` is the offset of a struct
     * stack_buffer whose first frame is spare, and whose others are as the kernel gave them.
     */
    void (*mend_stack)(struct site *site, struct ir *ir, struct operand stack);

    /* Gives the program's return value. It runs for ignored firings too, and has no slot. */
    struct operand (*leave)(struct site *site, struct ir *ir);
};

struct site {
    const char *name; /* for messages */
    struct program_kind kind;
    GPtrArray *probes; /* by index, with NULL for gaps; empty for a program that only has hooks */
    const struct site_hooks *hooks;
    const struct provider *provider;
    struct catalog *catalog;
    struct image *image;
    void *data; /* the provider's */

    uint64_t rate;      /* the most firings a second, on all CPUs together */
    bool is_weighted;   /* ARGUMENT_PERIODS says how many firings one stands for */
    bool is_on_request; /* cpctrace runs it itself, while no other probe fires */
    bool fires_after_exit;

    GPtrArray *code;              /* from the code generator */
    uint32_t first_row, row_size; /* likewise: in the state, if it has several probes */
    int program_fd;
    uint64_t skips_told;
};

/* Far more than any CPU can fire, for places where nothing limits the rate. */
enum { SITE_UNLIMITED_RATE = 4000000 };

/* The clauses of all of a site's probes, each once, in the script's order. */
GPtrArray *site_clauses(const struct site *site);
