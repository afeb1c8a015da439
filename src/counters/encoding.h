/* What an event's name resolves to: the numbers that perf_event_open takes. */
#pragma once

#include "counters/event.h"
#include "counters/pmu.h"

struct encoding {
    const struct pmu *pmu; /* NULL for a software event, or if the machine has no PMU */
    uint32_t type;
    uint64_t config[PMU_CONFIG_WORDS];
};

struct event {
    char *name;
    char *identity; /* the same for every spelling of a generic event */
    char *caveat;   /* how what is counted differs from what the name says, or NULL */
    enum event_kind kind;
    double scale; /* turns a count into the unit, as sysfs says; else 1 */
    char *unit;   /* or NULL */
    GArray
        *encodings; /* of struct encoding: one for each kind of core, or uncore unit, that has it */
    GPtrArray *pmus; /* all of the machine's; NULL for a software event */
};

static inline struct encoding *event_encoding(const struct event *event, guint index)
{
    return &g_array_index(event->encodings, struct encoding, index);
}

static inline bool event_is_hardware(const struct event *event)
{
    return event->kind != EVENT_CLOCK && event->kind != EVENT_SOFTWARE;
}

static inline bool encoding_covers(const struct encoding *encoding, int cpu)
{
    return !encoding->pmu || pmu_covers(encoding->pmu, cpu);
}

/* The `identity` of the event that a name would resolve to, without resolving it. */
char *event_identity(const char *name);

/* The kind of an event that is not generic, from the words in its folded name. */
enum event_kind event_guess_kind(const char *name);

/* Every name that might be counted here, unsorted and perhaps repeated. May load libpfm4. */
GPtrArray *event_candidate_names(void);
