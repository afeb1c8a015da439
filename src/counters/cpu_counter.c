#include "counters/cpu_counter.h"

#include <errno.h>

#include "counters/perf.h"
#include "os/os.h"

struct cpu_counter {
    char *name;
    struct event_spec spec;
    GArray *fds; /* by CPU */
    bool exposes_faults;
};

static bool check_mode(const struct event_spec *spec, GError **error)
{
    if (event_kind(spec->event) == EVENT_CLOCK && spec->mode != EVENT_MODE_ALL)
        return fail(error, "%s counts user and kernel time together; leave out the mode",
                    event_name(spec->event));
    return perf_check_mode(spec->event, spec->mode, error);
}

static bool check_opens(const struct event_spec *spec, GError **error)
{
    const struct encoding *encoding = event_encoding(spec->event, 0);
    struct perf_event_attr attr = perf_attr(encoding, spec->mode);
    int cpu = perf_pick_cpu(encoding);
    int cause = cpu < 0 ? 0 : perf_try(attr, cpu);
    return !cause || perf_fail_open(spec->event, &attr, cpu, cause, error);
}

struct cpu_counter *cpu_counter_new(const char *name, GError **error)
{
    struct event_spec spec;
    if (!event_parse_counter(name, &spec, error))
        return NULL;
    struct cpu_counter *counter = g_new(struct cpu_counter, 1);
    *counter =
        (struct cpu_counter){g_strdup(name), spec, g_array_new(false, false, sizeof(int)), false};
    if (!check_mode(&spec, error) || !check_opens(&spec, error))
        g_clear_pointer(&counter, cpu_counter_free);
    return counter;
}

void cpu_counter_free(struct cpu_counter *counter)
{
    for (guint cpu = 0; cpu < counter->fds->len; cpu++)
        if (cpu_counter_fd(counter, (int)cpu) >= 0)
            os.close(cpu_counter_fd(counter, (int)cpu));
    g_array_unref(counter->fds);
    event_unref(counter->spec.event);
    g_free(counter->name);
    g_free(counter);
}

bool cpu_counter_expose_faults(struct cpu_counter *counter)
{
    struct perf_event_attr attr = perf_attr(event_encoding(counter->spec.event, 0), EVENT_MODE_ALL);
    counter->exposes_faults =
        attr.type == PERF_TYPE_SOFTWARE &&
        (attr.config == PERF_COUNT_SW_PAGE_FAULTS || attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN);
    return counter->exposes_faults;
}

bool cpu_counter_attach(const struct cpu_counter *counter, int program_fd, GError **error)
{
    for (guint cpu = 0; cpu < counter->fds->len; cpu++) {
        int fd = cpu_counter_fd(counter, (int)cpu);
        if (fd >= 0 && os.ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0)
            return fail_errno(error, errno, "cannot attach a program to %s", counter->name);
    }
    return true;
}

static bool open_on(struct cpu_counter *counter, int cpu, GError **error)
{
    const struct event *event = counter->spec.event;
    guint kind = 0;
    while (kind < event->encodings->len && !encoding_covers(event_encoding(event, kind), cpu))
        kind++;
    if (kind == event->encodings->len)
        return fail(error, "CPU %d cannot count %s, so a thread's count would miss its time there",
                    cpu, counter->name);
    struct perf_event_attr attr = perf_attr(event_encoding(event, kind), counter->spec.mode);
    attr.disabled = false;
    attr.pinned = true;
    attr.sample_period = counter->exposes_faults;
    int fd = os.perf_event_open(&attr, -1, cpu, -1);
    if (fd < 0)
        return perf_fail_open(event, &attr, cpu, errno, error);
    while (counter->fds->len < (guint)cpu)
        g_array_append_vals(counter->fds, &(int){-1}, 1);
    g_array_append_val(counter->fds, fd);
    return perf_read(fd, &(struct perf_reading){0}) ||
           fail(error,
                "%s does not fit: CPU %d has no counter free for it; count fewer events at once",
                counter->name, cpu);
}

bool cpu_counter_open(struct cpu_counter *counter, GError **error)
{
    g_autoptr(GArray) cpus = os_online_cpus(error);
    for (guint i = 0; cpus && i < cpus->len; i++)
        if (!open_on(counter, g_array_index(cpus, int, i), error))
            return false;
    return cpus != NULL;
}

int cpu_counter_fd(const struct cpu_counter *counter, int cpu)
{
    return (guint)cpu < counter->fds->len ? g_array_index(counter->fds, int, cpu) : -1;
}

static bool has_moved(const struct cpu_counter *counter)
{
    struct perf_reading reading;
    for (int cpu = 0; cpu < (int)counter->fds->len; cpu++)
        if (cpu_counter_fd(counter, cpu) >= 0 &&
            (!perf_read(cpu_counter_fd(counter, cpu), &reading) || reading.count))
            return true;
    return false;
}

char *cpu_counter_notice(const struct cpu_counter *counter)
{
    const struct event *event = counter->spec.event;
    const char *remark =
        event_is_hardware(event) && !has_moved(counter) ? PERF_NEVER_MOVED : event->caveat;
    return remark ? g_strdup_printf("cpcread(\"%s\"): %s", counter->name, remark) : NULL;
}
