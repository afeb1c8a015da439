#include "unit.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "counters/figure.h"
#include "counters/metric.h"
#include "fake_counting.h"

#define TEST(function) cmocka_unit_test_teardown(function, fake_machine_remove)
#define ONCE " 0.001 1"

static const char *run(const char *line)
{
    return fake_counting_run(line, 0);
}

/* The encoding, and then a digit for the mode: 1 user, 2 kernel, 3 both. */
static uint64_t own_encoding(const struct fake_event *event)
{
    return (event->attr.config & PERF_HW_EVENT_MASK) * 10 + !event->attr.exclude_user +
           2 * !event->attr.exclude_kernel;
}

static void solaris_specifications_choose_counters_modes_and_attributes(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", own_encoding);
    assert_has_row(run("cpustat -c PAPI_tot_ins,PAPI_tot_ins,sys1,nouser1" ONCE), 1,
                   "3 tick 11 12");
    const char *output = run("cpustat -c sys,pic3=0x10,pic1=010,12" ONCE);
    assert_has_row(output, 0, "time cpu event pic1 pic3 pic4");
    assert_has_row(output, 1, "0 tick 83 163 123");
    assert_has_row(output, 1, "4 total 332 652 492");
    /* 0x0104412e and 0x0100003c */
    assert_has_row(run("cpustat -c pic0=0x2e,umask0=0x41,edge0,0x3c,cmask" ONCE), 1,
                   "0 tick 170560461 167772761");
}

static void wrong_specifications_say_what_is_wrong(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        int status;
        const char *message;
    } cases[] = {
        {"-c pic0=cycles,pic0=branches", 2, "pic0 is given twice"},
        {"-c cycles,sys3", 2, "pic3, which has no event"},
        {"-c cycles,nouser", 2, "nothing to count"},
        {"-c r1,umask=x", 2, "not a number"},
        {"-c cycles,", 2, "name is missing"},
        {"-M ipd", 2, "ipc, cache, l1, branch, tlb, topdown"},
        {"-p 0.1 1", 2, "period is shorter"},
        {"-c cylces", 1, "did you mean 'cycles'"},
        {"-c r1,colour=1", 1, "no attribute 'colour'"},
        {"-c cpu_clock,sys,nouser", 1, "cannot tell user mode from the kernel"},
    };
    fake_counting_use("skylake-server", own_encoding);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strconcat("cpustat ", cases[i].options, NULL);
        const char *output = fake_counting_run(line, cases[i].status);
        assert_contains(output, cases[i].message);
    }
}

static uint64_t a_known_program(const struct fake_event *event)
{
    static const uint64_t generic[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = 1000,         [PERF_COUNT_HW_INSTRUCTIONS] = 2000,
        [PERF_COUNT_HW_CACHE_REFERENCES] = 80,     [PERF_COUNT_HW_CACHE_MISSES] = 20,
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 400, [PERF_COUNT_HW_BRANCH_MISSES] = 10};
    return event->attr.type == PERF_TYPE_HARDWARE ? generic[event->attr.config & 0xff] : 4;
}

static void the_old_cache_names_say_which_cache(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", a_known_program);
    const char *output = run("cpustat -c pic0=EC_ref,pic1=EC_hit" ONCE);
    assert_has_row(output, 1, "4 total 320 240");
    assert_contains(output, "last-level cache");
    fake_counting_use("zen4", a_known_program);
    output = run("cpustat -c EC_hit" ONCE);
    assert_has_row(output, 1, "0 tick 60");
    assert_contains(output, "(L2)");
}

static void metrics_come_from_their_events(void **state)
{
    (void)state;
    fake_counting_use("zen4", a_known_program);
    const char *output = run("cpustat -M ipc,cache,branch,tlb" ONCE);
    assert_has_row(output, 3,
                   "ipc cache_hit% cache_mpki branch_miss% branch_mpki dtlb_mpki itlb_mpki");
    assert_has_row(output, 1, "4 total 2.00 75.0 10.00 2.50 5.00 2.000 2.000");
    assert_has_row(run("cpustat" ONCE), 1, "0 tick 1000 2000 80 20 10 4 4 4 2.00 75.0");
}

