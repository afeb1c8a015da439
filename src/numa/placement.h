/* Where a process's pages are. Reading that walks all its page tables. */
#pragma once

#include <sys/types.h>

#include "numa/topology.h"

struct area {
    uint64_t start, end;
    char *name;
    char *policy;    /* as the kernel words it: "default", "bind:1", "interleave:0-1" */
    bool is_own;     /* anonymous or shared memory, not the pages of a program or library */
    uint64_t *bytes; /* resident on each node */
    uint64_t resident;
};

struct placement {
    GPtrArray *areas;    /* those with resident pages, in order of address */
    uint64_t *own_bytes; /* on each node */
    uint64_t own_total;
    uint64_t read_at;
};

/* From any thread: it uses only the nodes' ids. The error's code is ESRCH if there is no memory. */
struct placement *placement_read(const struct topology *topology, pid_t pid, GError **error);
void placement_free(struct placement *placement);

/* The area's index, or -1. */
int placement_find(const struct placement *placement, uint64_t address);

/* Fills in each node's share of its own memory. */
void placement_shares(const struct placement *placement, int nodes, double *shares);

/* How much of its own memory is under a policy whose name starts so. */
uint64_t placement_bytes_under(const struct placement *placement, const char *policy);
