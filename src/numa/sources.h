/* The best evidence that this machine gives of who uses which memory, and why there is no more. */
#pragma once

#include "counters/cpu_stream.h"
#include "numa/events.h"
#include "numa/topology.h"

struct source {
    struct sources *sources;
    enum feed feed;
    struct cpu_stream *stream; /* or NULL */
    const struct event_choice *choice;
    char *absence;
    struct stream_account account; /* of the last interval */
};

struct sources {
    struct topology *topology;
    struct observer observer;
    enum precision precision;
    int epoll_fd; /* readable when it is time to read */
    struct source of[FEEDS];
    struct hint_faults *hint_faults; /* only in place of loads */
    char *hint_faults_absence;
    uint64_t lost_hint_pages;         /* in the last interval */
    struct thread_sampler *own_clock; /* the clock's feed, without privilege */
};

struct sources *sources_open(struct topology *topology, enum precision precision,
                             struct observer observer, GError **error);
void sources_free(struct sources *sources);

void sources_read(struct sources *sources);
bool sources_close_interval(struct sources *sources, GError **error);

/* Whether there are such figures: a counter that never moves may be one that cannot. */
bool sources_count_accesses(const struct sources *sources);
bool sources_count_instructions(const struct sources *sources);

static inline bool sources_sample_loads(const struct sources *sources)
{
    return sources->of[FEED_ACCESSES].stream;
}

static inline bool sources_sample_accesses(const struct sources *sources)
{
    return sources_sample_loads(sources) || sources->hint_faults;
}

/*
 * Takes stacks for just these feeds, a bit for each. The clock runs only while it is among them;
 * without privilege, only in `threads` (of pid_t). If it cannot, its `absence` says why.
 */
bool sources_take_stacks(struct sources *sources, unsigned feeds, const GArray *threads,
                         GError **error);
