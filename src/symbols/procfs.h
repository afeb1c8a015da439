/* Processes and their code as /proc shows them now. */
#pragma once

#include <sys/types.h>

#include "symbols/binary.h"

/* Executable memory, as /proc or a record of the kernel's describes it. */
struct code_mapping {
    uint64_t start, end;
    uint64_t offset;  /* in the file */
    const char *path; /* the process's name for the file; "[vdso]"; or NULL if anonymous */
    pid_t task;       /* its number under /proc, or 0 if it has none */
    bool is_data;     /* not executable after all; its path may be "[heap]" or "[stack]" */
    bool is_shared;   /* only /proc tells this */

    /* What tells the file from others of that name: a build id, or else the inode. */
    struct build_id build_id;
    uint64_t inode;
    uint32_t generation; /* of the inode; 0 if unknown */
    uint64_t mapped_at;  /* 0 if it is mapped now */
};

/* Sets the path from the kernel's name for the memory, which it may shorten. After `is_data`. */
void code_mapping_set_name(struct code_mapping *mapping, char *name);

/* The names under which we might find the file, likeliest first. Free with g_strfreev. */
char **code_mapping_candidates(const struct code_mapping *mapping);

/*
 * For a mapping from procfs_mappings(): a path of ours to the very file, deleted or in another
 * mount namespace as it may be, good while the process lives. NULL if there is none.
 */
char *code_mapping_reachable_path(const struct code_mapping *mapping);

/* An array of struct code_mapping in order of address, which owns its strings. */
GArray *procfs_mappings(pid_t pid, GError **error);
GArray *procfs_mappings_with_data(pid_t pid, GError **error);

/* An array of pid_t, oldest first as a rule. */
GArray *procfs_processes(void);

/* Arrays of pid_t: a process and all its descendants, and the threads of some processes. */
GArray *procfs_family(pid_t pid);
GArray *procfs_threads_of(const GArray *pids);

/* The numbers under /proc of a process's threads, given its own; and the id that one stands for. */
GArray *procfs_thread_numbers(pid_t task);
pid_t procfs_thread_id(pid_t task, pid_t number);

/* A process's number in its own pid namespace, or 0 if it is gone. */
pid_t procfs_inner_pid(pid_t pid);

/*
 * The number under /proc of a thread of ours, or 0. It is `tid` itself unless /proc belongs to an
 * outer pid namespace.
 */
pid_t procfs_task(pid_t pid, pid_t tid);
