/* The tracepoints of the kernel and its modules, from BTF, which has a typedef for each. */
#pragma once

#include "providers/signature.h"

struct tracepoint {
    const char *name;
    struct kernel_types *owner;
    uint32_t prototype;
    struct signature *signature; /* NULL until it is asked for */
};

/* Of struct tracepoint; the catalog owns them. NULL if the kernel's types cannot be read. */
GPtrArray *tracepoints_list(struct catalog *catalog, GError **error);

const struct signature *tracepoint_signature(struct catalog *catalog,
                                             struct tracepoint *tracepoint);

/* The folder that tracefs has it in, or NULL if its name does not tell. */
const char *tracepoint_subsystem(struct arena *arena, const char *name);
