/* numatop's counters and load samples, on machines that no test has. */
#include "unit.h"

#include <errno.h>

#include "counters/vendor.h"
#include "fake_numa.h"

#define TEST(function) cmocka_unit_test_teardown(function, fake_numa_remove)
#define LOAD_FROM(flags, more) (PERF_MEM_S(OP, LOAD) | (flags) << PERF_MEM_LVL_SHIFT | (more))
#define HIT(level) (PERF_MEM_LVL_HIT | PERF_MEM_LVL_##level)

enum {
    DB = FIRST_PID,
    CACHE,
    BRIEF,
    CPU_TYPE = 4,
    IBS_TYPE = 11,
    SCAN = 0x401100,
    PROBE = 0x401200
};

enum {
    NODE_LOADS = PERF_COUNT_HW_CACHE_NODE,
    NODE_LOAD_MISSES = PERF_COUNT_HW_CACHE_NODE | PERF_COUNT_HW_CACHE_RESULT_MISS << 16,
};

/* How a CPU's events are encoded, and how its kernel driver describes a load. */
struct model {
    const char *fixture;
    uint32_t access_type, load_type;
    uint64_t remote, local, loads;
    uint64_t from_remote, from_local, from_cache;
};

static const struct model skylake = {
    "skylake-server",
    PERF_TYPE_HW_CACHE,
    CPU_TYPE,
    NODE_LOAD_MISSES,
    NODE_LOADS,
    0x01cd,
    LOAD_FROM(PERF_MEM_LVL_HIT, PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE)),
    LOAD_FROM(HIT(LOC_RAM), PERF_MEM_S(LVLNUM, RAM)),
    LOAD_FROM(HIT(L3), PERF_MEM_S(LVLNUM, L3))};

static const struct model zen4 = {
    "zen4", CPU_TYPE, IBS_TYPE, 0x4044, 0x0844, 1 << 19 | 1 << 16,
    LOAD_FROM(HIT(REM_RAM1),
              PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(HOPS, 1)),
    LOAD_FROM(HIT(LOC_RAM), PERF_MEM_S(LVLNUM, RAM)),
    /* Another core complex of the same node, which is called remote too. */
    LOAD_FROM(HIT(REM_CCE1),
              PERF_MEM_S(LVLNUM, ANY_CACHE) | PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(HOPS, 0))};

static struct fake_process processes[3];

static void use(const char *fixture)
{
    processes[0] = (struct fake_process){DB, "db", {0}, 1, 100, {0, 3072}, .table_mib = {1024, 0}};
    processes[1] = (struct fake_process){CACHE, "cache", {2}, 1, 50, .heap_mib = {0, 64}};
    processes[2] = (struct fake_process){BRIEF, "brief", {1}, 1, 0, .heap_mib = {0, 64}};
    fake_numa_use(fixture, processes, G_N_ELEMENTS(processes));
}

static struct fake_event *generic(uint64_t config, int cpu)
{
    return fake_event_of(PERF_TYPE_HARDWARE, config, cpu);
}

static const char *show(enum view_kind kind, pid_t pid)
{
    return fake_numa_show((struct page){kind, {.pid = pid}, .order = ORDER_CPU});
}

/* At 2 GHz, db makes 30M remote and 10M local accesses, and cache 5M local ones. */
static void count_accesses(struct fake_event *remote, struct fake_event *local,
                           struct fake_event *far_local)
{
    fake_overflows(remote, DB, 300, 100000, 1);
    fake_overflows(local, DB, 100, 100000, 1);
    fake_overflows(far_local, CACHE, 250, 20000, 1);
    fake_overflows(generic(PERF_COUNT_HW_CPU_CYCLES, 0), DB, 200, 100000000, 1);
    fake_overflows(generic(PERF_COUNT_HW_INSTRUCTIONS, 0), DB, 200, 25000000, 1);
    fake_overflows(generic(PERF_COUNT_HW_CPU_CYCLES, 2), CACHE, 200, 50000000, 1);
    fake_overflows(generic(PERF_COUNT_HW_INSTRUCTIONS, 2), CACHE, 200, 100000000, 1);
}

static void sample_loads(const struct model *model)
{
    struct fake_event *event = fake_event_of(model->load_type, model->loads, 0);
    fake_loads(event, 45, (struct fake_load){DB, SCAN, FAKE_HEAP + 64, 600, model->from_remote, 1});
    fake_loads(event, 15,
               (struct fake_load){DB, PROBE, FAKE_HEAP, 1000, model->from_remote, NO_NODE});
    fake_loads(event, 20, (struct fake_load){DB, PROBE, FAKE_TABLE, 250, model->from_local, 0});
    fake_loads(event, 20, (struct fake_load){DB, PROBE, FAKE_TABLE, 150, model->from_cache, 0});
}

