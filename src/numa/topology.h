/* The machine's nodes. Elsewhere in this folder a node is an index into `nodes`, not its id. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { NO_NODE = -1 };

struct numa_node {
    int id;
    char *cpu_list;
    GArray *cpus;      /* of int */
    GArray *distances; /* of int, by node; empty if the kernel does not say */
    char *meminfo;
    uint64_t busy_ns; /* its CPUs' since they started */
};

struct topology {
    int count;
    struct numa_node *nodes;
    GArray *node_of_cpu;
    uint64_t block_size;
    GHashTable *node_of_block; /* read when it is first needed */
};

/* A kernel without NUMA has one node. */
struct topology *topology_read(GError **error);
void topology_free(struct topology *topology);

/* Reads again what changes: CPUs, their busy time, and memory. */
void topology_refresh(struct topology *topology);

/* These give NO_NODE if they do not know. */
int topology_node_by_id(const struct topology *topology, int id);
int topology_node_of_cpu(const struct topology *topology, int cpu);
int topology_node_of_address(struct topology *topology, uint64_t physical_address);
/* The only node besides this one. */
int topology_other_node(const struct topology *topology, int node);

/* A line of the node's meminfo, such as "MemFree", in bytes. */
uint64_t node_memory(const struct numa_node *node, const char *name);

/* The kernel's counts of CPU time are in ticks. */
uint64_t ticks_to_ns(uint64_t ticks);
