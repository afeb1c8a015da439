#include "counters/gauge.h"

#include <sched.h>
#include <stdlib.h>

#include "counters/perf.h"
#include "os/os.h"

enum {
    TIMER_PERIOD_NS = 60000,
    CYCLES_PERIOD = 100000,
    GAPS = 7,
    SHORTEST_INTERRUPT_NS = 400,
    PATIENCE_NS = 2000000,
    PACE_NS = 40000,
};

/* Runs `measure` on the event's own CPU, with the event enabled. It returns a negative on failure.
 */
static double gauge(const struct encoding *encoding, uint64_t period, double (*measure)(int fd),
                    double otherwise)
{
    int cpu = perf_pick_cpu(encoding);
    cpu_set_t allowed;
    cpu_set_t only;
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed))
        return otherwise;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only))
        return otherwise;

    /* For a whole CPU, because the first event for a single thread waits for an RCU grace period.
     */
    struct perf_event_attr attr = perf_attr(encoding, EVENT_MODE_ALL);
    attr.sample_period = period;
    attr.pinned = true;
    attr.disabled = false;
    int fd = os.perf_event_open(&attr, -1, cpu, -1);
    double result = -1;
    if (fd >= 0) {
        result = measure(fd);
        os.close(fd);
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    return result < 0 ? otherwise : result;
}

static int compare_gaps(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* An interrupt shows as a gap between readings of the clock. The median ignores other causes. */
static double median_gap(int fd)
{
    (void)fd;
    uint64_t gaps[GAPS];
    size_t found = 0;
    uint64_t quickest = PATIENCE_NS;
    uint64_t began = os_now();
    for (uint64_t before = began; found < GAPS && before - began < PATIENCE_NS;) {
        uint64_t now = os_now();
        quickest = MIN(quickest, now - before);
        if (now - before > SHORTEST_INTERRUPT_NS + 2 * quickest)
            gaps[found++] = now - before;
        before = now;
    }
    if (found < GAPS)
        return -1;
    qsort(gaps, GAPS, sizeof *gaps, compare_gaps);
    uint64_t median = gaps[GAPS / 2];
    return (double)median;
}

double gauge_interrupt_cost(bool of_timer, double otherwise)
{
    struct event *event = event_resolve(of_timer ? "cpu_clock" : "cycles", NULL, NULL);
    double cost = gauge(event_encoding(event, 0), of_timer ? TIMER_PERIOD_NS : CYCLES_PERIOD,
                        median_gap, otherwise);
    event_unref(event);
    return cost;
}

static double events_per_ns(int fd)
{
    struct perf_reading reading;
    for (uint64_t began = os_now(); os_now() - began < PACE_NS;)
        continue;
    if (!perf_read(fd, &reading) || !reading.running_ns)
        return -1;
    return (double)reading.count / (double)reading.running_ns;
}

double gauge_pace(const struct encoding *encoding, double otherwise)
{
    return gauge(encoding, 0, events_per_ns, otherwise);
}
