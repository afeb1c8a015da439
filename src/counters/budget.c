#include "counters/budget.h"

#include <glib.h>
#include <math.h>

#define RESTORED 0.20 /* rationing ends below this, so that it does not come and go */
#define ALARMING 0.30 /* a burst that takes more than this does not wait for the next review */

/* As shares of the rate at which the kernel throttles. */
#define PLANNED_RATE 0.5
#define ALARMING_RATE 0.75

/* A change throws away the part of the period that has run, so small ones are not worth it. */
#define WORTHWHILE_CHANGE 1.25

uint64_t budget_stride(double period, uint64_t count, uint64_t step)
{
    return step * (uint64_t)fmax(1, ceil(period / ((double)count * (double)step)));
}

static double firing_rate(const struct demand *demand, uint64_t stride)
{
    return demand->rate / ((double)demand->count * (double)stride);
}

static double share(const struct demand *demand, uint64_t stride)
{
    return firing_rate(demand, stride) * demand->cost_ns;
}

static uint64_t stride_for_rate(const struct demand *demand, double firings_per_ns)
{
    uint64_t stride = budget_stride(demand->rate / firings_per_ns, demand->count, demand->step);
    return MAX(stride, demand->least_stride);
}

/* The largest share that any one probe may have, if together they are to stay within the budget. */
static double ration(const double *wanted, size_t count)
{
    double each = BUDGET_GOVERNED / (double)count;
    for (size_t round = 1; round < count; round++) {
        double left = BUDGET_GOVERNED;
        size_t greedy = 0;
        for (size_t i = 0; i < count; i++) {
            if (wanted[i] > each)
                greedy++;
            else
                left -= wanted[i];
        }
        each = left / (double)MAX(greedy, 1);
    }
    return each;
}

static void move_to(struct demand *demand, uint64_t stride)
{
    double ratio =
        (double)MAX(stride, demand->stride) / (double)MAX(MIN(stride, demand->stride), 1);
    if (!demand->stride || ratio >= WORTHWHILE_CHANGE || stride == demand->least_stride)
        demand->stride = stride;
}

void budget_plan(struct demand *const *demands, size_t count, uint64_t sample_rate)
{
    double throttling_rate = (double)sample_rate / 1e9;
    g_autofree double *wanted = g_new(double, count);
    double total = 0;
    bool was_rationed = false;
    for (size_t i = 0; i < count; i++) {
        wanted[i] = share(demands[i], stride_for_rate(demands[i], PLANNED_RATE * throttling_rate));
        total += share(demands[i], 1);
        was_rationed |= demands[i]->is_rationed;
    }

    bool is_rationed = total > (was_rationed ? RESTORED : BUDGET_TOLERATED);
    double each = is_rationed ? ration(wanted, count) : INFINITY;
    double spare = ALARMING;
    for (size_t i = 0; i < count; i++) {
        struct demand *demand = demands[i];
        double allowed = fmin(each / demand->cost_ns, PLANNED_RATE * throttling_rate);
        demand->is_rationed = is_rationed;
        move_to(demand, stride_for_rate(demand, allowed));
        spare -= share(demand, demand->stride);
    }

    for (size_t i = 0; i < count; i++) {
        struct demand *demand = demands[i];
        double headroom = fmax(spare, ALARMING - BUDGET_TOLERATED) / (double)count;
        double alarming = firing_rate(demand, demand->stride) + headroom / demand->cost_ns;
        demand->shortest_ns = 1 / fmin(alarming, ALARMING_RATE * throttling_rate);
    }
}
