/* The parameters and result of a kernel function or tracepoint, from BTF. */
#pragma once

#include "providers/provider.h"

enum { NUMBERED_ARGUMENTS = ARGUMENT_ERRNO };

/* All zero if it is not known, or if some value does not travel in exactly one word. */
struct signature {
    const struct type *parameters[NUMBERED_ARGUMENTS]; /* NULL after the last */
    const struct type *result;                         /* NULL for void */
    unsigned count;
    bool is_known, is_variadic;
};

/* `prototype` is the id of a BTF_KIND_FUNC_PROTO, whose `skipped` first parameters are left out. */
struct signature signature_read(struct kernel_types *types, uint32_t prototype, unsigned skipped);

/* The type of one of a probe's numbered arguments, or NULL for one that is 0. */
typedef const struct type *argument_typer(const struct probe *probe, unsigned argument);

/* Whether any probe of the site has the argument. */
bool site_has_argument(const struct site *site, argument_typer *type_of, unsigned argument);

/* Extends an argument from the width of its type: the rest of its word may hold anything. */
struct operand gen_extended_argument(struct site *site, struct ir *ir, struct operand index,
                                     argument_typer *type_of, unsigned argument,
                                     struct operand word);
