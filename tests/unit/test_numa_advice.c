/* Which command numatop advises, for processes on a fake machine with two nodes. */
#include "unit.h"

#include "counters/vendor.h"
#include "fake_numa.h"
#include "numa/advice.h"
#include "os/os.h"

#define TEST(function) cmocka_unit_test_teardown(function, fake_numa_remove)

enum { APP = FIRST_PID, OTHER };

static struct fake_process processes[2];

static void use(const char *machine, struct fake_process app, struct fake_process other)
{
    processes[0] = app;
    processes[0].pid = APP;
    processes[0].name = app.name ? app.name : "app";
    processes[1] = other;
    processes[1].pid = OTHER;
    processes[1].name = "other";
    fake_numa_use(machine, processes, other.threads ? 2 : 1);
}

static const struct advice *advice_after_a_while(void)
{
    fake_numa_pass_interval();
    return census_find(survey->census, APP)->advice;
}

static const struct advice *advise_beside(struct fake_process app, struct fake_process other)
{
    g_clear_pointer(&survey, survey_free);
    use("no-pmu", app, other);
    fake_machine_write("/sys/devices/system/cpu/possible", "0-3");
    fake_numa_start();
    return advice_after_a_while();
}

#define APP_WITH(...) ((struct fake_process){.busy_percent = 100, __VA_ARGS__})
#define ADVISE(...) advise_beside(APP_WITH(__VA_ARGS__), (struct fake_process){0})
#define BUSY_NODE_1 APP_WITH(.cpus = {2, 3}, .threads = 2, .heap_mib = {0, 64})

static void assert_advice(const struct advice *advice, enum cause cause, const char *command)
{
    assert_non_null(advice);
    assert_int_equal(advice->cause, cause);
    assert_string_equal(advice->command ? advice->command : advice->restart_command, command);
}

static void a_well_placed_process_gets_none(void **state)
{
    (void)state;
    assert_null(ADVISE(.threads = 1, .heap_mib = {100, 10}));
    /* Each thread may well have its own memory. */
    assert_null(ADVISE(.cpus = {0, 2}, .threads = 2, .heap_mib = {500, 450}));
    assert_null(ADVISE(.cpus = {0, 1, 2, 3}, .threads = 4, .heap_mib = {12000, 12000}));
    assert_null(ADVISE(.threads = 1, .heap_mib = {0, 4}));
    assert_null(
        advise_beside((struct fake_process){.threads = 1, .busy_percent = 1, .heap_mib = {0, 999}},
                      (struct fake_process){0}));
}

static void one_that_runs_away_is_sent_to_its_memory(void **state)
{
    (void)state;
    const struct advice *advice = ADVISE(.threads = 1, .heap_mib = {0, 100}, .table_mib = {0, 100});
    assert_advice(advice, CAUSE_AWAY, "taskset -a -p -c 2-3 5000001");
    assert_string_equal(advice->evidence, "of its 200M of memory, 100% is on node 1; of its CPU "
                                          "time, 100% is on node 0");
    assert_string_equal(advice->restart_command, "numactl --cpunodebind=1 --preferred=1 app");
}

static void its_pages_are_moved_if_that_node_is_busy(void **state)
{
    (void)state;
    struct fake_process app = APP_WITH(.threads = 1, .heap_mib = {0, 100}, .allowed = "0");
    assert_advice(advise_beside(app, BUSY_NODE_1), CAUSE_AWAY, "migratepages 5000001 1 0");
    app.allowed = NULL;
    assert_advice(advise_beside(app, BUSY_NODE_1), CAUSE_AWAY,
                  "taskset -a -p -c 0-1 5000001 && migratepages 5000001 1 0");
    /* Unless there is no room for them. */
    app.heap_mib[1] = 10000;
    assert_advice(advise_beside(app, BUSY_NODE_1), CAUSE_AWAY, "taskset -a -p -c 2-3 5000001");
}

static void split_memory_is_gathered(void **state)
{
    (void)state;
    assert_advice(ADVISE(.threads = 1, .heap_mib = {60, 40}, .allowed = "0-1"), CAUSE_AWAY,
                  "migratepages 5000001 1 0");
    assert_advice(ADVISE(.threads = 1, .heap_mib = {40, 60}), CAUSE_AWAY,
                  "taskset -a -p -c 2-3 5000001 && migratepages 5000001 0 1");
}

static void move_pages_home(void)
{
    fake_machine_write("/proc/5000001/numa_maps",
                       "10000000000 default anon=25600 N0=25600 kernelpagesize_kB=4");
    /* Without a migration or a fault there is no reason to look. */
    assert_non_null(advice_after_a_while());
    fake_machine_write("/proc/vmstat", "nr_free_pages 1\npgmigrate_success 25600");
}

static void advice_ends_once_the_pages_have_moved(void **state)
{
    (void)state;
    assert_non_null(ADVISE(.threads = 1, .heap_mib = {0, 100}));
    move_pages_home();
    census_find(survey->census, APP)->placement_cost_ns = 100000000;
    assert_null(advice_after_a_while());
}

static int (*plain_open)(const char *path);

