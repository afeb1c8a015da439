/* What enters the kernel on each CPU, as far as the kernel counts it: faults and interrupts. */
#pragma once

#include "counters/cpu_tallies.h"

struct trap_count {
    bool is_known; /* in the last interval */
    uint64_t latest, total;
    bool has_reading;
    uint32_t reading;
};

struct trap {
    char *vector;        /* as in /proc/interrupts; NULL for a fault */
    char *name;          /* without blanks */
    const char *absence; /* why there are no counts, or NULL */
    bool is_always_shown;
    struct trap_count counts[]; /* by CPU */
};

struct traps {
    GPtrArray *kinds; /* of struct trap */
    int cpu_limit;
    struct roster *roster;
    struct cpu_tallies *tallies; /* whose rows say which CPUs there are */
};

/* Starts counting. `chosen` is as for cpu_tallies_new(). */
struct traps *traps_new(const GArray *chosen, GError **error);
void traps_free(struct traps *traps);

/* Ends an interval. */
bool traps_read(struct traps *traps, GError **error);
