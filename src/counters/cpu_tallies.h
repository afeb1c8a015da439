/* A roster counted on every CPU and socket, while CPUs come and go. */
#pragma once

#include "counters/tally.h"

struct cpu_row {
    struct place place;
    const char *core;      /* the name of its kind of core on a hybrid CPU, or else NULL */
    struct figure *latest; /* for each entry: the last interval's */
    struct figure *totals;
    bool is_in_latest; /* it was counted in the last interval */
    bool went_offline; /* during it */
    bool came_online;  /* during it, and is counted from its end */
    bool was_counted;
    struct tally *tally;
};

struct cpu_tallies {
    struct roster *roster;
    GPtrArray *rows; /* of struct cpu_row: the chosen CPUs that there can be, and then sockets */
    GPtrArray *pmus;
};

/* `chosen` is an array of int, or NULL for all CPUs. */
struct cpu_tallies *cpu_tallies_new(struct roster *roster, const GArray *chosen, GError **error);
void cpu_tallies_free(struct cpu_tallies *tallies);

/* Stopping gives up the counters and the descriptors. Totals are kept. */
bool cpu_tallies_start(struct cpu_tallies *tallies, GError **error);
void cpu_tallies_stop(struct cpu_tallies *tallies);

/* Ends an interval. */
bool cpu_tallies_read(struct cpu_tallies *tallies, GError **error);

/* What to tell the user if the row's CPU came or went in the last interval, or NULL. To be freed.
 */
char *cpu_row_describe_change(const struct cpu_row *row);
