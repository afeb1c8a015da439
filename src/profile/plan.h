/* What -p and -h ask for, and the perf events that will deliver it. */
#pragma once

#include "counters/sampler.h"
#include "output/profile.h"

struct planned_event {
    char *name;
    char *alias_of; /* or NULL */
    struct event_spec spec;
    bool has_data; /* set with the channels, as is the next */
    bool lacks_kernel;
};

/* One perf event. Its samples have stacks if it `takes_stacks`, and addresses if it has `fields`.
 */
struct channel {
    unsigned event;
    struct sampler_request request;
    uint64_t period; /* these two are set by whoever opens it */
    unsigned precision;
};

struct plan {
    struct planned_event events[PROFILE_MOST_EVENTS];
    unsigned event_count;
    struct channel channels[3 * PROFILE_MOST_EVENTS];
    unsigned channel_count;
};

/* An event and its RATE, as they were written. */
struct wish {
    char *event, *rate;
};

/* These two check the syntax alone. The interval of `off` is 0. `wishes` holds struct wish. */
bool plan_parse_interval(const char *text, uint64_t *ns, GError **error);
bool plan_parse_wishes(const char *text, GArray *wishes, GError **error);
GArray *plan_new_wishes(void);

/* For a zeroed plan, which must be cleared even after a failure. */
bool plan_choose_events(struct plan *plan, uint64_t interval_ns, const GArray *wishes,
                        GError **error);
bool plan_choose_channels(struct plan *plan, enum event_mode allowed, bool is_per_thread,
                          GError **error);
void plan_clear(struct plan *plan);

bool plan_wants_data(const struct plan *plan);

/* In words, how near to the instruction that caused an event its samples fall. */
const char *channel_describe_precision(const struct channel *channel);