static void assert_known_answers(void)
{
    const char *text = show(VIEW_PROCESSES, 0);
    assert_has_row(text, 0, "PID PROC RMA(K) LMA(K) RMA/LMA CPI CPU% RSS AWAY%");
    assert_has_row(text, 0, "5000001 db 30000.0 10000.0 3.00 4.00 100.0 4.0G 75.0");
    assert_has_row(text, 0, "5000002 cache 0.0 5000.0 0.00 0.50 50.0 64.0M 0.0");
    assert_contains(text, "Evidence: counters (");
    text = fake_numa_show((struct page){VIEW_PROCESSES, .is_per_instruction = true});
    assert_has_row(text, 0, "5000001 db 6.00 2.00 3.00 4.00 100.0 4.0G 75.0");

    text = show(VIEW_BY_NODE, DB);
    assert_has_row(text, 0, "0 6.00 2.00 30000.0 10000.0 3.00 4.00 100.0 1.0G");
    assert_has_row(text, 0, "1 - - 0.0 0.0 - - 0.0 3.0G");
    assert_has_row(show(VIEW_THREADS, DB), 0, "5000001 db 0 30000.0 10000.0 3.00 4.00 100.0");

    text = show(VIEW_AREAS, DB);
    assert_has_row(text, 0, "ADDR SIZE ACCESS% REMOTE% LAT(ns) NODE0 NODE1 DESC");
    assert_has_row(text, 0, "10000000000 32.0G 60.0 100.0 350 0 3.0G [heap]");
    assert_has_row(text, 0, "20000000000 1.0G 40.0 0.0 100 1.0G 0 table");
    text = fake_numa_show((struct page){VIEW_HOMES, .subject = {DB, .area = FAKE_HEAP}});
    assert_has_row(text, 0, "1 3.0G 100.0 100.0 100.0 350");

    text = show(VIEW_CODE, DB);
    assert_has_row(text, 0, "75.0 45 300 - 0x401100");
    assert_has_row(text, 0, "25.0 15 500 - 0x401200");
    text =
        fake_numa_show((struct page){VIEW_CODE, {DB, .area = FAKE_TABLE}, .measure = CODE_LOCAL});
    assert_has_row(text, 0, "100.0 20 125 - 0x401200");

    assert_has_row(show(VIEW_MATRIX, 0), 0, "0 25.0 75.0");
    assert_contains(show(VIEW_ADVICE, 0), "counters show 75% of its accesses as remote");
}

static void check_model(const struct model *model)
{
    count_accesses(fake_event_of(model->access_type, model->remote, 0),
                   fake_event_of(model->access_type, model->local, 0),
                   fake_event_of(model->access_type, model->local, 2));
    sample_loads(model);
    fake_numa_pass_interval();
    assert_known_answers();
}

/* A gigabyte a second is read through each controller, half that written, and 64/9 sent. */
static void measure_uncore(const struct fake_event *event, uint64_t reading[3])
{
    uint64_t config = event->attr.config, lines = (UINT64_C(1) << 30) / 64 * FAKE_SECONDS;
    if (event->attr.type >= 13)
        reading[0] = config == 0x0f02                                          ? 9 * lines
                     : config == 0x0304 || config == 0xcf05 || config == 0x10a ? lines
                                                                               : lines / 2;
}

static int refuse_as_amd(const struct perf_event_attr *attr, int cpu)
{
    (void)cpu;
    bool is_bad = attr->exclude_kernel || attr->exclude_user || attr->sample_period % 16;
    return attr->type == IBS_TYPE && is_bad ? EINVAL : 0;
}

static void start(const char *fixture)
{
    use(fixture);
    fake_kernel.measure = measure_uncore;
    fake_kernel.refuse = refuse_as_amd;
    fake_numa_start();
}

static void skylake_gives_the_known_shares_and_latencies(void **state)
{
    (void)state;
    start(skylake.fixture);
    const struct fake_event *loads = fake_event_of(CPU_TYPE, 0x01cd, 3);
    assert_int_equal(loads->attr.config1, 128);
    assert_true(loads->attr.precise_ip && !loads->attr.pinned && loads->group_fd < 0);
    check_model(&skylake);
    assert_has_row(show(VIEW_NODES, 0), 0, "0 16.0G 8.0G 30000.0 10000.0 3.00 50.0 2.0G 1.0G 1.0G");
}

static void zen4_gives_them_through_ibs(void **state)
{
    (void)state;
    start(zen4.fixture);
    struct fake_event *ops = fake_event_of(IBS_TYPE, zen4.loads, 0);
    uint64_t store = (zen4.from_remote & ~PERF_MEM_S(OP, LOAD)) | PERF_MEM_S(OP, STORE);
    fake_loads(ops, 30, (struct fake_load){DB, SCAN, 0, 0, PERF_MEM_S(OP, NA), NO_NODE});
    fake_loads(ops, 30, (struct fake_load){DB, SCAN, FAKE_HEAP, 0, store, 1});
    fake_loads(ops, 30, (struct fake_load){DB, SCAN, -UINT64_C(4096), 900, zen4.from_remote, 1});
    check_model(&zen4);
    assert_has_row(show(VIEW_NODES, 0), 0, "1 16.0G 8.0G 0.0 5000.0 0.00 25.0 1.0G 512M");
}

