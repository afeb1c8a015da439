/* One probe's perf event on one CPU. */
#include <errno.h>

#include "counters/probe.h"
#include "counters/ring.h"
#include "os/os.h"

enum {
    STACK_RING_PAGES = 8, /* the samples that wake the governor are tiny, unless they hold stacks */
};

struct throttle_record {
    struct perf_event_header header;
    uint64_t time;
};

static bool fail_call(const struct counter *counter, const char *verb, GError **error)
{
    return fail_errno(error, errno, "cannot %s %s on CPU %d", verb, counter->probe->request.label,
                      counter->cpu);
}

bool counter_open(struct counter *counter, GError **error)
{
    struct probe *probe = counter->probe;
    const struct sampler_request *request = &probe->request;
    const struct setup *setup = setup_on_cpu(probe->setups, counter->cpu);
    if (!setup)
        return true;
    uint64_t stride = budget_stride(probe->shortest_period, request->count, setup->step);
    int leader_fd;
    int fd = setup_open(setup, stride * request->count, counter->cpu, &leader_fd);
    probe->awaits_cpu |= fd < 0 && errno == ENODEV;
    if (fd < 0)
        return errno == ENODEV ||
               perf_fail_open(request->event, &setup->attr, counter->cpu, errno, error);

    *counter = (struct counter){
        .probe = probe,
        .cpu = counter->cpu,
        .cell = counter->cell,
        .fd = fd,
        .leader_fd = leader_fd,
        .demand = {.rate = probe->pace,
                   .count = request->count,
                   .least_stride = stride,
                   .step = setup->step,
                   .stride = stride},
    };
    *counter->cell = (struct sampler_cell){.count = request->count,
                                           .stride = stride,
                                           .counts_time = request->event->kind == EVENT_CLOCK};
    if (request->event->kind == EVENT_SOFTWARE)
        return true;
    bool holds_stacks = setup->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
    counter->ring = ring_map(fd, holds_stacks ? STACK_RING_PAGES : 1);
    if (!counter->ring && errno == EPERM)
        return fail(error,
                    "too little lockable memory for %s; raise the limit with `ulimit -l`, or "
                    "kernel.perf_event_mlock_kb",
                    request->label);
    return counter->ring || fail_call(counter, "map a buffer for", error);
}

bool counter_attach(struct counter *counter, GError **error)
{
    return !os.ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, counter->probe->program_fd) ||
           fail_call(counter, "attach the program of", error);
}

/* A group is enabled, and pinned, through its leader. */
static int group_fd(const struct counter *counter)
{
    return counter->leader_fd >= 0 ? counter->leader_fd : counter->fd;
}

bool counter_enable(struct counter *counter, GError **error)
{
    if (os.ioctl(group_fd(counter), PERF_EVENT_IOC_ENABLE, 0))
        return fail_call(counter, "start", error);
    counter->checked_at = counter->reviewed.ns = os_now();
    return true;
}

void counter_disable(struct counter *counter)
{
    os.ioctl(group_fd(counter), PERF_EVENT_IOC_DISABLE, 0);
}

static void note_period(struct counter *counter)
{
    struct sampler_account *account = &counter->probe->account;
    account->longest_period = MAX(account->longest_period, counter->cell->stride * account->count);
}

bool counter_restart(struct counter *counter, GError **error)
{
    uint64_t period = counter->demand.stride * counter->demand.count;
    bool is_change = counter->demand.stride != counter->cell->stride;
    if (counter->checked_at)
        note_period(counter);
    /* Before and after, for the firing that comes in between. */
    counter->cell->changes += is_change;
    if (os.ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period))
        return fail_call(counter, "change the period of", error);
    counter->cell->stride = counter->demand.stride;
    counter->cell->changes += is_change;
    return true;
}

static void end_throttling(struct counter *counter, uint64_t duration)
{
    struct sampler_account *account = &counter->probe->account;
    /* A clock that is restarted before its next firing was due has missed nothing. */
    if (!account->is_clock || duration >= counter->cell->stride * account->count)
        account->throttled_ns += duration;
    counter->throttled_at = 0;
}

bool counter_drain(struct counter *counter)
{
    for (const struct perf_event_header *header;
         counter->ring && (header = ring_next(counter->ring));) {
        const struct throttle_record *record = (const void *)header;
        if (header->type == PERF_RECORD_THROTTLE) {
            counter->throttled_at = record->time;
            counter->throttle_seen_at = os_now();
        } else if (header->type == PERF_RECORD_UNTHROTTLE && counter->throttled_at) {
            end_throttling(counter, record->time - counter->throttled_at);
        } else if (header->type == PERF_RECORD_LOST) {
            counter->probe->account.throttled_known = false;
        }
    }
    return counter->throttled_at;
}

enum counter_health counter_check(struct counter *counter, uint64_t now, uint64_t *stopped_ns)
{
    struct perf_reading reading;
    if (!perf_read(group_fd(counter), &reading))
        return COUNTER_DISPLACED;
    uint64_t elapsed = now - MIN(now, counter->checked_at);
    uint64_t enabled = reading.enabled_ns - counter->checked_enabled_ns;
    if (perf_has_stopped(elapsed, enabled)) {
        *stopped_ns = elapsed - enabled;
        return COUNTER_DETACHED;
    }
    counter->checked_at = os_now();
    counter->checked_enabled_ns = reading.enabled_ns;
    return COUNTER_COUNTING;
}

static void settle_account(struct counter *counter)
{
    struct sampler_account *account = &counter->probe->account;
    const volatile struct sampler_cell *cell = counter->cell;
    if (counter_drain(counter))
        end_throttling(counter, os_now() - counter->throttle_seen_at);
    note_period(counter);
    account->firings += cell->firings;
    account->periods += cell->periods;
    account->repaired += cell->repaired;
    account->lengthened += cell->lengthened;

    struct perf_reading reading;
    if (!perf_read(counter->fd, &reading)) {
        account->events_known = false;
        return;
    }
    uint64_t events = account->is_clock ? reading.enabled_ns : reading.count;
    uint64_t periods = events / account->count;
    account->events += events;
    /* Less than the period in force is what any sampling leaves over. */
    if (periods > cell->periods + cell->stride)
        account->undelivered += periods - cell->periods;
}

void counter_close(struct counter *counter)
{
    if (counter->checked_at)
        settle_account(counter);
    g_clear_pointer(&counter->ring, ring_free);
    os.close(counter->fd);
    if (counter->leader_fd >= 0)
        os.close(counter->leader_fd);
    counter->fd = -1;
}
