/*
 * The events that are counted together, each tried once to learn how it opens here. A tally
 * (counters/tally.h) then counts a roster on one CPU, socket or thread.
 *
 * Counted events are not pinned: they give way to scripts' probes, and the kernel rotates them.
 */
#pragma once

#include "counters/figure.h"

enum roster_scope { SCOPE_CPUS, SCOPE_THREADS };

struct roster_entry {
    char *name;
    char *mask;
    struct event_spec spec; /* in the mode that is really counted; no event if it is absent */
    char *absence;          /* why it cannot be counted here, or NULL */
    GArray *encodings;      /* of struct encoding: those that open */
    bool is_per_socket;
    bool lacks_some_cores;
    bool has_moved, has_met_loop;
};

struct roster {
    enum roster_scope scope;
    GPtrArray *entries;
};

struct roster *roster_new(enum roster_scope scope);
void roster_free(struct roster *roster);

/*
 * Each returns the entry's index. An event that cannot be counted still gets one, with `absence`
 * set. One that cannot tell modes apart, or happens only in the kernel, is counted in both.
 */
unsigned roster_add(struct roster *roster, const char *name, const char *mask,
                    enum event_mode mode);
unsigned roster_find_or_add(struct roster *roster, const char *name, enum event_mode mode);

static inline struct roster_entry *roster_entry(const struct roster *roster, unsigned index)
{
    return roster->entries->pdata[index];
}

/* For counting the entry with one of its encodings; disabled. */
struct perf_event_attr roster_attr(const struct roster_entry *entry,
                                   const struct encoding *encoding);

/* Intel's top-down fractions open only in a group that the event `slots` leads. */
bool roster_needs_leader(const struct encoding *encoding, struct encoding *leader);

/*
 * Whether the entry's zeros are results. A core's counter must first have moved, be it only in
 * the known loop, which this runs once if need be.
 */
bool roster_believes_zero(struct roster_entry *entry);