static void sapphire_rapids_gives_them_behind_its_auxiliary_event(void **state)
{
    (void)state;
    start("sapphire-rapids");
    const struct fake_event *leader = fake_event_of(CPU_TYPE, 0x8203, 0);
    const struct fake_event *loads = fake_event_of(CPU_TYPE, 0x01cd, 0);
    assert_int_equal(loads->group_fd, leader->fd);
    assert_int_equal(loads->attr.clockid, leader->attr.clockid);
    assert_true(leader->enabled_at && !leader->attr.pinned);
    check_model(&skylake);
    assert_has_row(show(VIEW_NODES, 0), 7, "1.0G 512M 1.0G");
}

static void samples_of_tasks_that_end_are_kept(void **state)
{
    (void)state;
    start(skylake.fixture);
    struct fake_event *remote = fake_event_of(PERF_TYPE_HW_CACHE, NODE_LOAD_MISSES, 1);
    struct fake_event *loads = fake_event_of(CPU_TYPE, skylake.loads, 1);
    fake_numa_end_process(&processes[2]);
    fake_overflows(remote, BRIEF, 200, 1000, 1);
    fake_overflows(remote, -1, 200, 2000, 1);
    fake_overflows(remote, BRIEF + 50, 200, 500, 1);
    fake_overflows(remote, 0, 200, 100, 1);
    for (pid_t pid = -1; pid <= 0; pid++)
        fake_loads(loads, 5, (struct fake_load){pid, SCAN, FAKE_HEAP, 600, skylake.from_remote, 1});
    fake_loads(loads, 5, (struct fake_load){BRIEF, SCAN, FAKE_HEAP, 600, skylake.from_remote, 1});
    fake_numa_pass_interval();
    assert_has_row(show(VIEW_PROCESSES, 0), 0, "5000003 brief 200.0 0.0 inf 0.0+ 64.0M -");
    assert_has_row(show(VIEW_PROCESSES, 0), 0, "- (ended) 500.0 0.0 inf 0.0+ - -");
    assert_has_row(show(VIEW_NODES, 0), 3, "720.0 0.0 inf 50.0 2.0G 1.0G 1.0G");
    assert_has_row(show(VIEW_AREAS, BRIEF), 0, "- - 100.0 100.0 600 - - (unmapped since)");
    assert_contains(show(VIEW_AREAS, BRIEF), "the process ended before they were read");

    fake_numa_pass_interval();
    assert_null(strstr(show(VIEW_PROCESSES, 0), "brief"));
    assert_contains(show(VIEW_AREAS, BRIEF), "It has ended.");
}

static void only_remote_accesses_sort_as_the_worst(void **state)
{
    (void)state;
    start(skylake.fixture);
    struct fake_event *remote = fake_event_of(PERF_TYPE_HW_CACHE, NODE_LOAD_MISSES, 0);
    fake_overflows(remote, DB, 99, 100000, 1);
    fake_overflows(fake_event_of(PERF_TYPE_HW_CACHE, NODE_LOADS, 0), DB, 1, 100000, 1);
    fake_overflows(remote, BRIEF, 1, 10000, 1);
    fake_numa_pass_interval();
    const char *text = fake_numa_show((struct page){VIEW_PROCESSES, .order = ORDER_RATIO});
    assert_true(strstr(text, "brief") < strstr(text, "db"));
    assert_true(strstr(text, "db") < strstr(text, "cache"));
    assert_contains(text, " 99.00~");
    assert_contains(text, "~ marks a rough figure");
}

static double running_share;

static void measure_rotation(const struct fake_event *event, uint64_t reading[3])
{
    if (event->attr.type == PERF_TYPE_HW_CACHE)
        reading[2] = (uint64_t)((double)reading[1] * running_share);
}

static void counters_that_a_script_takes_are_scaled_or_missing(void **state)
{
    (void)state;
    start(skylake.fixture);
    fake_kernel.measure = measure_rotation;
    running_share = 0.5;
    fake_overflows(fake_event_of(PERF_TYPE_HW_CACHE, NODE_LOAD_MISSES, 0), DB, 200, 1000, 0.5);
    fake_numa_pass_interval();
    assert_has_row(show(VIEW_THREADS, DB), 3, "400.0 0.0 inf 100.0");
    assert_contains(show(VIEW_THREADS, DB), "had a counter for 50% of the time, and is scaled up");

    running_share = 0;
    fake_numa_pass_interval();
    assert_has_row(show(VIEW_THREADS, DB), 3, "- - - 100.0");
    assert_contains(show(VIEW_THREADS, DB), "node_loads was not counted");
    assert_contains(show(VIEW_ADVICE, 0), "(db): it runs away from its memory");
}

