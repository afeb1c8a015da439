/* The kernel's sample records. */
#pragma once

#include <sys/types.h>

#include "bpf/unwind_walk.h"
#include "counters/perf.h"

/* What was not asked for is zero. The pointers lead into the record, or into the sample itself. */
struct perf_sample {
    pid_t pid, tid; /* -1 for a task that has all but ended; 0 for one outside our pid namespace */
    uint64_t time, pc, period;
    struct perf_reading reading;
    uint64_t data_address, physical_address, page_size, latency, source;
    const uint64_t *kernel_frames;
    size_t kernel_depth;
    bool has_registers;                   /* only a 64-bit program's samples do */
    uint64_t registers[UNWIND_REGISTERS]; /* laid out as ptrace gives them */
    const void *stack;                    /* from the stack pointer up */
    size_t stack_size;
};

/* Asks for the user's registers, and for so many bytes of its stack. */
void sample_ask_for_stack(struct perf_event_attr *attr, uint32_t bytes);

/* False if the record is too short for its `sample_type`. */
bool sample_decode(uint64_t sample_type, const struct perf_event_header *record,
                   struct perf_sample *sample);

/* Where a load's data came from. lang/library/cpc.d tells the same in more detail. */
enum data_source { SOURCE_OTHER, SOURCE_LOCAL_MEMORY, SOURCE_REMOTE_MEMORY };

enum data_source sample_data_source(const struct perf_sample *sample);

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}
