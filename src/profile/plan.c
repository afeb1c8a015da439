#include "profile/plan.h"

#include <math.h>

#include "counters/alias.h"
#include "counters/minimum.h"
#include "counters/perf.h"

enum { LOW, NORMAL, HIGH, LEVELS };

static const char *const level_names[LEVELS] = {"lo", "on", "hi"};

/* Primes, so that samples do not fall into step with a loop. */
static const uint64_t periods[][LEVELS] = {
    [EVENT_CLOCK] = {100003000, 10007000, 997000},
    [EVENT_SOFTWARE] = {1009, 101, 11},
    [EVENT_CONSTANT] = {200000033, 20000003, 2000003},
    [EVENT_COMMON] = {1000003, 100003, 10007},
    [EVENT_RARE] = {100003, 10007, 1009},
};

static int level_of(const char *rate)
{
    for (int level = 0; level < LEVELS; level++)
        if (g_str_equal(rate, level_names[level]))
            return level;
    return -1;
}

bool plan_parse_interval(const char *text, uint64_t *ns, GError **error)
{
    char *end;
    double milliseconds = g_ascii_strtod(text, &end);
    int level = level_of(text);
    if (level >= 0 && level < LEVELS)
        *ns = periods[EVENT_CLOCK][level];
    else if (g_str_equal(text, "off"))
        *ns = 0;
    else if (!*end && milliseconds >= 0.01 && milliseconds <= 1e6)
        *ns = llround(milliseconds * 1e6);
    else
        return fail(error, "-p takes on, hi, lo, off or milliseconds from 0.01 up, not '%s'", text);
    return true;
}

static uint64_t count_of(const char *rate)
{
    guint64 count = 0;
    g_ascii_string_to_unsigned(rate, 10, 1, UINT64_C(1000000000000000000), &count, NULL);
    return count;
}

static void clear_wish(void *wish)
{
    g_free(((struct wish *)wish)->event);
    g_free(((struct wish *)wish)->rate);
}

GArray *plan_new_wishes(void)
{
    GArray *wishes = g_array_new(false, false, sizeof(struct wish));
    g_array_set_clear_func(wishes, clear_wish);
    return wishes;
}

bool plan_parse_wishes(const char *text, GArray *wishes, GError **error)
{
    g_auto(GStrv) words = g_strsplit(*text ? text : ",", ",", -1);
    for (char **word = words; *word; word += word[1] ? 2 : 1) {
        const char *rate = word[1] && *word[1] ? word[1] : "on";
        if (!**word)
            return fail(error, "-h takes EVENT,RATE[,EVENT,RATE]..., not '%s'", text);
        if (level_of(rate) < 0 && !g_str_equal(rate, "auto") && !count_of(rate))
            return fail(error, "the RATE of %s is lo, on, hi, auto or a count, not '%s'", *word,
                        rate);
        g_array_append_vals(wishes, &(struct wish){g_strdup(*word), g_strdup(rate)}, 1);
    }
    return true;
}

static bool resolve(struct planned_event *event, GError **error)
{
    const char *mode = strchrnul(event->name, '-');
    g_autofree char *bare = g_strndup(event->name, mode - event->name);
    for (const char *const *name = alias_events(bare); name; name++) {
        g_free(event->alias_of);
        event->alias_of = g_strconcat(*name, mode, NULL);
        if (event_parse_counter(event->alias_of, &event->spec, name[1] ? NULL : error) || !name[1])
            return event->spec.event;
    }
    return event_parse_counter(event->name, &event->spec, error);
}

/* The message names an event that the user did not write. Returns false. */
static bool blame_alias(const struct planned_event *event, GError **error)
{
    if (event->alias_of)
        g_prefix_error(error, "%s: ", event->name);
    return false;
}

static uint64_t period_for(const char *rate, enum event_kind kind, uint64_t interval_ns)
{
    double slowness = interval_ns ? (double)interval_ns / (double)periods[EVENT_CLOCK][NORMAL] : 1;
    return level_of(rate) >= 0 ? periods[kind][level_of(rate)]
                               : (uint64_t)((double)periods[kind][NORMAL] * slowness) | 1;
}