static void counters_that_never_move_are_not_zeros(void **state)
{
    (void)state;
    start(skylake.fixture);
    sample_loads(&skylake);
    fake_numa_pass_interval();
    const char *text = show(VIEW_PROCESSES, 0);
    assert_has_row(text, 0, "PID PROC R.SAMPLES L.SAMPLES R/L CPU% RSS AWAY%");
    assert_has_row(text, 0, "5000001 db 60 20 3.00 100.0 4.0G 75.0");
    assert_contains(text, "not access counts");
    assert_contains(show(VIEW_HELP, 0), "No RMA or LMA: the counter never moved");
    assert_has_row(show(VIEW_AREAS, DB), 0, "10000000000 32.0G 60.0 100.0 700 0 3.0G [heap]");
}

static int refuse_precision(const struct perf_event_attr *attr, int cpu)
{
    (void)cpu;
    return attr->precise_ip ? EOPNOTSUPP : 0;
}

static void without_load_samples_the_counters_name_the_code(void **state)
{
    (void)state;
    use(skylake.fixture);
    fake_kernel.refuse = refuse_precision;
    fake_numa_start();
    assert_true(survey_inspect(survey, DB, CODE_REMOTE, NULL));
    struct fake_event *remote = fake_event_of(PERF_TYPE_HW_CACHE, NODE_LOAD_MISSES, 0);
    assert_true(remote->attr.sample_type & PERF_SAMPLE_STACK_USER);
    fake_overflows(remote, DB, 200, 1000, 1);
    fake_numa_pass_interval();
    assert_contains(show(VIEW_CODE, DB), "200 samples of node_load_misses");
    assert_has_row(show(VIEW_THREADS, DB), 3, "200.0 0.0 inf 100.0");
    assert_has_row(show(VIEW_AREAS, DB), 0, "ADDR SIZE NODE0 NODE1 DESC");
    assert_contains(show(VIEW_HELP, 0), "no precise sampling (PEBS)");
}

static void the_counts_go_on_while_stacks_are_taken(void **state)
{
    (void)state;
    start(skylake.fixture);
    assert_true(survey_inspect(survey, DB, CODE_REMOTE, NULL));
    assert_true(fake_event_of(CPU_TYPE, skylake.loads, 0)->attr.sample_type &
                PERF_SAMPLE_STACK_USER);
    check_model(&skylake);
    assert_true(survey_inspect(survey, 0, CODE_REMOTE, NULL));
    assert_false(fake_event_of(CPU_TYPE, skylake.loads, 0)->attr.sample_type &
                 PERF_SAMPLE_STACK_USER);
}

static void a_flood_lengthens_the_period_and_keeps_the_shares(void **state)
{
    (void)state;
    start(skylake.fixture);
    struct fake_event *event = fake_event_of(CPU_TYPE, skylake.loads, 0);
    fake_loads(event, 30000, (struct fake_load){DB, SCAN, FAKE_HEAP, 600, skylake.from_remote, 1});
    fake_loads(event, 10000, (struct fake_load){DB, SCAN, FAKE_TABLE, 200, skylake.from_local, 0});
    assert_true(event->attr.sample_period > 101 && event->attr.sample_period % 101 == 0);
    const struct sample_log *log = &census_find(survey->census, DB)->logs[FEED_ACCESSES];
    double heap = 0, all = 0;
    FOR_EACH_SAMPLE(sample, log) {
        all += sample->weight;
        heap += sample->address == FAKE_HEAP ? sample->weight : 0;
    }
    assert_in_range(log->samples->len, 1024, 4096);
    assert_in_range(all, 34000, 46000);
    assert_in_range(100 * heap / all, 69, 81);
}

int main(void)
{
    /* As on a machine whose libpfm4 lacks Intel's names for these events. */
    vendor_pretend("skx");
    const struct CMUnitTest tests[] = {
        TEST(skylake_gives_the_known_shares_and_latencies),
        TEST(zen4_gives_them_through_ibs),
        TEST(sapphire_rapids_gives_them_behind_its_auxiliary_event),
        TEST(samples_of_tasks_that_end_are_kept),
        TEST(only_remote_accesses_sort_as_the_worst),
        TEST(counters_that_a_script_takes_are_scaled_or_missing),
        TEST(counters_that_never_move_are_not_zeros),
        TEST(without_load_samples_the_counters_name_the_code),
        TEST(the_counts_go_on_while_stacks_are_taken),
        TEST(a_flood_lengthens_the_period_and_keeps_the_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
