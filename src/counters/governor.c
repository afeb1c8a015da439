#include "counters/governor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/thread.h"
#include "counters/review.h"
#include "os/os.h"

enum {
    NS_PER_MS = 1000000,
    /* Seldom, because the governor's own instructions shift the firings of what is measured. */
    REVIEW_MS = 250,
    PENDING_REVIEW_MS = 25,
    /* Reading a counter interrupts its CPU, so that is done seldom, and only if it is silent. */
    PATROL_MS = 1000,
};

struct governor {
    pthread_t thread;
    bool has_thread;
    int epoll_fd;
    int stop_fds[2]; /* a pipe: unlike a write, closing it cannot fail */
    uint64_t reviewed_at;
    uint64_t patrolled_at;
    bool lacks_counters;
};

/* Takes the error. The other probes stay governed until sampling is stopped. */
static void report_failure(struct sampler *sampler, GError *error)
{
    if (sampler->failure)
        g_error_free(error);
    else
        sampler->failure = error;
    eventfd_write(sampler->failure_fd, 1);
}

static bool watch(struct governor *governor, int fd, struct counter *counter, GError **error)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = counter};
    return !epoll_ctl(governor->epoll_fd, EPOLL_CTL_ADD, fd, &event) ||
           fail_errno(error, errno, "cannot watch the counters");
}

static void retire(struct sampler *sampler, struct counter *counter)
{
    /* Closing is not enough: a child that has yet to exec shares the open file. */
    if (counter->ring)
        epoll_ctl(sampler->governor->epoll_fd, EPOLL_CTL_DEL, counter->fd, NULL);
    counter_disable(counter);
    counter_close(counter);
    sampler->governor->lacks_counters = true;
}

static bool fail_misfit(const struct sampler *sampler, const struct counter *counter,
                        GError **error)
{
    unsigned before = 0;
    FOR_EACH(struct probe, probe, sampler->probes)
        if (probe->account.is_hardware && probe != counter->probe)
            before += probe->counters[counter->cpu].fd >= 0 && probe->index < counter->probe->index;
    return fail(error,
                "%s does not fit: CPU %d has no counter left for it after %u other hardware "
                "probe%s; use fewer, or stop what else holds counters (another profiler, the NMI "
                "watchdog)",
                counter->probe->request.label, counter->cpu, before, before == 1 ? "" : "s");
}

/* Enables counters that have their programs, at periods that the budget allows. */
static bool launch(struct sampler *sampler, const GPtrArray *counters, GError **error)
{
    for (guint i = 0; i < sampler->online->len; i++)
        if (!review_cpu(sampler, g_array_index(sampler->online, int, i), error))
            return false;
    FOR_EACH(struct counter, counter, counters)
        if ((counter->ring && !watch(sampler->governor, counter->fd, counter, error)) ||
            !counter_enable(counter, error))
            return false;
    /* A pinned event that does not fit opens and starts without complaint. */
    uint64_t stopped_ns;
    FOR_EACH(struct counter, counter, counters)
        if (counter->probe->account.is_hardware &&
            counter_check(counter, os_now(), &stopped_ns) == COUNTER_DISPLACED)
            return fail_misfit(sampler, counter, error);
    return true;
}

/* Retires a counter that no longer counts. `now` is the last moment at which it should have. */
static void examine(struct sampler *sampler, struct counter *counter, uint64_t now)
{
    uint64_t stopped_ns = 0;
    enum counter_health health = counter_check(counter, now, &stopped_ns);
    if (health == COUNTER_COUNTING)
        return;
    if (health == COUNTER_DISPLACED) {
        GError *error = NULL;
        fail(&error,
             "%s lost its counter on CPU %d to another user of the PMU, so its figures are "
             "incomplete; stop the other profiler, or use fewer probes",
             counter->probe->request.label, counter->cpu);
        report_failure(sampler, error);
    }
    if (os_cpu_list_has(sampler->online, counter->cpu))
        counter->probe->account.unwatched_ns += stopped_ns;
    retire(sampler, counter);
}

/* Retires the counters of CPUs that have gone, and accounts for the time missed on new ones. */
static void notice_cpus(struct sampler *sampler, uint64_t now)
{
    GArray *online = os_online_cpus(NULL);
    if (!online)
        return;
    FOR_EACH(struct probe, probe, sampler->probes) {
        if (probe->awaits_cpu)
            probe->account.unwatched_ns += now - sampler->governor->reviewed_at;
        sampler->governor->lacks_counters |= probe->awaits_cpu;
        probe->awaits_cpu = false;
    }
    g_autoptr(GArray) before = g_steal_pointer(&sampler->online);
    sampler->online = online;
    if (before->len == online->len &&
        !memcmp(before->data, online->data, online->len * sizeof(int)))
        return;
    FOR_EACH(struct probe, probe, sampler->probes) {
        FOR_EACH_COUNTER(counter, sampler, probe)
            if (!os_cpu_list_has(online, counter->cpu))
                retire(sampler, counter);
        for (guint i = 0; !probe->request.is_timer && i < online->len; i++)
            if (!os_cpu_list_has(before, g_array_index(online, int, i)))
                probe->account.unwatched_ns += now - sampler->governor->reviewed_at;
    }
    sampler->governor->lacks_counters = true;
}

static void patrol(struct sampler *sampler)
{
    FOR_EACH(struct probe, probe, sampler->probes) {
        FOR_EACH_COUNTER(counter, sampler, probe) {
            if (counter->cell->firings == counter->patrolled_firings)
                examine(sampler, counter, os_now());
            counter->patrolled_firings = counter->cell->firings;
        }
    }
}

