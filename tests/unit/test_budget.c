#include "unit.h"

#include "counters/budget.h"

enum { SAMPLE_RATE = 100000 };

static struct demand demand(double rate, uint64_t count, double cost_ns)
{
    return (struct demand){
        .rate = rate, .cost_ns = cost_ns, .count = count, .least_stride = 1, .step = 1};
}

static uint64_t plan_alone(struct demand *only, uint64_t sample_rate)
{
    budget_plan(&only, 1, sample_rate);
    return only->stride;
}

static void affordable_periods_stay_as_asked(void **state)
{
    (void)state;
    struct demand all[] = {demand(1, 100000, 4000), demand(1, 70001, 4000), demand(1, 33333, 4000)};
    budget_plan((struct demand *[]){all, all + 1, all + 2}, 3, SAMPLE_RATE);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(all[i].stride, 1);
        assert_true(all[i].shortest_ns < (double)all[i].count);
    }
}

static void a_rare_event_keeps_its_period_beside_a_storm(void **state)
{
    (void)state;
    struct demand storm = demand(1, 1000, 5000);
    struct demand rare = demand(0.0004, 100, 5000);
    budget_plan((struct demand *[]){&storm, &rare}, 2, SAMPLE_RATE);
    assert_int_equal(rare.stride, 1);
    /* The rare one takes 2% of the CPU, which leaves 8%. */
    assert_int_equal(storm.stride, 63);
}

static void the_kernels_sample_rate_is_kept_clear_of(void **state)
{
    (void)state;
    struct demand cheap = demand(1, 9000, 500);
    assert_int_equal(plan_alone(&cheap, SAMPLE_RATE), 3);
    assert_true(cheap.shortest_ns > 1e9 / SAMPLE_RATE);
    assert_int_equal(plan_alone(&cheap, 2000), 112);
}

static void a_floor_does_not_earn_the_larger_share(void **state)
{
    (void)state;
    struct demand floored = demand(1, 1, 2001);
    floored.least_stride = 10000;
    assert_in_range(plan_alone(&floored, 100 * SAMPLE_RATE), 20000, 20020);
}

static void rationing_ends_well_below_where_it_began(void **state)
{
    (void)state;
    struct demand varying = demand(2.4, 100000, 10000);
    assert_int_equal(plan_alone(&varying, SAMPLE_RATE), 1);
    varying.rate = 2.6;
    assert_int_equal(plan_alone(&varying, SAMPLE_RATE), 3);
    varying.rate = 2.4;
    assert_int_equal(plan_alone(&varying, SAMPLE_RATE), 3);
    varying.rate = 1.9;
    assert_int_equal(plan_alone(&varying, SAMPLE_RATE), 1);
}

static void a_period_keeps_to_its_floor_and_step_and_ignores_noise(void **state)
{
    (void)state;
    struct demand stepped = demand(0, 100, 2000);
    stepped.step = 4;
    stepped.least_stride = 60;
    assert_int_equal(plan_alone(&stepped, SAMPLE_RATE), 60);
    stepped.rate = 1.01;
    assert_int_equal(plan_alone(&stepped, SAMPLE_RATE), 204);
    stepped.rate = 1.1;
    assert_int_equal(plan_alone(&stepped, SAMPLE_RATE), 204);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(affordable_periods_stay_as_asked),
        cmocka_unit_test(a_rare_event_keeps_its_period_beside_a_storm),
        cmocka_unit_test(the_kernels_sample_rate_is_kept_clear_of),
        cmocka_unit_test(a_floor_does_not_earn_the_larger_share),
        cmocka_unit_test(rationing_ends_well_below_where_it_began),
        cmocka_unit_test(a_period_keeps_to_its_floor_and_step_and_ignores_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