static void metrics_are_found_among_events_of_one_mode(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    struct event_spec specs[] = {{event_resolve("PAPI_tot_ins", NULL, NULL), EVENT_MODE_USER, 0},
                                 {event_resolve("cycles", NULL, NULL), EVENT_MODE_KERNEL, 0},
                                 {event_resolve("cpu-cycles", NULL, NULL), EVENT_MODE_USER, 0}};
    g_autoptr(GArray) none = metrics_allowed_by(specs, 2);
    g_autoptr(GArray) uses = metrics_allowed_by(specs, 3);
    assert_int_equal(none->len, 0);
    assert_int_equal(uses->len, 1);
    const struct metric_use *ipc = &g_array_index(uses, struct metric_use, 0);
    assert_true(metric_value(ipc, (double[]){6, 1, 4}) == 1.5);
    assert_true(isnan(metric_value(ipc, (double[]){6, 1, 0})));
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
        event_unref(specs[i].event);
}

/* On every CPU: 40% retiring, 10% bad speculation, 20% front end, and 30% for the rest. */
static uint64_t a_known_pipeline(const struct fake_event *event)
{
    static const uint64_t counts[][2] = {
        {0x20003c, 500}, {0x10e, 460},       {0x2c2, 400},       {0x19c, 200},      {0x120030d, 20},
        {0x8000, 400},   {0x8100, 100},      {0x8200, 200},      {0x8300, 300},     {0xc2, 400},
        {0x73, 100},     {0x71, 200},        {0x74, 300},        {0x76, 125},       {0xc1, 400},
        {0x7aa, 500},    {0x1000001a0, 200}, {0x100001ea0, 250}, {0x1000060a0, 50}, {0, 125},
        {0x3a, 400},     {0x3b, 500},        {0x3f, 540},        {0x3e, 208},       {0x3d, 324},
        {0x10, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i][0] == event->attr.config)
            return counts[i][1];
    return 1;
}

static unsigned fractions_without_leader;

static uint64_t a_known_pipeline_in_groups(const struct fake_event *event)
{
    fractions_without_leader += event->attr.config >= 0x8000 && event->group_fd < 0;
    return a_known_pipeline(event);
}

static void write_events(const char *pmu, const char *const pairs[][2])
{
    for (; (*pairs)[0]; pairs++) {
        g_autofree char *path = g_strconcat(DEVICES, pmu, "/events/", (*pairs)[0], NULL);
        fake_machine_write(path, (*pairs)[1]);
    }
}

static void top_down_works_on_each_kind_of_pipeline(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", a_known_pipeline);
    assert_has_row(run("cpustat -M topdown" ONCE), 1, "4 total 40.0 10.0 20.0 30.0");

    fake_counting_use("alder-lake", a_known_pipeline_in_groups);
    write_events("cpu_core", (const char *const[][2]){{"topdown-retiring", "event=0,umask=0x80"},
                                                      {"topdown-bad-spec", "event=0,umask=0x81"},
                                                      {"topdown-fe-bound", "event=0,umask=0x82"},
                                                      {"topdown-be-bound", "event=0,umask=0x83"},
                                                      {NULL}});
    write_events("cpu_atom", (const char *const[][2]){{"topdown-retiring", "event=0xc2"},
                                                      {"topdown-bad-spec", "event=0x73"},
                                                      {"topdown-fe-bound", "event=0x71"},
                                                      {"topdown-be-bound", "event=0x74"},
                                                      {NULL}});
    const char *output = run("cpustat -M topdown" ONCE);
    assert_has_row(output, 1, "0 cpu_core tick 40.0 10.0 20.0 30.0");
    assert_has_row(output, 1, "11 cpu_atom tick 40.0 10.0 20.0 30.0");
    assert_int_equal(fractions_without_leader, 0);

    fake_counting_use("zen4", a_known_pipeline);
    assert_has_row(run("cpustat -M topdown" ONCE), 1, "4 total 53.3 13.3 26.7 33.3 6.7");
    fake_counting_become(2, 0x1a, 0x02);
    assert_has_row(run("cpustat -M topdown" ONCE), 1, "4 total 40.0 10.0 20.0 25.0 5.0");
    fake_counting_become(2, 0x19, 0x01);
    output = fake_counting_run("cpustat -M topdown" ONCE, 1);
    assert_contains(output, "no events that are known");

    fake_counting_use("neoverse-n1", a_known_pipeline);
    fake_machine_write("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x410fd4f1");
    write_events("armv8_pmuv3_0", (const char *const[][2]){{"op_retired", "event=0x3a"},
                                                           {"op_spec", "event=0x3b"},
                                                           {"stall_slot_backend", "event=0x3d"},
                                                           {"stall_slot_frontend", "event=0x3e"},
                                                           {"stall_slot", "event=0x3f"},
                                                           {"br_mis_pred", "event=0x10"},
                                                           {NULL}});
    assert_has_row(run("cpustat -M topdown" ONCE), 1, "2 total 36.8 12.4 20.0 30.0");
}

