/* What the programs on NUMA hint faults (bpf/hint_faults.c) share with numa/hint_faults.c. */
#pragma once

#include "bpf/unwind_maps.h"

enum { HINT_PENDING = 4096, HINT_STACK_PIECES = 7, HINT_SLOT_SIZE = 16384 };

/* The kernel's TNF_MIGRATED and TNF_FAULT_LOCAL. */
enum { HINT_WAS_MOVED = 1, HINT_WAS_LOCAL = 8 };

struct hint_fault {
    uint64_t time, pc;
    uint64_t address; /* 0 if it is not known */
    uint32_t pid, tid;
    uint32_t cpu, pages;
    uint32_t node; /* where the page is now */
    uint32_t flags;
};

/* Follows some faults in their record. */
struct hint_stack {
    uint64_t registers[UNWIND_REGISTERS];
    uint64_t address, holes;
    uint8_t pieces[HINT_STACK_PIECES][UNWIND_PIECE];
};

/* One CPU's working memory. The kernel lets no kprobe program interrupt another. */
struct hint_slot {
    uint64_t next_stack_at;
    struct hint_fault fault;
    struct hint_stack stack;
};

/* The start of the state. The slots follow. */
struct hint_control {
    uint64_t lost_pages;
    uint64_t stack_interval_ns; /* on one CPU; 0 for no stacks */
    struct hint_pending {
        uint64_t address;
        uint32_t tid, cpu;
    } pending[HINT_PENDING];
};
