#include "unit.h"

#include <errno.h>
#include <poll.h>

#include "counters/sampler.h"
#include "fake_machine.h"
#include "os/os.h"

#define TEST(function) cmocka_unit_test_teardown(function, tear_down)
#define PROBES(...) ((const char *[]){__VA_ARGS__, NULL})
#define ONLINE "/sys/devices/system/cpu/online"

/* Waits for the governor's thread. The limit only keeps a failing test from hanging. */
#define AWAIT(condition)                       \
    for (int tries = 0;; tries++) {            \
        g_rec_mutex_lock(&fake_kernel_lock);   \
        bool is_met = (condition);             \
        g_rec_mutex_unlock(&fake_kernel_lock); \
        if (is_met)                            \
            break;                             \
        assert_true(tries < 30000);            \
        g_usleep(1000);                        \
    }

enum { PROGRAM = 1000 }; /* the first probe's; the others follow */

static struct sampler *sampler;
static struct sampler_cell cells[64];
static GError *error;

static int tear_down(void **state)
{
    g_clear_pointer(&sampler, sampler_free);
    g_clear_error(&error);
    return fake_machine_remove(state);
}

/* A task_clock probe is made a timer. */
static bool start(const char **names)
{
    sampler = sampler_new();
    for (const char **name = names; *name; name++) {
        struct event_spec spec;
        assert_true(event_parse_probe(*name, &spec, NULL));
        struct sampler_request request = {.label = *name,
                                          .event = spec.event,
                                          .mode = spec.mode,
                                          .count = spec.count,
                                          .is_timer = g_str_has_prefix(*name, "task_clock")};
        int index = sampler_add(sampler, &request, &error);
        event_unref(spec.event);
        if (index < 0)
            return false;
    }
    if (!sampler_open(sampler, cells, &error))
        return false;
    for (int i = 0; names[i]; i++)
        if (!sampler_attach(sampler, i, PROGRAM + i, &error))
            return false;
    return sampler_start(sampler, &error);
}

static char *stop_and_get_notices(void)
{
    assert_true(sampler_stop(sampler, NULL));
    g_autoptr(GPtrArray) lines = sampler_notices(sampler);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}

/* Does what the first probe's program does on CPU 0. Returns whether it woke the governor. */
static bool fire(uint64_t events, uint64_t time)
{
    bool wake;
    struct fake_event *event = fake_event_find(PROGRAM, 0);
    event->count += events;
    sampler_cell_weigh(cells, event->count, time, &wake);
    if (wake)
        fake_event_record(event, PERF_RECORD_SAMPLE, 0);
    return wake;
}

static void each_cpu_gets_its_own_kind_of_event(void **state)
{
    (void)state;
    fake_machine_use("alder-lake");
    assert_true(start(PROBES("instructions-user-90000000", "slots-all-90000000",
                             "task_clock-all-1000000", "cpu_clock-user-1000000")));
    assert_int_equal(fake_event_count(), 12 + 4 + 1 + 12);
    const struct perf_event_attr *small = &fake_event_find(PROGRAM, 4)->attr;
    assert_int_equal(fake_event_find(PROGRAM, 3)->attr.config, 0x400000001);
    assert_int_equal(small->config, 0xa00000001);
    assert_true(small->pinned && small->exclude_kernel && small->sample_period == 90000000);
    assert_false(fake_event_find(PROGRAM + 3, 0)->attr.exclude_kernel);
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "instructions-user-90000000: the counter never moved");
    assert_contains(notices, "counted on CPUs 0-3 (cpu_core), not on every kind of core");
}

static void the_probe_that_does_not_fit_is_named(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    fake_kernel.counters = 2;
    assert_false(
        start(PROBES("r1-all-9000000", "page_faults-all-1", "r2-all-9000000", "r3-all-9000000")));
    assert_contains(error->message, "r3-all-9000000 does not fit");
    assert_contains(error->message, "after 2 other hardware probes");
}

static void an_evicted_probe_is_a_failure_and_its_count_unknown(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    assert_true(start(PROBES("cycles-all-90000000")));
    fake_event_find(PROGRAM, 2)->is_displaced = true;
    struct pollfd failure = {.fd = sampler_failure_fd(sampler), .events = POLLIN};
    AWAIT(poll(&failure, 1, 0) == 1);
    assert_false(sampler_stop(sampler, &error));
    assert_contains(error->message, "cycles-all-90000000 lost its counter on CPU 2");
    g_autofree char *table = sampler_statistics(sampler);
    assert_true(g_regex_match_simple("cycles-all-90000000 +unknown ", table, 0, 0));
}

static void an_exact_run_needs_no_notice(void **state)
{
    (void)state;
    fake_machine_use("no-pmu");
    assert_true(start(PROBES("page_faults-user-1", "major_faults-all-1")));
    for (int i = 0; i < 1000; i++)
        assert_false(fire(1, 1));
    g_autofree char *notices = stop_and_get_notices();
    assert_string_equal(notices, "");
    assert_int_equal(sampler_account(sampler, 0).firings, 1000);
    assert_int_equal(sampler_account(sampler, 0).events, 1000);
}

