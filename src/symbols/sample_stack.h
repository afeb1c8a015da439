#pragma once

#include "counters/sample.h"
#include "symbols/stack_walker.h"

/* Readies the stack in a sample for a walk. False if it has none. */
static inline bool sample_stack(const struct perf_sample *sample, struct stack_copy *copy)
{
    if (!sample->has_registers)
        return false;
    *copy = (struct stack_copy){.pid = sample->pid,
                                .time = sample->time,
                                .address = sample->registers[UNWIND_SP],
                                .bytes = sample->stack,
                                .size = sample->stack_size};
    stack_copy_begin(copy, sample->registers);
    return true;
}
