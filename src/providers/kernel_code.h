/* The kernel's functions, from its symbols, and how a program can be put on one. */
#pragma once

#include "providers/signature.h"

/* Static functions of one module that share a name are one function here. */
struct kernel_function {
    const char *module, *name;
    uint64_t address;
    struct kernel_function *namesake;

    /* Set by kernel_function_signature(). */
    struct signature *signature;
    uint32_t btf_id; /* 0 if it has none */
};

/* An array of struct kernel_symbol that the catalog owns, or NULL if the kernel hides them. */
const GArray *kernel_code_symbols(struct catalog *catalog, GError **error);

/* Whether a symbol's module is loaded code that tracing made, such as a BPF program. */
bool is_generated_module(const char *module);

/* Whether this kernel lets functions be probed at all. It does not read the kernel's symbols. */
bool kernel_functions_are_open(struct catalog *catalog, GError **error);

/* Of struct kernel_function; the catalog owns them. NULL if the kernel's symbols are hidden. */
GPtrArray *kernel_functions(struct catalog *catalog, GError **error);

const struct signature *kernel_function_signature(struct catalog *catalog,
                                                  struct kernel_function *function);

/* The kind of an fentry or fexit program for the function. False if it needs a kprobe instead. */
bool kernel_function_trampoline(struct catalog *catalog, struct kernel_function *function,
                                bool is_return, struct program_kind *kind);
