/* BPF instructions for one IR instruction at a time, within one function. */
#pragma once

#include "codegen/allocate.h"
#include "loader/code.h"

struct pending_jump {
    uint32_t instruction;
    unsigned label;
};

struct selector {
    const struct home *homes;
    GArray *instructions;
    GArray *references;
    GArray *jumps;
    GHashTable *labels; /* one more than each placed label's instruction */
    GHashTable *wanted; /* the labels that something jumps to */
    bool is_reachable;  /* the verifier refuses code that nothing leads to, so that is left out */
};

void selector_init(struct selector *selector, const struct home *homes);

/* Resolves the jumps and clears the selector. NULL if a jump is too long for BPF. */
struct code *selector_finish(struct selector *selector, struct arena *arena);

void select_instruction(struct selector *selector, const struct ir_instruction *instruction);

/* For code that no IR describes. */
void select_raw(struct selector *selector, int code, int to, int from, int offset, int32_t number);
void select_into(struct selector *selector, int to, struct operand operand);
void select_call(struct selector *selector, const char *name);
void select_jump(struct selector *selector, int condition, int left, int32_t right, unsigned label);
void select_label(struct selector *selector, unsigned label);
void select_slot(struct selector *selector, int offset_register);