static void repairs_and_what_never_fired_are_reported(void **state)
{
    (void)state;
    fake_machine_use("no-pmu");
    assert_true(start(PROBES("page_faults-user-10")));
    fire(10, 1);
    fire(30, 2);
    fake_event_find(PROGRAM, 1)->count = 75;
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "page_faults-user-10: 2 of 4 periods (50%) repaired");
    assert_contains(notices, "7 periods came after the last firing");
}

static void a_burst_lengthens_the_period_and_calm_restores_it(void **state)
{
    (void)state;
    fake_machine_use("nehalem-ex");
    assert_true(start(PROBES("cache_misses-all-100")));
    const struct fake_event *event = fake_event_find(PROGRAM, 0);
    assert_int_equal(event->attr.sample_period, 100);
    for (uint64_t time = 1000; !fire(100, time); time += 1000)
        continue;
    AWAIT(event->restarts >= 2 && event->attr.sample_period == 100);
    assert_int_equal(fake_event_find(PROGRAM, 1)->restarts, 0);
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "cache_misses-all-100: period lengthened");
    assert_true(sampler_account(sampler, 0).longest_period >= 2000);
}

static void throttling_is_ended_and_reported_as_loss(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    assert_true(start(PROBES("cycles-all-90000000")));
    struct fake_event *event = fake_event_find(PROGRAM, 0);
    /* Often enough for records to wrap around the ring. */
    for (unsigned i = 1; i <= 100; i++) {
        unsigned restarts = event->restarts;
        fake_event_record(event, PERF_RECORD_THROTTLE, i * 1000000UL);
        AWAIT(event->restarts > restarts);
        fake_event_record(event, PERF_RECORD_UNTHROTTLE, i * 1000000UL + 20000);
    }
    fake_machine_write("/proc/sys/kernel/perf_event_max_sample_rate", "31000");
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "throttled by the kernel for 2.000 ms, and the events of that time");
    assert_contains(notices, "perf_event_max_sample_rate fell from 100000 to 31000");
}

static void cpus_that_come_and_go_are_followed(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    fake_machine_write(ONLINE, "0-1");
    assert_true(start(PROBES("page_faults-all-1", "task_clock-all-1000000")));
    fire(1, 1);
    fake_machine_write(ONLINE, "1,3");
    AWAIT(fake_event_find(PROGRAM, 3) && fake_event_find(PROGRAM + 1, 1));
    assert_int_equal(fake_event_count(), 3);
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "page_faults-all-1: missed up to");
    assert_int_equal(sampler_account(sampler, 0).firings, 1);
}

static void a_cpu_that_was_offline_unseen_gets_a_new_event(void **state)
{
    (void)state;
    fake_machine_use("no-pmu");
    assert_true(start(PROBES("page_faults-all-1")));
    fake_event_find(PROGRAM, 1)->stopped_at = os_now();
    AWAIT(fake_event_find(PROGRAM, 1) && !fake_event_find(PROGRAM, 1)->stopped_at);
    g_autofree char *notices = stop_and_get_notices();
    assert_contains(notices, "missed up to");
}

static int have_three_descriptors(const struct perf_event_attr *attr, int cpu)
{
    (void)attr, (void)cpu;
    return fake_event_count() >= 3 ? EMFILE : 0;
}

static void too_few_descriptors_are_explained(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    fake_kernel.refuse = have_three_descriptors;
    assert_false(start(PROBES("page_faults-all-1")));
    assert_contains(error->message, "too few file descriptors");
}

static void a_failure_at_any_call_leaves_nothing_open(void **state)
{
    (void)state;
    fake_machine_use("neoverse-n1");
    int failures = 0;
    for (int call = 1; !fake_kernel.calls_left; call++) {
        fake_kernel.calls_left = call;
        bool started = start(PROBES("cycles-all-5000", "cpu_clock-all-10000"));
        assert_true(started == !error);
        failures += !started;
        g_clear_error(&error);
        g_clear_pointer(&sampler, sampler_free);
        assert_int_equal(fake_event_count(), 0);
    }
    assert_true(failures >= 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_cpu_gets_its_own_kind_of_event),
        TEST(the_probe_that_does_not_fit_is_named),
        TEST(an_evicted_probe_is_a_failure_and_its_count_unknown),
        TEST(an_exact_run_needs_no_notice),
        TEST(repairs_and_what_never_fired_are_reported),
        TEST(a_burst_lengthens_the_period_and_calm_restores_it),
        TEST(throttling_is_ended_and_reported_as_loss),
        TEST(cpus_that_come_and_go_are_followed),
        TEST(a_cpu_that_was_offline_unseen_gets_a_new_event),
        TEST(too_few_descriptors_are_explained),
        TEST(a_failure_at_any_call_leaves_nothing_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
