#include "counters/review.h"

#include <math.h>

#include "base/arena.h"
#include "counters/gauge.h"
#include "os/os.h"

enum {
    DEAR_INTERRUPT_NS = 20000, /* assumed until measured: a hypervisor may trap every step */
    QUICKEST_FIRING_NS = 1000,
    SHORTEST_TIMER_NS = 10000, /* the kernel's limit */
    SHORTEST_HARDWARE_PERIOD = 32,
    SHORTEST_ESTIMATE_NS = 10000000,
    SHORTEST_WINDOW = 4,
    LONGEST_WINDOW = 16,
    HIGHEST_HZ = 1000,
};

/* Events a nanosecond on a fast CPU that does little else. */
static const double busy_rates[] = {
    [EVENT_CLOCK] = 1,  [EVENT_SOFTWARE] = 0.002, [EVENT_CONSTANT] = 12,
    [EVENT_COMMON] = 2, [EVENT_RARE] = 0.2,
};

static double busy_firing_rate(const struct probe *probe)
{
    return busy_rates[probe->request.event->kind] / (double)probe->request.count;
}

uint64_t review_highest_rate(const struct probe *probe)
{
    double rate = busy_firing_rate(probe);
    if (probe->account.is_clock)
        rate = fmin(rate, 1.0 / SHORTEST_TIMER_NS);
    else if (probe->account.is_hardware)
        rate = fmin(rate, BUDGET_TOLERATED / QUICKEST_FIRING_NS);
    return (uint64_t)ceil(rate * 1e9);
}

static void gauge_costs(struct sampler *sampler)
{
    double costs[2] = {0}; /* of a counter's interrupt, and of a timer's */
    FOR_EACH(struct probe, probe, sampler->probes) {
        bool is_clock = probe->account.is_clock;
        if (!probe_is_governed(probe))
            continue;
        if (!costs[is_clock])
            costs[is_clock] = gauge_interrupt_cost(is_clock, DEAR_INTERRUPT_NS);
        probe->interrupt_ns = costs[is_clock];
    }
    sampler->is_gauged = true;
}

void review_prepare(struct sampler *sampler)
{
    double worst_share = 0;
    unsigned governed = 0;
    FOR_EACH(struct probe, probe, sampler->probes) {
        probe->interrupt_ns = DEAR_INTERRUPT_NS;
        probe->pace = probe->account.is_clock ? 1 : 0;
        probe->shortest_period = probe->account.is_clock ? SHORTEST_TIMER_NS : 1;
        governed += probe_is_governed(probe);
        worst_share += probe_is_governed(probe) ? busy_firing_rate(probe) * DEAR_INTERRUPT_NS : 0;
    }
    if (worst_share <= BUDGET_TOLERATED)
        return;

    gauge_costs(sampler);
    FOR_EACH(struct probe, probe, sampler->probes) {
        if (!probe_is_governed(probe) || probe->account.is_clock)
            continue;
        probe->pace = gauge_pace(g_array_index(probe->setups, struct setup, 0).encoding,
                                 busy_rates[probe->request.event->kind]);
        /* If every probe bursts at once, the governor still gets as much time as any of them. */
        probe->shortest_period =
            fmax(probe->pace * probe->interrupt_ns * (governed + 1), SHORTEST_HARDWARE_PERIOD);
    }
}

static void estimate(struct counter *counter, uint64_t now)
{
    const volatile struct sampler_cell *cell = counter->cell;
    struct sampler_mark mark = {now, cell->periods, cell->handler_ns};
    uint64_t all_firings = cell->firings;
    uint64_t windows = cell->hurried_windows;

    struct sampler_mark span = cell->hurried;
    uint64_t firings = cell->window;
    if (windows == counter->reviewed_windows) {
        if (!counter->checked_at || now - counter->reviewed.ns < SHORTEST_ESTIMATE_NS)
            return;
        /* Up to a period more may have passed since the last firing. */
        span = (struct sampler_mark){now - counter->reviewed.ns,
                                     mark.periods - counter->reviewed.periods + cell->stride,
                                     mark.handler_ns - counter->reviewed.handler_ns};
        firings = all_firings - counter->reviewed_firings;
    }
    struct demand *demand = &counter->demand;
    if (!counter->probe->account.is_clock)
        demand->rate = (double)span.periods * (double)demand->count / (double)MAX(span.ns, 1);
    if (firings)
        counter->handler_ns = (double)span.handler_ns / (double)firings;
    counter->reviewed = mark;
    counter->reviewed_firings = all_firings;
    counter->reviewed_windows = windows;
}

static double firing_cost(const struct counter *counter)
{
    return counter->probe->interrupt_ns + counter->handler_ns;
}

bool review_cpu(struct sampler *sampler, int cpu, GError **error)
{
    g_autoptr(GPtrArray) counters = g_ptr_array_new();
    g_autoptr(GPtrArray) demands = g_ptr_array_new();
    uint64_t now = os_now();
    double share = 0;
    FOR_EACH(struct probe, probe, sampler->probes) {
        struct counter *counter = &probe->counters[cpu];
        if (counter->fd < 0 || !probe_is_governed(probe))
            continue;
        estimate(counter, now);
        g_ptr_array_add(counters, counter);
        g_ptr_array_add(demands, &counter->demand);
        share += counter->demand.rate / (double)counter->demand.count * firing_cost(counter);
    }
    /* No period is lengthened on a guess. */
    if (share > BUDGET_TOLERATED && !sampler->is_gauged)
        gauge_costs(sampler);
    FOR_EACH(struct counter, counter, counters)
        counter->demand.cost_ns = firing_cost(counter);
    budget_plan((struct demand *const *)demands->pdata, demands->len, sampler->sample_rate);

    /* A quarter of the firings that the kernel allows in one tick. */
    uint64_t window = CLAMP(sampler->sample_rate / HIGHEST_HZ / 4, SHORTEST_WINDOW, LONGEST_WINDOW);
    FOR_EACH(struct counter, counter, counters) {
        if (counter->demand.stride != counter->cell->stride && !counter_restart(counter, error))
            return false;
        counter->cell->window = window;
        counter->cell->window_ns = (uint64_t)(counter->demand.shortest_ns * (double)window);
    }
    return true;
}

bool review_is_pending(const struct sampler *sampler)
{
    FOR_EACH(struct probe, probe, sampler->probes) {
        for (int cpu = 0; probe->account.is_hardware && cpu < sampler->cpu_limit; cpu++) {
            const struct counter *counter = &probe->counters[cpu];
            if (counter->fd >= 0 && counter->demand.stride > counter->demand.least_stride)
                return true;
        }
    }
    return false;
}
