/*
 * Uprobes: all of a file's in one link where the kernel has uprobe_multi, else one perf event each.
 * Either way the program gets each one's cookie, and closing the descriptors takes them out.
 */
#pragma once

#include <sys/types.h>

#include "loader/loader.h"

struct uprobe {
    uint64_t offset;    /* in the file */
    uint64_t semaphore; /* the offset of a 16-bit count that is raised meanwhile, or 0 */
    uint64_t cookie;
    bool is_refused; /* set if the kernel will not probe the instruction */
};

struct uprobe_request {
    int file_fd;
    pid_t pid;
    int program_fd;
    struct uprobe *uprobes; /* those that share an instruction run last to first */
    size_t count;
};

/* What to load the program as. */
struct program_kind uprobes_program_kind(void);

/* The kernel looks at an instruction, and so can refuse it, only if the process has it mapped. */
bool uprobes_attach(struct loader *loader, struct uprobe_request request, GError **error);