static uint64_t by_cpu_and_unit(const struct fake_event *event)
{
    bool is_memory = event->attr.type == 13 || event->attr.type == 14;
    return (event->cpu + 1) * (is_memory ? 16384 : event->attr.config);
}

static int refuse_modes_on_uncore(const struct perf_event_attr *attr, int cpu)
{
    (void)cpu;
    return attr->type > PERF_TYPE_RAW && (attr->exclude_kernel || attr->exclude_hv) ? EINVAL : 0;
}

static void uncore_events_are_summed_over_each_sockets_units(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", by_cpu_and_unit);
    fake_kernel.refuse = refuse_modes_on_uncore;
    const char *output =
        run("cpustat -c instructions,cas_count_read,uncore_upi.r2,umask2=0xf" ONCE);
    assert_has_row(output, 0, "time cpu socket event pic0 pic1 pic2");
    assert_has_row(output, 1, "3 - tick 4 - -");
    assert_has_row(output, 1, "- 0 tick - 2.00 3842");
    assert_has_row(output, 1, "- 1 tick - 6.00 11526");
    assert_has_row(output, 1, "4 2 total 10 8.00 15368");
    assert_contains(output, "cas_count_read is in MiB");
    assert_has_row(run("cpustat -c uncore_imc_1.cas_count_read" ONCE), 1, "0 2 total 4.00");
    output = fake_counting_run("cputrack -c cas_count_read true", 1);
    assert_contains(output, "whole socket");
}

static void hybrid_cpus_show_both_kinds_of_core(void **state)
{
    (void)state;
    fake_counting_use("alder-lake", own_encoding);
    const char *output = run("cpustat -c instructions,cpu_atom.r2" ONCE);
    assert_has_row(output, 1, "3 cpu_core tick 11 -");
    assert_has_row(output, 1, "4 cpu_atom tick 11 21");
    assert_has_row(output, 1, "4 cpu_core subtotal 44 -");
    assert_has_row(output, 1, "12 - total 132 168");
}

/* The thread spends a quarter of its time on the large cores. */
static void on_both_kinds(const struct fake_event *event, uint64_t reading[3])
{
    bool is_small = event->attr.type == 10 || event->attr.config >> PERF_PMU_TYPE_SHIFT == 10;
    memcpy(reading, (uint64_t[]){is_small ? 700 : 300, 4000, is_small ? 3000 : 1000},
           3 * sizeof *reading);
}

static void a_thread_on_a_hybrid_cpu_is_not_scaled(void **state)
{
    (void)state;
    fake_counting_use("alder-lake", NULL);
    fake_kernel.measure = on_both_kinds;
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    g_autofree char *path = g_strdup_printf("/proc/%s/task/%s/stat", pid, pid);
    fake_machine_write("/proc/self/stat", pid);
    fake_machine_write(path, "1 (a) b) R 1 1 1 0 -1 4194304 0");
    g_autofree char *line =
        g_strconcat("cputrack -c cycles,cpu_atom.r2 -T 0.001 -N 1 -p ", pid, NULL);
    assert_has_row(run(line), 2, "exit 1000 700(75%)");
}

static void rotate(const struct fake_event *event, uint64_t reading[3])
{
    reading[0] = event->attr.config == 1 ? 100 : 0;
    reading[1] = 4 * (reading[1] / 4 + 1);
    reading[2] = event->attr.config == 2   ? 0
                 : event->attr.config == 1 ? reading[1] / 4
                                           : reading[1];
}

static void rotated_idle_and_dead_counters_are_told_apart(void **state)
{
    (void)state;
    fake_counting_use("zen4", NULL);
    fake_kernel.measure = rotate;
    const char *output = run("cpustat -c r1,r2,r3,major_faults" ONCE);
    assert_has_row(output, 1, "4 total 1600(25%) not counted - 0");
    assert_contains(output, "where r2 reads 'not counted' it did not fit");
    assert_contains(output, "r3 has read 0 so far");
    output = run("cpustat --format=csv -c r1,r2,r3" ONCE);
    assert_contains(output, "time,cpu,event,r1,r1.counted,r2,r2.counted,r3,r3.counted\n");
    assert_contains(output, ",4,total,1600,0.25,not counted,0,,1\n");
}