static bool replace_counters(struct sampler *sampler, GError **error)
{
    g_autoptr(GPtrArray) opened = g_ptr_array_new();
    sampler->governor->lacks_counters = false;
    if (!sampler_open_missing(sampler, opened, error))
        return false;
    FOR_EACH(struct counter, counter, opened)
        if (!counter_attach(counter, error))
            return false;
    return launch(sampler, opened, error);
}

/*
 * The kernel throttles by interrupts a tick, and an idle CPU has no ticks, so even a slow clock is
 * throttled there in the end. It would stay so into the work that next wakes the CPU.
 */
static bool release(struct counter *counter, GError **error)
{
    return !counter_drain(counter) || counter_restart(counter, error);
}

static bool review_all(struct sampler *sampler, uint64_t now, GError **error)
{
    struct governor *governor = sampler->governor;
    sampler->sample_rate = sampler_read_sample_rate();
    notice_cpus(sampler, now);
    governor->reviewed_at = now;
    if (now - governor->patrolled_at >= (uint64_t)PATROL_MS * NS_PER_MS) {
        governor->patrolled_at = now;
        patrol(sampler);
    }
    if (governor->lacks_counters && !sampler->failure && !replace_counters(sampler, error))
        return false;
    for (guint i = 0; i < sampler->online->len; i++)
        if (!review_cpu(sampler, g_array_index(sampler->online, int, i), error))
            return false;
    FOR_EACH(struct probe, probe, sampler->probes)
        FOR_EACH_COUNTER(counter, sampler, probe)
            if (!release(counter, error))
                return false;
    return true;
}

static bool answer(struct sampler *sampler, const struct epoll_event *alarm, GError **error)
{
    struct counter *counter = alarm->data.ptr;
    if (counter->fd >= 0 && alarm->events & EPOLLHUP)
        examine(sampler, counter, os_now());
    return counter->fd < 0 || (review_cpu(sampler, counter->cpu, error) && release(counter, error));
}

static uint64_t review_interval_ns(const struct sampler *sampler)
{
    return (uint64_t)(review_is_pending(sampler) ? PENDING_REVIEW_MS : REVIEW_MS) * NS_PER_MS;
}

static void *govern(void *data)
{
    struct sampler *sampler = data;
    struct governor *governor = sampler->governor;
    uint64_t due = governor->reviewed_at + review_interval_ns(sampler);
    for (;;) {
        GError *error = NULL;
        uint64_t now = os_now();
        if (now >= due) {
            if (!review_all(sampler, now, &error))
                report_failure(sampler, g_steal_pointer(&error));
            due = now + review_interval_ns(sampler);
        }
        struct epoll_event alarm;
        if (epoll_wait(governor->epoll_fd, &alarm, 1, (int)((due - now) / NS_PER_MS) + 1) < 1)
            continue;
        if (!alarm.data.ptr)
            return NULL;
        if (!answer(sampler, &alarm, &error))
            report_failure(sampler, error);
        due = MIN(due, os_now() + (uint64_t)PENDING_REVIEW_MS * NS_PER_MS);
    }
}

static bool start_thread(struct sampler *sampler, GError **error)
{
    struct governor *governor = sampler->governor;
    int cause = thread_start(&governor->thread, govern, sampler);
    if (cause)
        return fail_errno(error, cause, "cannot start the governor's thread");
    governor->has_thread = true;
    /* To come before the work that causes a storm. Where this is refused, it just brakes later. */
    pthread_setschedparam(governor->thread, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    return true;
}

bool governor_start(struct sampler *sampler, GError **error)
{
    struct governor *governor = sampler->governor = g_new0(struct governor, 1);
    governor->reviewed_at = governor->patrolled_at = os_now();
    governor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    governor->stop_fds[0] = governor->stop_fds[1] = -1;
    if (governor->epoll_fd < 0 || pipe2(governor->stop_fds, O_CLOEXEC) != 0)
        return fail_errno(error, errno, "cannot watch the counters");
    g_autoptr(GPtrArray) counters = g_ptr_array_new();
    FOR_EACH(struct probe, probe, sampler->probes)
        FOR_EACH_COUNTER(counter, sampler, probe)
            g_ptr_array_add(counters, counter);
    return watch(governor, governor->stop_fds[0], NULL, error) &&
           launch(sampler, counters, error) && (!counters->len || start_thread(sampler, error));
}

void governor_stop(struct sampler *sampler)
{
    struct governor *governor = sampler->governor;
    close(g_steal_fd(&governor->stop_fds[1]));
    if (governor->has_thread)
        pthread_join(governor->thread, NULL);
    uint64_t now = os_now();
    FOR_EACH(struct probe, probe, sampler->probes)
        FOR_EACH_COUNTER(counter, sampler, probe)
            counter_disable(counter);
    if (governor->has_thread) {
        sampler->sample_rate = sampler_read_sample_rate();
        notice_cpus(sampler, now);
    }
    FOR_EACH(struct probe, probe, sampler->probes) {
        FOR_EACH_COUNTER(counter, sampler, probe) {
            if (governor->has_thread && counter->checked_at)
                examine(sampler, counter, now);
            if (counter->fd >= 0)
                counter_close(counter);
        }
    }
    close(governor->epoll_fd);
    close(governor->stop_fds[0]);
    g_clear_pointer(&sampler->governor, g_free);
}
