/* Unwinds copies of user stacks, building each file's table when it is first needed. */
#pragma once

#include "bpf/unwind_maps.h"
#include "symbols/spaces.h"
#include "symbols/unwind_table.h"

struct stack_copy {
    struct unwind_walk walk; /* where to go on from */
    pid_t pid;
    uint64_t time;
    uint64_t address; /* of the first byte */
    const void *bytes;
    size_t size;
    uint64_t holes; /* the set of pieces, of UNWIND_PIECE bytes each, that could not be copied */
};

/* Starts the walk from the registers of a thread, laid out as ptrace gives them. */
void stack_copy_begin(struct stack_copy *copy, const uint64_t *registers);

/* The bits of a code pointer that are its address, not its signature. */
uint64_t code_address_mask(void);

struct stack_walker;

/* For one thread, which need not be the one that resolves names. */
struct stack_walker *stack_walker_new(struct spaces *spaces);
void stack_walker_free(struct stack_walker *walker);

/* Writes frames as unwind_walk.h describes them, at least one, and returns their number. */
size_t stack_walker_walk(struct stack_walker *walker, struct stack_copy *copy, uint64_t *frames,
                         size_t room);

/* NULL if the file cannot be read. It lives as long as the walker, or until it is dropped. */
const struct unwind_table *stack_walker_table(struct stack_walker *walker,
                                              const struct binary *binary);
void stack_walker_drop_table(struct stack_walker *walker, const struct binary *binary);
