#include "funcs/measures.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "base/arena.h"
#include "counters/name.h"
#include "counters/perf.h"
#include "os/os.h"

/* A thread's event counts on one kind of core only. */
static const struct encoding *choose_encoding(const struct event *event, GError **error)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (guint i = 0; i < event->encodings->len; i++) {
        bool covers = true;
        for (int cpu = 0; cpu < CPU_SETSIZE && covers; cpu++)
            covers = !CPU_ISSET(cpu, &allowed) || encoding_covers(event_encoding(event, i), cpu);
        if (covers)
            return event_encoding(event, i);
    }
    fail(error,
         "no one counter has %s on all the CPUs that the command may use; keep it to one kind of "
         "core with `taskset -c CPUS cpctrace funcstat ...`",
         event->name);
    return NULL;
}

static struct perf_event_attr attr_for(const struct event_spec *spec,
                                       const struct encoding *encoding, bool is_leader)
{
    /* Clocks ignore the mode, and user mode needs no privilege. */
    struct perf_event_attr attr =
        perf_attr(encoding, spec->event->kind == EVENT_CLOCK ? EVENT_MODE_USER : spec->mode);
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    attr.pinned = attr.disabled = is_leader;
    uint64_t config[PMU_CONFIG_WORDS] = {0};
    if (encoding->pmu && pmu_set_field(encoding->pmu, "rdpmc", 1, config, NULL))
        attr.config1 |= config[1];
    return attr;
}

static bool fail_open(const struct measures *measures, unsigned index, int cause, GError **error)
{
    const struct event_spec *spec = &measures->specs[index];
    struct perf_event_attr alone = measures->attrs[index];
    if (cause == EACCES || cause == EPERM)
        return fail(error,
                    "no permission to count %s%s (kernel.perf_event_paranoid is %" PRId64
                    "); run as root or with CAP_PERFMON, or use -e time",
                    spec->event->name, alone.exclude_kernel ? "" : " in the kernel",
                    os_read_number("/proc/sys/kernel/perf_event_paranoid", 2));
    /* A default event that fails is only left out. */
    os_note_trial(cause, "a counter");
    if (os_is_shortage(cause))
        return fail_errno(error, cause, "cannot open %s", spec->event->name);
    if (perf_try(alone, PERF_THIS_THREAD))
        return perf_fail_open(spec->event, &alone, sched_getcpu(), cause, error);
    return fail(error, "no counter is free for %s; measure fewer events at a time",
                spec->event->name);
}

/* On this thread, as the agent will on the program's. A pinned group that does not fit opens. */
static bool try_group(struct measures *measures, GError **error)
{
    int fds[AGENT_MOST_VALUES];
    unsigned opened = 1;
    while (opened < measures->count &&
           (fds[opened] =
                os.perf_event_open(&measures->attrs[opened], 0, -1, opened > 1 ? fds[1] : -1)) >= 0)
        opened++;
    uint64_t reading[2 * AGENT_MOST_VALUES];
    bool is_enabled =
        opened > 1 && opened == measures->count && os.ioctl(fds[1], PERF_EVENT_IOC_ENABLE, 0) == 0;
    int cause = is_enabled ? EBUSY : errno;
    bool fits = is_enabled && os.read(fds[1], reading, sizeof reading) > 0;
    for (unsigned i = 1; i < opened; i++)
        os.close(fds[i]);
    return fits || fail_open(measures, MIN(opened, measures->count - 1), cause, error);
}

/* Functions are user code, so that is the default mode wherever the event has it. */
static char *parse(const char *name, struct event_spec *spec, GError **error)
{
    if (!event_parse_counter(name, spec, error))
        return NULL;
    if (!name_equal(name, spec->event->name) || spec->event->kind == EVENT_CLOCK ||
        !perf_check_mode(spec->event, EVENT_MODE_USER, NULL))
        return g_strdup(name);
    spec->mode = EVENT_MODE_USER;
    return g_strconcat(name, "-user", NULL);
}

static void drop_last(struct measures *measures)
{
    unsigned last = --measures->count;
    g_clear_pointer(&measures->specs[last].event, event_unref);
    g_clear_pointer(&measures->names[last], g_free);
    g_clear_pointer(&measures->full_names[last], g_free);
}

static bool add_event(struct measures *measures, const char *name, GError **error)
{
    if (measures->count == AGENT_MOST_VALUES)
        return fail(error, "there can be at most %d events besides time", AGENT_MOST_EVENTS);
    unsigned index = measures->count++;
    struct event_spec *spec = &measures->specs[index];
    measures->names[index] = g_strdup(name);
    measures->full_names[index] = parse(name, spec, error);
    const struct encoding *encoding = spec->event ? choose_encoding(spec->event, error) : NULL;
    if (encoding)
        measures->attrs[index] = attr_for(spec, encoding, index == 1);
    if (encoding && try_group(measures, error))
        return true;
    drop_last(measures);
    return false;
}

static bool add(struct measures *measures, const char *name, GError **error)
{
    for (unsigned i = 0; i < measures->shown_count; i++)
        if (name_equal(name, measures->names[measures->shown[i]]))
            return fail(error, "the event %s is given twice", name);
    bool is_time = name_equal(name, "time");
    if (!is_time && !add_event(measures, name, error))
        return false;
    measures->shown[measures->shown_count++] = is_time ? 0 : measures->count - 1;
    return true;
}

bool measures_choose(struct measures *measures, GPtrArray *names, GError **error)
{
    static const char *const defaults[] = {"time", "cycles", "instructions", "cache_references",
                                           "cache_misses"};
    *measures = (struct measures){.count = 1, .names = {g_strdup("time")}};
    FOR_EACH(const char, name, names)
        if (!add(measures, name, error))
            return false;
    for (size_t i = 0; names->len == 0 && i < G_N_ELEMENTS(defaults); i++) {
        g_autoptr(GError) trouble = NULL;
        if (!add(measures, defaults[i], &trouble) && !measures->notice)
            measures->notice =
                g_strdup_printf("Default events are left out: %s.", trouble->message);
    }
    return true;
}

void measures_clear(struct measures *measures)
{
    while (measures->count)
        drop_last(measures);
    g_free(measures->notice);
}
