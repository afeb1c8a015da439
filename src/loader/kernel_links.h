/*
 * Attaching programs to the kernel's tracepoints and functions, and learning what it skipped.
 *
 * The functions that attach return a link's descriptor for loader_hold_link(), or -1 and errno. A
 * cookie is what bpf_get_attach_cookie() then gives the program.
 */
#pragma once

#include "loader/loader.h"

/* Each of these tries to load a tiny program, and attaches nothing. */
bool kernel_has_tracepoint_cookies(void);
bool kernel_has_bulk_kprobes(void);
bool kernel_takes_program(struct program_kind kind); /* if not, errno says why */

struct btf;

/* The same for any fentry program, given the kernel's types. */
bool kernel_takes_fentry(const struct btf *btf);

bool kernel_has_kprobes(void);

/* The descriptor of a module's BTF in the kernel, which the caller closes, or -1. */
int kernel_module_btf(const char *module);

int link_tracepoint(const char *tracepoint, int program_fd, uint64_t cookie);

/* For a BPF_PROG_TYPE_TRACING program, which was told its function when it was loaded. */
int link_trampoline(int program_fd);

int link_kprobe(uint64_t address, bool is_return, int program_fd, uint64_t cookie);

/* All or none. The program's attach type is BPF_TRACE_KPROBE_MULTI. */
int link_kprobes(const uint64_t *addresses, const uint64_t *cookies, uint32_t count, bool is_return,
                 int program_fd);

/* How often the kernel did not run a program, because this CPU was already in it or in another. */
uint64_t program_skips(int program_fd);

/* How often a link's kprobes missed a call or return. False before Linux 6.7, which can't say. */
bool link_kprobe_misses(int link_fd, uint64_t *misses);
