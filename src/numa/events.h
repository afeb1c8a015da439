/* Which of this CPU's events can serve each feed. */
#pragma once

#include "counters/event.h"
#include "numa/observation.h"

enum precision { PRECISION_NORMAL, PRECISION_HIGH, PRECISION_LOW };

struct event_choice {
    enum feed feed;
    unsigned vendors; /* of enum cpu_vendor */
    const char *name, *mask;
    uint64_t period;     /* at normal precision */
    const char *meaning; /* of a sampled load */
};

/* The next choice for the feed that suits this CPU, the best first; start from NULL. */
const struct event_choice *event_choice_next(enum feed feed, const struct event_choice *last);

uint64_t event_choice_period(const struct event_choice *choice, enum precision precision);

/* The most samples a second that one CPU should give. */
unsigned feed_rate(enum feed feed, enum precision precision, unsigned cpus);
