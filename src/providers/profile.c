/* profile-N fires on every CPU, and tick-N on one, at a rate such as 97, 97hz or 10ms. */
#include <string.h>

#include "providers/overflow.h"

enum {
    SHORTEST_INTERVAL_NS = 200000,
    /* A tick's timer runs this often, within the limits below: see tick_is_due(). */
    TICK_PERIOD_NS = 10000000,
    FEWEST_TICK_PERIODS = 2,
    MOST_TICK_PERIODS = 100,
};

static const char *const listed[] = {
    "profile-97",   "profile-199",  "profile-499", "profile-997", "profile-1999",
    "profile-4001", "profile-4999", "tick-1",      "tick-10",     "tick-100",
    "tick-500",     "tick-1000",    "tick-5000",
};

static bool is_tick(const char *name)
{
    return g_str_has_prefix(name, "tick-");
}

static int64_t interval_of(const char *name)
{
    return interval_parse(strchr(name, '-') + 1);
}

static void offer(struct catalog *catalog, const struct description *description, const char *name)
{
    catalog_offer(catalog, &provider_profile, description,
                  (const char *[]){"profile", "", "", name});
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    const char *name = description->parts[PART_NAME];
    if (description_has_glob(description, PART_NAME)) {
        for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
            offer(catalog, description, listed[i]);
    } else if (is_tick(name) || g_str_has_prefix(name, "profile-")) {
        if (!interval_of(name))
            return fail(error, "%s does not end in a rate such as 97hz, 10ms or 1s", name);
        if (interval_of(name) < SHORTEST_INTERVAL_NS)
            return fail(error,
                        "%s is faster than the limit of one firing in 200us; for more, use "
                        "cpc:::cpu_clock-all-NANOSECONDS",
                        name);
        offer(catalog, description, name);
    }
    return true;
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    struct event *clock = event_resolve("cpu_clock", NULL, error);
    if (!clock)
        return false;
    catalog_keep(catalog, clock, (GDestroyNotify)event_unref);
    FOR_EACH(struct probe, probe, probes) {
        uint64_t interval = interval_of(probe->parts[PART_NAME]);
        uint64_t periods =
            is_tick(probe->parts[PART_NAME])
                ? CLAMP(interval / TICK_PERIOD_NS, FEWEST_TICK_PERIODS, MOST_TICK_PERIODS)
                : 0;
        struct event_spec spec = {clock, EVENT_MODE_ALL, interval / MAX(periods, 1)};
        if (!overflow_plan(catalog, probe, spec, periods, error))
            return false;
    }
    return true;
}

const struct provider provider_profile = {"profile", provide, overflow_typed_argument, plan,
                                          overflow_attach};