static bool add_event(struct plan *plan, struct wish wish, uint64_t interval_ns,
                      const struct minimums *minimums, GError **error)
{
    if (plan->event_count == PROFILE_MOST_EVENTS)
        return fail(error, "an experiment can have at most %d events", PROFILE_MOST_EVENTS);
    for (unsigned i = 0; i < plan->event_count; i++)
        if (g_str_equal(plan->events[i].name, wish.event))
            return fail(error, "%s is asked for twice", wish.event);
    struct planned_event *event = &plan->events[plan->event_count++];
    event->name = g_strdup(wish.event);
    if (!resolve(event, error))
        return blame_alias(event, error);
    struct event_spec *spec = &event->spec;
    spec->count = count_of(wish.rate);
    if (!spec->count)
        spec->count = MAX(period_for(wish.rate, event_kind(spec->event), interval_ns),
                          minimums_get(minimums, spec->event));
    return minimums_check(minimums, spec, error);
}

bool plan_choose_events(struct plan *plan, uint64_t interval_ns, const GArray *wishes,
                        GError **error)
{
    struct minimums *minimums = minimums_load(error);
    if (!minimums)
        return false;
    g_autofree char *interval = g_strdup_printf("%lu", interval_ns);
    bool is_chosen =
        !interval_ns || add_event(plan, (struct wish){"cpu_clock", interval}, 0, minimums, error);
    for (guint i = 0; is_chosen && i < wishes->len; i++)
        is_chosen =
            add_event(plan, g_array_index(wishes, struct wish, i), interval_ns, minimums, error);
    minimums_free(minimums);
    return is_chosen;
}

static void add_channel(struct plan *plan, unsigned event, struct sampler_request request)
{
    plan->channels[plan->channel_count++] = (struct channel){.event = event, .request = request};
    plan->events[event].has_data |= request.fields != 0;
}

static bool add_channels(struct plan *plan, unsigned index, struct sampler_request request,
                         GError **error)
{
    static const char *const finished_faults[] = {"minor_faults", "major_faults"};
    struct sampler_request with_data = request;
    with_data.fields = EVENT_FIELD_ADDRESS | EVENT_FIELD_PAGE_SIZE;
    g_autofree char *faults = event_identity("page_faults");
    if (!g_str_equal(request.event->identity, faults)) {
        add_channel(plan, index, sampler_check(&with_data, NULL) ? with_data : request);
        return true;
    }
    /* page_faults comes before there is a page to have a size, so its data is taken as they end. */
    add_channel(plan, index, request);
    with_data.takes_stacks = false;
    for (size_t i = 0; i < G_N_ELEMENTS(finished_faults); i++) {
        with_data.event = event_resolve(finished_faults[i], NULL, error);
        if (!with_data.event)
            return false;
        add_channel(plan, index, with_data);
    }
    return true;
}

bool plan_choose_channels(struct plan *plan, enum event_mode allowed, bool is_per_thread,
                          GError **error)
{
    for (unsigned i = 0; i < plan->event_count; i++) {
        struct planned_event *event = &plan->events[i];
        enum event_mode mode = event->spec.mode & allowed;
        if (!mode || (mode != event->spec.mode && !perf_check_mode(event->spec.event, mode, NULL)))
            return fail(error, "sampling %s in the kernel needs root, or CAP_BPF and CAP_PERFMON",
                        event->name);
        event->lacks_kernel = mode == EVENT_MODE_USER;
        struct sampler_request request = {.label = event->name,
                                          .event = event_ref(event->spec.event),
                                          .mode = mode,
                                          .count = event->spec.count,
                                          .takes_stacks = true,
                                          .wants_precision = true,
                                          .is_per_thread = is_per_thread};
        if (!add_channels(plan, i, request, error) || !sampler_check(&request, error))
            return blame_alias(event, error);
    }
    return true;
}

void plan_clear(struct plan *plan)
{
    for (unsigned i = 0; i < plan->channel_count; i++)
        event_unref(plan->channels[i].request.event);
    for (unsigned i = 0; i < plan->event_count; i++) {
        event_unref(plan->events[i].spec.event);
        g_free(plan->events[i].name);
        g_free(plan->events[i].alias_of);
    }
}

bool plan_wants_data(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->event_count; i++)
        if (plan->events[i].has_data)
            return true;
    return false;
}

const char *channel_describe_precision(const struct channel *channel)
{
    const struct event *event = channel->request.event;
    const struct pmu *pmu = event_encoding(event, 0)->pmu;
    if (event->kind == EVENT_CLOCK)
        return "at a timer's interrupt";
    if (event->kind == EVENT_SOFTWARE)
        return "at the very instruction";
    if (channel->precision >= 2 || (pmu && g_str_has_prefix(pmu->name, "ibs_")))
        return "precise, at the very instruction";
    return channel->precision ? "precise, but one instruction late"
                              : "not precise: the interrupt may come some instructions late";
}
