#include "unit.h"

#include "bpf/sampler_cell.h"

static uint64_t fire(struct sampler_cell *cell, uint64_t counter)
{
    bool wake;
    return sampler_cell_weigh(cell, counter, 1, &wake);
}

static void a_skipped_firing_is_repaired_by_the_next(void **state)
{
    (void)state;
    for (uint64_t count = 1; count <= 1000; count *= 10) {
        struct sampler_cell cell = {.count = count, .stride = 1};
        assert_int_equal(fire(&cell, count), 1);
        assert_int_equal(fire(&cell, 4 * count), 3);
        assert_int_equal(fire(&cell, 4 * count), 0);
        assert_int_equal(fire(&cell, 5 * count), 1);
        assert_int_equal(cell.firings, 3);
        assert_int_equal(cell.repaired, 2);
        assert_int_equal(cell.lengthened, 0);
    }
}

static void jitter_does_not_flap_at_any_phase(void **state)
{
    (void)state;
    for (uint64_t phase = 0; phase < 1000; phase += 10) {
        struct sampler_cell cell = {.count = 1000, .stride = 1};
        for (uint64_t i = 1; i <= 100; i++)
            assert_int_not_equal(fire(&cell, i * 1000 + phase + i % 3 * 150), 0);
        assert_in_range(cell.repaired, 0, 1);
    }
}

static void drift_never_leaves_the_total_a_period_off(void **state)
{
    (void)state;
    for (uint64_t actual = 990; actual <= 1010; actual += 20) {
        struct sampler_cell cell = {.count = 1000, .stride = 1};
        for (uint64_t counter = actual; counter < 1000000; counter += actual) {
            fire(&cell, counter);
            assert_in_range(cell.periods * 1000 + 875, counter, counter + 1375);
        }
    }
}

static void a_longer_period_is_not_taken_for_a_repair(void **state)
{
    (void)state;
    struct sampler_cell cell = {.count = 1, .stride = 1000};
    assert_int_equal(fire(&cell, 1040), 1040);
    assert_int_equal(fire(&cell, 2000), 960);
    cell.stride = 100;
    cell.changes++;
    assert_int_equal(fire(&cell, 2900), 900);
    assert_int_equal(cell.repaired, 0);
    assert_int_equal(fire(&cell, 3100), 200);
    assert_int_equal(cell.repaired, 100);
    assert_int_equal(cell.firings + cell.repaired + cell.lengthened, cell.periods);
}

static void an_unreadable_counter_counts_as_one_period_in_force(void **state)
{
    (void)state;
    struct sampler_cell cell = {.count = 10, .stride = 3};
    assert_int_equal(fire(&cell, 0), 3);
    assert_int_equal(fire(&cell, 60), 3);
}

/* The number of the first firing that wakes the governor, or 0. */
static int first_alarm(uint64_t interval_ns, uint64_t handler_ns)
{
    struct sampler_cell cell = {.count = 100, .stride = 1, .window = 16, .window_ns = 16000};
    for (int i = 1; i <= 100; i++) {
        bool wake;
        sampler_cell_weigh(&cell, i * 100UL, 1000000000 + i * interval_ns, &wake);
        sampler_cell_charge(&cell, handler_ns);
        if (wake)
            return i;
    }
    return 0;
}

static void a_burst_or_a_slow_program_wakes_the_governor(void **state)
{
    (void)state;
    assert_int_equal(first_alarm(1000, 300), 0);
    assert_int_equal(first_alarm(999, 0), 32);
    assert_int_equal(first_alarm(1000, 400), 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_skipped_firing_is_repaired_by_the_next),
        cmocka_unit_test(jitter_does_not_flap_at_any_phase),
        cmocka_unit_test(drift_never_leaves_the_total_a_period_off),
        cmocka_unit_test(a_longer_period_is_not_taken_for_a_repair),
        cmocka_unit_test(an_unreadable_counter_counts_as_one_period_in_force),
        cmocka_unit_test(a_burst_or_a_slow_program_wakes_the_governor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
