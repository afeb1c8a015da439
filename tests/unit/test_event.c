#include "unit.h"

#include <errno.h>

#include "counters/encoding.h"
#include "counters/minimum.h"
#include "counters/setup.h"
#include "fake_machine.h"

#define TEST(function) cmocka_unit_test_teardown(function, fake_machine_remove)

static void need_nehalem_tables(void)
{
#ifndef __x86_64__
    print_message("libpfm4 has tables for its own architecture only\n");
    skip();
#endif
}

static struct event_spec parse(const char *name)
{
    struct event_spec spec;
    GError *error = NULL;
    if (!event_parse_probe(name, &spec, &error))
        fail_msg("%s: %s", name, error->message);
    return spec;
}

/* `expected` has TYPE:CONFIG[:CONFIG1], in hexadecimal, for each kind of core. */
static void assert_encodes(const char *name, const char *expected)
{
    struct event *event = parse(name).event;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < event->encodings->len; i++) {
        const struct encoding *encoding = event_encoding(event, i);
        g_string_append_printf(text, "%s%x:%lx", i ? " " : "", encoding->type, encoding->config[0]);
        if (encoding->config[1])
            g_string_append_printf(text, ":%lx", encoding->config[1]);
    }
    event_unref(event);
    assert_string_equal(text->str, expected);
}

static GArray *set_up(const char *name, unsigned fields, GError **error)
{
    struct event_spec spec;
    if (!event_parse_probe(name, &spec, error))
        return NULL;
    struct sampler_request request = {
        .event = spec.event, .mode = spec.mode, .count = spec.count, .fields = fields};
    GArray *setups = setup_find(&request, error);
    event_unref(spec.event);
    return setups;
}

static struct setup last_setup(const char *name, unsigned fields)
{
    g_autoptr(GArray) setups = set_up(name, fields, NULL);
    assert_non_null(setups);
    return g_array_index(setups, struct setup, setups->len - 1);
}

static void assert_refused(const char *name, unsigned fields, const char *reason)
{
    g_autoptr(GError) error = NULL;
    assert_null(set_up(name, fields, &error));
    assert_contains(error->message, reason);
}

static void names_are_read_from_the_right(void **state)
{
    (void)state;
    fake_machine_use("nehalem-ex");
    struct event_spec spec = parse("L1-dcache-load-misses-KERNEL-5000000000");
    assert_string_equal(event_name(spec.event), "L1-dcache-load-misses");
    assert_int_equal(spec.mode, EVENT_MODE_KERNEL);
    assert_int_equal(spec.count, 5000000000);
    event_unref(spec.event);

    assert_true(event_parse_counter("page-faults", &spec, NULL));
    assert_int_equal(spec.mode, EVENT_MODE_ALL);
    event_unref(spec.event);
    assert_true(event_parse_counter("page-faults-user", &spec, NULL));
    assert_int_equal(spec.mode, EVENT_MODE_USER);
    event_unref(spec.event);
    g_autoptr(GError) error = NULL;
    assert_false(event_parse_counter("page-faults-usr", &spec, &error));
    assert_contains(error->message, "did you mean 'user'");
}

static void every_spelling_gives_the_same_event(void **state)
{
    (void)state;
    fake_machine_use("nehalem-ex");
    assert_encodes("cpu-clock-all-1", "1:0");
    assert_encodes("perf_count_sw_cpu_clock-all-1", "1:0");
    assert_encodes("PERF_COUNT_SW_PAGE_FAULTS_MAJ-all-1", "1:6");
    assert_encodes("PAPI_tot_ins-user-1", "0:1");
    assert_encodes("papi-TOT-ins-user-1", "0:1");
    assert_encodes("perf_count_hw_instructions-user-1", "0:1");
    assert_encodes("dTLB-store-misses-all-1", "3:10103");
    assert_encodes("r01c2-all-1", "4:1c2");
    assert_encodes("0x1C2-all-1", "4:1c2");
    assert_encodes("MEM_LOADS-all-1", "4:100b:3");
    assert_encodes("msr.tsc-all-1", "d:0");
}

