/* What is measured: time, which is always kept, and one pinned group of events for each thread. */
#pragma once

#include "agent/shared.h"
#include "counters/event.h"

/* Index 0 is time, which has no event. */
struct measures {
    unsigned count;
    struct event_spec specs[AGENT_MOST_VALUES];
    char *names[AGENT_MOST_VALUES];      /* as the user wrote them */
    char *full_names[AGENT_MOST_VALUES]; /* with their modes */
    struct perf_event_attr attrs[AGENT_MOST_VALUES];
    unsigned shown_count, shown[AGENT_MOST_VALUES]; /* in the user's order */
    char *notice;                                   /* about default events that are left out */
};

/* With no names, the default events that this machine can count. Clear it even after a failure. */
bool measures_choose(struct measures *measures, GPtrArray *names, GError **error);
void measures_clear(struct measures *measures);
