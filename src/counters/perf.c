#include "counters/perf.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "os/os.h"

enum {
    CLOCK_SLACK_NS = 2000000,
    CLOCK_DRIFT = 500, /* the perf clock and the monotonic one agree to one part in this many */
};

struct perf_event_attr perf_attr(const struct encoding *encoding, enum event_mode mode)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = encoding->type,
        .config = encoding->config[0],
        .config1 = encoding->config[1],
        .config2 = encoding->config[2],
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = true,
        .exclude_user = !(mode & EVENT_MODE_USER),
        .exclude_kernel = !(mode & EVENT_MODE_KERNEL),
        .exclude_hv = !(mode & EVENT_MODE_KERNEL),
    };
}

bool perf_read(int fd, struct perf_reading *reading)
{
    return os.read(fd, reading, sizeof *reading) == sizeof *reading;
}

struct perf_event_attr perf_bystander_attr(void)
{
    struct encoding nothing = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}};
    struct perf_event_attr attr = perf_attr(&nothing, EVENT_MODE_USER);
    attr.disabled = false;
    return attr;
}

bool perf_has_stopped(uint64_t elapsed_ns, uint64_t enabled_ns)
{
    return elapsed_ns > enabled_ns + CLOCK_SLACK_NS + elapsed_ns / CLOCK_DRIFT;
}

bool perf_drop_pmu_type(struct perf_event_attr *attr)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (!is_generic || !(attr->config >> PERF_PMU_TYPE_SHIFT) || pmu_cpu_vendor() != VENDOR_ARM)
        return false;
    attr->config &= PERF_HW_EVENT_MASK;
    return true;
}

int perf_try(struct perf_event_attr attr, int cpu)
{
    int fd = os.perf_event_open(&attr, cpu == PERF_THIS_THREAD ? 0 : -1, cpu, -1);
    if (fd < 0) {
        os_note_trial(errno, "a counter");
        return errno;
    }
    os.close(fd);
    return 0;
}

int perf_pick_cpu(const struct encoding *encoding)
{
    int current = sched_getcpu();
    if (encoding_covers(encoding, current))
        return current;
    g_autoptr(GArray) online = os_online_cpus(NULL);
    for (guint i = 0; online && i < online->len; i++)
        if (encoding_covers(encoding, g_array_index(online, int, i)))
            return g_array_index(online, int, i);
    return -1;
}

bool perf_allows_cpus(void)
{
    return !perf_try(perf_bystander_attr(), MAX(sched_getcpu(), 0));
}

struct perf_visit perf_visit(const struct encoding *encoding)
{
    struct perf_visit visit;
    cpu_set_t only;
    CPU_ZERO(&only);
    int cpu = perf_pick_cpu(encoding);
    CPU_SET(MAX(cpu, 0), &only);
    visit.has_moved = sched_getaffinity(0, sizeof visit.before, &visit.before) == 0 &&
                      sched_setaffinity(0, sizeof only, &only) == 0;
    return visit;
}

void perf_leave(const struct perf_visit *visit)
{
    if (visit->has_moved)
        sched_setaffinity(0, sizeof visit->before, &visit->before);
}

bool perf_check_mode(const struct event *event, enum event_mode mode, GError **error)
{
    uint64_t id = event_encoding(event, 0)->config[0];
    bool is_the_schedulers = id == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                             id == PERF_COUNT_SW_CPU_MIGRATIONS ||
                             id == PERF_COUNT_SW_CGROUP_SWITCHES;
    if (event->kind == EVENT_SOFTWARE && is_the_schedulers && mode == EVENT_MODE_USER)
        return fail(error, "%s happens only in the kernel; use the mode kernel or all",
                    event->name);
    return true;
}

bool perf_fail_no_pmu(const struct event *event, GError **error)
{
    return fail(error,
                "%s needs hardware counters, and this machine has none (the kernel found no PMU); "
                "in a virtual machine, turn on PMU pass-through, or use a software event such as "
                "cpu_clock or page_faults",
                event->name);
}

static bool fail_privilege(const struct event *event, const struct perf_event_attr *attr, int cpu,
                           GError **error)
{
    int64_t paranoid = os_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
    const char *where = cpu != PERF_THIS_THREAD ? " on whole CPUs"
                        : attr->exclude_kernel  ? ""
                                                : " in the kernel";
    return fail(error,
                "no permission to count %s%s (kernel.perf_event_paranoid is %" PRId64
                "); run as root or with CAP_PERFMON, and in a container allow perf_event_open",
                event->name, where, paranoid);
}

static bool fail_descriptors(const struct event *event, GError **error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    fail(error,
         "too few file descriptors to open %s: each event needs one for each CPU or thread, and "
         "the limit is %ju; raise it with `ulimit -n`",
         event->name, (uintmax_t)limit.rlim_cur);
    if (error)
        (*error)->code = EMFILE;
    return false;
}

/* The kernel has three error codes for all of these, so take demands away until it agrees. */
static bool fail_unsupported(const struct event *event, struct perf_event_attr attr, int cpu,
                             GError **error)
{
    if (event->pmus && attr.type <= PERF_TYPE_RAW && !pmu_core_count(event->pmus))
        return perf_fail_no_pmu(event, error);
    bool excludes = attr.exclude_user || attr.exclude_kernel;
    attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = false;
    if (excludes && !perf_try(attr, cpu))
        return fail(error, "%s cannot tell user mode from the kernel; use the mode all",
                    event->name);
    bool samples = attr.sample_period;
    attr.sample_period = attr.sample_type = attr.precise_ip = 0;
    if (samples && !perf_try(attr, cpu))
        return fail(error, "%s can be counted here, but cannot interrupt, so it cannot be sampled",
                    event->name);
    return fail(error, "this %s cannot count %s; `cpctrace events` lists what it can",
                event_is_hardware(event) ? "CPU" : "kernel", event->name);
}

bool perf_fail_open(const struct event *event, const struct perf_event_attr *attr, int cpu,
                    int cause, GError **error)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return fail_privilege(event, attr, cpu, error);
    case EMFILE:
        return fail_descriptors(event, error);
    case ENOENT:
    case EINVAL:
    case EOPNOTSUPP:
        return fail_unsupported(event, *attr, cpu, error);
    case ENOSYS:
        return fail(error, "this kernel has no perf events; it needs CONFIG_PERF_EVENTS");
    case EBUSY:
        return fail(error, "cannot count %s: another program has the PMU to itself", event->name);
    default:
        return fail_errno(error, cause, "cannot open %s on CPU %d", event->name, cpu);
    }
}
