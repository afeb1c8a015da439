/*
 * DTrace's stable probes, made from the kernel's tracepoints and functions. A provider of them is a
 * table; a probe that this kernel cannot supply is not offered.
 */
#pragma once

#include "providers/provider.h"

enum { MOST_ORIGINS = 4, MOST_DERIVED_ARGUMENTS = 3 };

/* One place at which a probe fires. */
struct origin {
    const char *tracepoint;
    /* Names of one function, for a kernel without the tracepoint. At a function, traced() must not
     * be used. */
    const char *functions[2];

    /* Optional. Jumps to `ignore` if this is no occasion for the probe. */
    void (*test)(struct site *site, struct ir *ir, unsigned ignore);

    /* Gives argN, for each N that the probe has. */
    struct operand (*argument)(struct site *site, struct ir *ir, unsigned argument);
};

struct derived_probe {
    const char *name;
    const char *arguments[MOST_DERIVED_ARGUMENTS]; /* args[], in D */
    struct origin origins[MOST_ORIGINS];
};

#define LWPSINFO(argument) "xlate<lwpsinfo_t *>((struct task_struct *)" #argument ")"
#define PSINFO(argument) "xlate<psinfo_t *>((struct task_struct *)" #argument ")"

/* The table ends with a NULL name. Probes that fire at one place do so in its order. */
bool derived_provide(struct catalog *catalog, const struct provider *provider,
                     const struct derived_probe *table, const struct description *description,
                     GError **error);

/* The rest of a struct provider. */
bool derived_typed_argument(struct catalog *catalog, const struct probe *probe, unsigned index,
                            struct typed_argument *argument);
bool derived_plan(struct catalog *catalog, GPtrArray *probes, GError **error);
bool derived_attach(struct catalog *catalog, struct site *site, GError **error);

/* For an origin's hooks: the tracepoint's arguments, zero-extended, and how many it has. */
struct operand traced(struct ir *ir, unsigned index);
unsigned traced_count(const struct site *site);

/* A member such as "pid" or "thread_info.cpu" of the kernel's struct `tag`, zero-extended. */
struct operand read_member(struct site *site, struct ir *ir, struct operand pointer,
                           const char *tag, const char *path);
bool has_member(const struct site *site, const char *tag, const char *path);

static inline struct operand task_member(struct site *site, struct ir *ir, struct operand task,
                                         const char *path)
{
    return read_member(site, ir, task, "task_struct", path);
}

/* The offset of a word for this thread id, in a table that the probe's origins share. */
struct operand probe_table_cell(struct site *site, struct ir *ir, struct operand id);