static uint64_t only_in_the_known_loop(const struct fake_event *event)
{
    return event->cpu < 0;
}

static void zeros_of_a_counter_that_works_are_results(void **state)
{
    (void)state;
    fake_counting_use("zen4", only_in_the_known_loop);
    assert_has_row(run("cpustat -c cache_misses" ONCE), 1, "4 total 0");
}

static void totals_make_up_for_intervals_without_a_counter(void **state)
{
    (void)state;
    struct figure total = {0};
    figure_extend(&total, figure_of((struct perf_reading){50, 10, 5}, 1));
    figure_extend(&total, figure_of((struct perf_reading){0, 10, 0}, 1));
    assert_true(figure_value(total) == 200 && figure_value(figure_settled(total)) == 100);
    figure_extend(&total, figure_of((struct perf_reading){20, 10, 10}, 1));
    assert_true(figure_value(total) == 140 && figure_share(total) == 0.5);
}

static unsigned reads_on_cpu_0;

/* CPU 3 is gone for the second and third intervals. */
static void unplug(const struct fake_event *event, uint64_t reading[3])
{
    static uint64_t last[3];
    reads_on_cpu_0 += event->cpu == 0;
    reading[0] = reads_on_cpu_0;
    if (event->cpu == 3 && reads_on_cpu_0 == 2)
        memcpy(reading, last, sizeof last);
    if (event->cpu == 3)
        memcpy(last, reading, sizeof last);
    fake_machine_write("/sys/devices/system/cpu/online", reads_on_cpu_0 == 2 ? "0-2" : "0-3");
}

static void a_cpu_that_goes_offline_has_no_rows_until_it_is_back(void **state)
{
    (void)state;
    fake_counting_use("zen4", NULL);
    fake_kernel.measure = unplug;
    const char *output = run("cpustat --format=csv -c cycles 0.001 4");
    g_auto(GStrv) pieces = g_strsplit(output, ",3,tick,", -1);
    assert_int_equal(g_strv_length(pieces) - 1, 2);
    assert_contains(output, "CPU 3 went offline");
    assert_contains(output, "CPU 3 came online");
}

static void many_cpus_get_the_descriptors_that_there_are(void **state)
{
    (void)state;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < 1200) {
        print_message("the hard limit on descriptors is too low to begin with\n");
        skip();
    }
    fake_counting_use("zen4", own_encoding);
    fake_machine_write("/sys/devices/system/cpu/possible", "0-511");
    fake_machine_write("/sys/devices/system/cpu/online", "0-511");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 1200}), 0);
    assert_has_row(run("cpustat -c cycles,instructions" ONCE), 1, "512 total 512 5632");
    const char *output = fake_counting_run("cpustat -c cycles,instructions,branches" ONCE, 1);
    assert_contains(output, "512 CPUs take 1536 file descriptors, and the limit is 1200");
}

static void any_failed_call_leaves_nothing_open(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", own_encoding);
    /* A trial of each encoding, and then an event for each CPU and for each unit. */
    for (int call = 1; call <= 11; call++) {
        fake_kernel.calls_left = call;
        const char *output = fake_counting_run("cpustat -c cycles,cas_count_read" ONCE, 1);
        assert_contains(output, "Cannot allocate memory");
        assert_int_equal(fake_event_count(), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(solaris_specifications_choose_counters_modes_and_attributes),
        TEST(wrong_specifications_say_what_is_wrong),
        TEST(the_old_cache_names_say_which_cache),
        TEST(metrics_come_from_their_events),
        TEST(metrics_are_found_among_events_of_one_mode),
        TEST(top_down_works_on_each_kind_of_pipeline),
        TEST(uncore_events_are_summed_over_each_sockets_units),
        TEST(hybrid_cpus_show_both_kinds_of_core),
        TEST(a_thread_on_a_hybrid_cpu_is_not_scaled),
        TEST(rotated_idle_and_dead_counters_are_told_apart),
        TEST(zeros_of_a_counter_that_works_are_results),
        TEST(totals_make_up_for_intervals_without_a_counter),
        TEST(a_cpu_that_goes_offline_has_no_rows_until_it_is_back),
        TEST(any_failed_call_leaves_nothing_open),
        /* Last, since a hard limit stays lowered. */
        TEST(many_cpus_get_the_descriptors_that_there_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