static void nehalem_ex_has_the_names_in_its_manual(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("nehalem-ex");
    /* The fixed counter, and not REF_P, which ticks at the bus clock. */
    assert_encodes("cpu_clk_unhalted.ref-all-1000000", "4:300");
    assert_encodes("cpu_clk_unhalted.ref_p-all-1000000", "4:13c");
    assert_encodes("mem_uncore_retired.remote_dram-all-100", "4:100f");
    assert_encodes("MEM-UNCORE-RETIRED.Remote-DRAM-all-100", "4:100f");
    assert_encodes("offcore_response_0.any_data_rd.remote_dram-all-100", "4:1b7:2011");
}

static void a_mask_replaces_fields(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("nehalem-ex");
    assert_encodes("mem_uncore_retired.remote_dram-all-0x20-100", "4:200f");
    assert_encodes("mem_uncore_retired-all-0X08-100", "4:80f");
    assert_encodes("r01c2-all-umask_0x7-cmask_0x1-anythr_0x1-100", "4:12007c2");
    assert_refused("r01c2-all-0x100-100", 0, "does not fit in the 8 bits");
    assert_refused("r01c2-all-cmsk_0x1-100", 0, "it has: any, cmask");
    assert_refused("r01c2-all-7-100", 0, "bad mask '7'");
    assert_refused("PAPI_tot_ins-all-0x1-100", 0, "takes no mask");
    assert_refused("page_faults-all-0x1-100", 0, "takes no mask");
    assert_refused("mem_uncore_retired-all-100", 0, "mem_uncore_retired.remote_dram");
}

static void a_field_may_be_split_across_the_word(void **state)
{
    (void)state;
    fake_machine_use("zen4");
    assert_encodes("r0-all-event_0x18e-100", "4:10000008e");
}

static void presets_follow_the_vendor(void **state)
{
    (void)state;
    fake_machine_use("nehalem-ex");
    assert_encodes("PAPI_l3_tcm-all-100", "0:3");
    fake_machine_use("zen4");
    assert_encodes("PAPI_l2_tcm-all-100", "0:3");
    assert_refused("PAPI_l3_tcm-all-100", 0, "no event of this CPU is known to count PAPI_l3_tcm");
    fake_machine_use("neoverse-n1");
    assert_encodes("PAPI_l2_dcm-all-100", "8:17");
    assert_encodes("r34-all-100", "8:34");
    assert_refused("PAPI_l3_tcm-all-100", 0, "no event of this CPU");
}

static void a_hybrid_cpu_gets_an_encoding_for_each_kind_of_core(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("alder-lake");
    assert_encodes("instructions-all-1", "0:a00000001 0:400000001");
    assert_encodes("mem-loads-all-1", "a:5d0:3 4:1cd:3");
    assert_encodes("r01c2-all-1", "a:1c2 4:1c2");
    assert_encodes("cpu_atom.r01c2-all-1", "a:1c2");
    assert_encodes("slots-all-1", "4:400");
    assert_encodes("dtlb_load_misses.walk_completed-all-1", "a:e08 4:e12");
    /* libpfm4 describes the large cores only. */
    assert_encodes("uops_retired.any-all-1", "4:1c2");
}

static void mistakes_are_explained(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("nehalem-ex");
    assert_refused("instrutcions-all-1", 0, "did you mean 'instructions'?");
    assert_refused("PAPI_tot_inz-all-1", 0, "did you mean 'PAPI_tot_ins'?");
    assert_refused("mem_uncore_retired.remote_drum-all-1", 0, "'mem_uncore_retired.remote_dram'?");
    assert_refused("inst_retired.any_p.u-all-1", 0, "unknown event");
    assert_refused("zzz-all-1", 0, "lists the events");
    assert_refused("-all-1", 0, "unknown event");
    assert_refused("cycles-kernal-1", 0, "did you mean 'kernel'?");
    assert_refused("r1-both-0x1-1", 0, "'both' is not a mode");
    assert_refused("page-faults-100", 0, "has no mode");
    assert_refused("", 0, "has no mode");
    assert_refused("cycles-all", 0, "has no COUNT");
    assert_refused("cycles-all-0", 0, "'0' is not a COUNT");
    assert_refused("cycles-all-10k", 0, "'10k' is not a COUNT");
    assert_refused("cycles-all-99999999999999999999", 0, "is not a COUNT");
    assert_refused("context-switches-user-1", 0, "only in the kernel");
}

