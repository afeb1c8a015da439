/* What was counted, by either method, summed as the table will show it. */
#pragma once

#include "funcs/inventory.h"
#include "funcs/measures.h"

struct tally {
    const struct candidate *function;
    const struct candidate *caller; /* NULL unless that is the breakdown, and one is known */
    pid_t tid;                      /* 0 likewise */

    uint64_t calls;
    uint64_t untimed;    /* of those: counted and no more */
    uint64_t unreturned; /* left by a longjmp, an exception or a switch of stacks */
    uint64_t unfinished; /* still running at the end */
    uint64_t calls_made;
    unsigned reasons; /* of enum agent_reason, for the untimed */
    double inclusive[AGENT_MOST_VALUES], exclusive[AGENT_MOST_VALUES]; /* time is in ns */
};

struct tallies {
    struct inventory *inventory;
    const struct measures *measures;
    GHashTable *set;
    double costs[COST_KINDS][AGENT_MOST_VALUES]; /* that the agent has subtracted */
};

void tallies_init(struct tallies *tallies, struct inventory *inventory,
                  const struct measures *measures);

/* The one to add to. */
struct tally *tallies_find(struct tallies *tallies, const struct candidate *function,
                           const struct candidate *caller, pid_t tid);

/* The same moment by both clocks. */
struct moment {
    uint64_t tick, ns;
};

struct moment moment_now(void);

/* Adds what the agents have counted. Fails, after that, if a thread lost its counters. */
bool tallies_harvest(struct tallies *tallies, struct agent_shared *shared, struct moment start,
                     struct moment end, GError **error);
