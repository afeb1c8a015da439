/*
 * IR to BPF functions.
 *
 * The verifier's work and BPF's jumps are both limited, so a long program is cut between
 * statements into pieces, each a global function. The first piece and the tail stay in the entry
 * function, which alone has the context, and calls the others in turn. A jump out of a piece
 * returns its label, which is passed from piece to piece until one has it.
 */
#pragma once

#include "codegen/allocate.h"

/* Appends each function's struct code, the entry first. False if a statement is too long. */
bool emit_functions(struct arena *arena, const struct ir *ir, const struct home *homes,
                    GPtrArray *functions);