static int refuse_all(const struct perf_event_attr *attr, int cpu)
{
    (void)attr, (void)cpu;
    return EACCES;
}

/* Like a kernel with no cache events, an msr PMU, and IBS. */
static int refuse_some(const struct perf_event_attr *attr, int cpu)
{
    (void)cpu;
    if (attr->type == PERF_TYPE_HW_CACHE)
        return ENOENT;
    if (attr->type == 11)
        return attr->exclude_kernel || attr->sample_period % 16 ? EINVAL : 0;
    return (attr->type == 13 && attr->sample_period) || attr->precise_ip ? EINVAL : 0;
}

static void refusals_give_their_true_cause(void **state)
{
    (void)state;
    fake_machine_use("no-pmu");
    fake_kernel.refuse = refuse_some;
    assert_refused("cycles-all-1", 0, "this machine has none");
    assert_refused("PAPI_fp_ops-all-1", 0, "this machine has none");
    assert_refused("tsc-all-1", 0, "cannot interrupt");
    fake_kernel.refuse = refuse_all;
    assert_refused("cpu_clock-all-1", 0, "run as root");

    fake_machine_use("zen4");
    fake_kernel.refuse = refuse_some;
    assert_refused("llc_loads-all-1", 0, "this CPU cannot count llc_loads");
    assert_refused("ibs_op-user-1", 0, "use the mode all");
    assert_int_equal(last_setup("ibs_op-all-100", EVENT_FIELD_LATENCY).step, 4);

    fake_machine_use("alder-lake");
    fake_kernel.refuse = refuse_some;
    assert_refused("mem_loads-all-100", EVENT_FIELD_LATENCY, "no precise sampling");
}

static int refuse_pmu_types(const struct perf_event_attr *attr, int cpu)
{
    (void)cpu;
    return attr->config >> PERF_PMU_TYPE_SHIFT ? ENOENT : 0;
}

static void generic_events_work_on_an_older_kernel_with_two_arm_pmus(void **state)
{
    (void)state;
    fake_machine_use("neoverse-n1");
    fake_machine_write("/sys/bus/event_source/devices/armv8_pmuv3_0/cpus", "0");
    fake_machine_write("/sys/bus/event_source/devices/armv8_pmuv3_1/cpus", "1");
    fake_machine_write("/sys/bus/event_source/devices/armv8_pmuv3_1/type", "9");
    assert_int_equal(last_setup("instructions-all-5000", 0).attr.config, 0x900000001);
    fake_kernel.refuse = refuse_pmu_types;
    assert_int_equal(last_setup("instructions-all-5000", 0).attr.config, 1);
}

static void fields_are_asked_only_of_events_that_have_them(void **state)
{
    (void)state;
    fake_machine_use("alder-lake");
    assert_int_equal(last_setup("page_faults-all-1", EVENT_FIELD_PAGE_SIZE).attr.sample_type,
                     PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE);
    assert_refused("page_faults-all-1", EVENT_FIELD_LATENCY, "cannot supply a latency");
    assert_refused("cycles-all-1", EVENT_FIELD_ADDRESS, "cannot supply a data address");
    assert_int_equal(last_setup("r02d3-all-100", EVENT_FIELD_ADDRESS).attr.precise_ip, 3);
    assert_int_equal(last_setup("cache_misses-all-100", 0).attr.precise_ip, 2);
    assert_int_equal(last_setup("cycles-all-100", 0).attr.precise_ip, 0);

    struct setup loads = last_setup("mem_loads-all-100", EVENT_FIELD_SOURCE);
    assert_true(loads.has_leader && loads.leader.pinned && !loads.attr.pinned);
    assert_int_equal(loads.leader.config, 0x8203);
    /* This is what keeps the kernel from batching precise samples past the program. */
    assert_true(loads.attr.wakeup_events == 1 && !loads.attr.watermark);

    fake_machine_use("nehalem-ex");
    assert_refused("r02d1-all-100", EVENT_FIELD_ADDRESS, "cannot supply a data address");
}