/* One reading of the pages uses up the time that there is for them. */
static int open_slowly(const char *path)
{
    if (g_str_has_suffix(path, "numa_maps")) {
        os.open = plain_open;
        uint64_t until = os_read_clock(CLOCK_THREAD_CPUTIME_ID) + 500000000;
        while (os_read_clock(CLOCK_THREAD_CPUTIME_ID) < until)
            continue;
    }
    return plain_open(path);
}

static void an_outdated_placement_is_marked_and_a_report_reads_it_again(void **state)
{
    (void)state;
    use("no-pmu", APP_WITH(.threads = 1, .heap_mib = {0, 100}), (struct fake_process){0});
    fake_numa_start();
    plain_open = os.open;
    os.open = open_slowly;
    assert_non_null(advice_after_a_while());
    fake_machine_write("/proc/vmstat", "nr_free_pages 1\npgmigrate_success 100");
    assert_non_null(advice_after_a_while());
    assert_null(strchr(fake_numa_show((struct page){.kind = VIEW_PROCESSES}), '?'));

    move_pages_home();
    assert_non_null(strstr(advice_after_a_while()->evidence, "may have come or moved"));
    assert_non_null(strstr(fake_numa_show((struct page){.kind = VIEW_PROCESSES}), "100.0?"));
    const enum view_kind kinds[] = {VIEW_BY_NODE, VIEW_AREAS, VIEW_HOMES};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        assert_non_null(strstr(fake_numa_show((struct page){.kind = kinds[i], .subject.pid = APP}),
                               "may have come or moved"));

    survey_reread_outdated(survey);
    assert_null(census_find(survey->census, APP)->advice);
    assert_null(strchr(fake_numa_show((struct page){.kind = VIEW_PROCESSES}), '?'));
}

static void a_cpuset_limits_the_cpus(void **state)
{
    (void)state;
    ADVISE(.threads = 1, .heap_mib = {0, 100}, .allowed = "0");
    fake_machine_write("/proc/5000001/cpuset", "/box");
    fake_machine_write("/sys/fs/cgroup/box/cpuset.cpus.effective", "0,3");
    assert_advice(advice_after_a_while(), CAUSE_AWAY, "taskset -a -p -c 3 5000001");
    fake_machine_write("/sys/fs/cgroup/box/cpuset.cpus.effective", "0-1");
    assert_advice(advice_after_a_while(), CAUSE_AWAY, "migratepages 5000001 1 0");
}

static void shared_memory_gets_one_node_or_is_interleaved(void **state)
{
    (void)state;
    assert_advice(ADVISE(.cpus = {0, 2}, .threads = 2, .heap_mib = {100, 0}), CAUSE_SHARED,
                  "taskset -a -p -c 0-1 5000001");
    assert_advice(ADVISE(.cpus = {0, 1, 2, 3}, .threads = 4, .heap_mib = {100, 0}), CAUSE_SHARED,
                  "numactl --interleave=all app");
}

static void what_fits_no_node_is_interleaved_once(void **state)
{
    (void)state;
    assert_advice(ADVISE(.threads = 1, .heap_mib = {14000, 9000}), CAUSE_TOO_LARGE,
                  "numactl --interleave=all app");
    assert_null(ADVISE(.threads = 1, .heap_mib = {11500, 11500}, .policy = "interleave:0-1"));
}

static void a_command_line_stays_one_command(void **state)
{
    (void)state;
    assert_string_equal(
        ADVISE(.name = "a b'; rm x", .threads = 1, .heap_mib = {0, 99})->restart_command,
        "numactl --cpunodebind=1 --preferred=1 'a b'\\''; rm x'");
    assert_string_equal(
        ADVISE(.name = "-\033';x\n", .threads = 1, .heap_mib = {0, 99})->restart_command,
        "numactl --cpunodebind=1 --preferred=1 -- $'-\\x1b\\x27;x\\x0a'");
}

/* Also shows that libpfm4's names come before Linux's generic ones. */
static void counters_overrule_the_placement(void **state)
{
    (void)state;
#ifndef __x86_64__
    print_message("libpfm4 has Intel's events only on x86\n");
    skip();
#endif
    use("sapphire-rapids", APP_WITH(.threads = 1, .heap_mib = {900, 100}, .allowed = "0"),
        APP_WITH(.cpus = {1}, .threads = 1, .heap_mib = {100, 900}));
    fake_numa_start();
    struct fake_event *remote = fake_event_of(4, 0x012a, 0);
    assert_int_equal(remote->attr.config1, 0x730000001);
    fake_overflows(remote, APP, 100, 100000, 1);
    assert_advice(advice_after_a_while(), CAUSE_AWAY, "migratepages 5000001 1 0");
    assert_null(census_find(survey->census, OTHER)->advice);
}

int main(void)
{
    vendor_pretend("spr");
    const struct CMUnitTest tests[] = {
        TEST(a_well_placed_process_gets_none),
        TEST(one_that_runs_away_is_sent_to_its_memory),
        TEST(its_pages_are_moved_if_that_node_is_busy),
        TEST(split_memory_is_gathered),
        TEST(advice_ends_once_the_pages_have_moved),
        TEST(an_outdated_placement_is_marked_and_a_report_reads_it_again),
        TEST(a_cpuset_limits_the_cpus),
        TEST(shared_memory_gets_one_node_or_is_interleaved),
        TEST(what_fits_no_node_is_interleaved_once),
        TEST(a_command_line_stays_one_command),
        TEST(counters_overrule_the_placement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
