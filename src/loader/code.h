/* BPF code before linking. */
#pragma once

#include <glib.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

/* The instruction is a call of the function `name`, or a 64-bit load of a symbol or function. */
struct reference {
    uint32_t instruction;
    const char *name;
};

struct code {
    const char *name;
    struct bpf_insn *instructions;
    uint32_t length;
    struct reference *references;
    uint32_t reference_count;
    bool is_global;          /* verified once, by itself */
    unsigned argument_count; /* of a global function; all are numbers */
};
