/*
 * How control enters and leaves a function.
 *
 * A function is a set of parts: its symbol's code, and the pieces that the compiler moved away as
 * cold. An ifunc is all the implementations that its resolver can choose, each with an entry of its
 * own. A jump within the parts is no exit, and a jump to an entry is no call.
 */
#pragma once

#include "symbols/code_reader.h"
#include "symbols/instruction.h"

enum step_role {
    STEP_INNER,
    STEP_EXITS,            /* a return, or a tail jump if its condition holds */
    STEP_EXITS_IF_OUTSIDE, /* an indirect jump: a tail call or a switch, as its target will show */
    STEP_LOOPS,            /* a jump to an entry */
};

struct step {
    struct instruction instruction;
    enum step_role role;
};

struct flow_part {
    struct code_range range;
    bool has_entry;
    /* Of the first instruction that can take a probe and still sees the call; else of the first. */
    guint entry_step;
};

struct flow {
    GArray *parts; /* struct flow_part */
    GArray *steps; /* struct step: part by part, in order of address */
    /* Why some instructions, and so some exits, may be missing; or NULL. */
    const char *doubt;
};

/* Fails if not even the first instruction is known. */
bool flow_analyse(struct code_reader *reader, const struct symbol *function, struct flow *flow,
                  GError **error);
void flow_clear(struct flow *flow);

/* Leaves one of an ifunc's implementations to another function: it gets no entry and no exits. */
void flow_disown_part(const struct flow *flow, guint index);

/* Whether the symbol is a piece of another function, which is jumped to and never called. */
bool symbol_is_cold_part(const struct symbol *symbol);

static inline struct flow_part *flow_part(const struct flow *flow, guint index)
{
    return &g_array_index(flow->parts, struct flow_part, index);
}

static inline struct step *flow_step(const struct flow *flow, guint index)
{
    return &g_array_index(flow->steps, struct step, index);
}