static void the_list_has_what_can_be_sampled(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("nehalem-ex");
    fake_kernel.refuse = refuse_some;
    g_autoptr(GPtrArray) names = event_list();
    g_ptr_array_add(names, NULL);
    const char *const *list = (const char *const *)names->pdata;
    assert_true(g_strv_contains(list, "PAPI_tot_ins"));
    assert_true(g_strv_contains(list, "mem_loads"));
    assert_true(g_strv_contains(list, "mem_uncore_retired.remote_dram"));
    assert_false(g_strv_contains(list, "llc_loads"));
    assert_false(g_strv_contains(list, "tsc"));
}

static uint64_t minimum_of(const struct minimums *minimums, const char *name)
{
    struct event *event = event_resolve(name, NULL, NULL);
    uint64_t minimum = minimums_get(minimums, event);
    event_unref(event);
    return minimum;
}

static void the_minimum_depends_on_the_kind_of_event(void **state)
{
    (void)state;
    need_nehalem_tables();
    fake_machine_use("nehalem-ex");
    struct minimums *minimums = minimums_load(NULL);
    assert_int_equal(minimum_of(minimums, "cpu_clk_unhalted.ref"), 5000);
    assert_int_equal(minimum_of(minimums, "PAPI_tot_ins"), 5000);
    assert_int_equal(minimum_of(minimums, "br_misp_exec.any"), 1000);
    assert_int_equal(minimum_of(minimums, "mem_uncore_retired.remote_dram"), 50);
    assert_int_equal(minimum_of(minimums, "page_faults"), 1);
    assert_int_equal(minimum_of(minimums, "cpu_clock"), 10000);

    struct event_spec spec = parse("PAPI_tot_ins-all-4999");
    g_autoptr(GError) error = NULL;
    assert_false(minimums_check(minimums, &spec, &error));
    assert_contains(error->message, "minimum of 5000");
    assert_true(minimums_set(minimums, "cycles:7,Instructions:4999", NULL));
    assert_true(minimums_check(minimums, &spec, NULL));
    assert_int_equal(minimum_of(minimums, "cpu-cycles"), 7);
    const char *const mistakes[] = {"", "cycles", "cycles:0", "cycles:x", ":5", "cycels:5"};
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
        assert_false(minimums_set(minimums, mistakes[i], NULL));
    event_unref(spec.event);
    minimums_free(minimums);
}

static void a_file_sets_minimums(void **state)
{
    (void)state;
    fake_machine_use("nehalem-ex");
    fake_machine_write("/etc/cpctrace.conf", "\xef\xbb\xbf# ours\r\n\r\n"
                                             "cpcmin = cycles : 20000 # why\r\n"
                                             "cpcmin=another_cpus_event:5\r\n");
    struct minimums *minimums = minimums_load(NULL);
    assert_int_equal(minimum_of(minimums, "PAPI_tot_cyc"), 20000);
    minimums_free(minimums);

    g_autoptr(GError) missing = NULL;
    g_autoptr(GError) wrong = NULL;
    /* The path is checked on the real machine, and read on the fake one. */
    g_setenv("CPCTRACE_CONFIG", "/dev/null", true);
    assert_null(minimums_load(&missing));
    fake_machine_write("/dev/null", "\ncpcmax = cycles:1");
    assert_null(minimums_load(&wrong));
    g_unsetenv("CPCTRACE_CONFIG");
    assert_contains(missing->message, "cannot read the configuration file /dev/null");
    assert_contains(wrong->message, "/dev/null, line 2: expected");
}

int main(void)
{
    g_setenv("LIBPFM_FORCE_PMU", "nhm_ex", true);
    g_unsetenv("CPCTRACE_CONFIG");
    const struct CMUnitTest tests[] = {
        TEST(names_are_read_from_the_right),
        TEST(every_spelling_gives_the_same_event),
        TEST(nehalem_ex_has_the_names_in_its_manual),
        TEST(a_mask_replaces_fields),
        TEST(a_field_may_be_split_across_the_word),
        TEST(presets_follow_the_vendor),
        TEST(a_hybrid_cpu_gets_an_encoding_for_each_kind_of_core),
        TEST(mistakes_are_explained),
        TEST(refusals_give_their_true_cause),
        TEST(generic_events_work_on_an_older_kernel_with_two_arm_pmus),
        TEST(fields_are_asked_only_of_events_that_have_them),
        TEST(the_list_has_what_can_be_sampled),
        TEST(the_minimum_depends_on_the_kind_of_event),
        TEST(a_file_sets_minimums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
