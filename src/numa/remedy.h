/* The commands that advice gives, and what a process's cpuset and affinity allow them. */
#pragma once

#include <sys/types.h>

#include "numa/topology.h"

/* Arrays of int; NULL for no limit. */
struct confines {
    GArray *affinity, *cpuset_cpus, *memory_nodes;
};

/* Both take a process's number under /proc. */
struct confines confines_read(pid_t number);
char *command_to_restart(pid_t number, const char *numactl_options);

void confines_clear(struct confines *confines);

/* The node's CPUs that it could be given, as an array of int. */
GArray *confines_cpus_on(const struct confines *confines, const struct numa_node *node);
bool confines_allow_memory(const struct confines *confines, const struct numa_node *node);
bool confines_hold_to(const struct confines *confines, const struct numa_node *node);

/* Moves its threads to `cpus`, and its pages from the nodes in `from`. Either may be NULL. */
char *command_to_move(pid_t pid, const GArray *cpus, const GArray *from, int to);
