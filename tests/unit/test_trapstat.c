#include "unit.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "counters/native.h"
#include "counters/vendor.h"
#include "fake_counting.h"

#define TEST(function) cmocka_unit_test_teardown(function, fake_machine_remove)

enum { INTEL = 0, AMD = 2, MSR_TYPE = 9, ACTIVE = 0x01001000, NONE = -1 };

/* A TLB event counts its own encoding, twice over in the kernel. The CPU is half idle at 2x speed.
 */
static uint64_t own_encoding(const struct fake_event *event)
{
    uint64_t config = event->attr.config & PERF_HW_EVENT_MASK;
    if (event->attr.type == MSR_TYPE)
        return 1000;
    if (event->attr.type == PERF_TYPE_HARDWARE)
        return config == PERF_COUNT_HW_CPU_CYCLES ? 1000 : 500;
    return ((config & ~0xff) == ACTIVE ? config & 0xff : config) * (1 + event->attr.exclude_user);
}

static const char *trapstat(const char *options)
{
    g_autofree char *line = g_strconcat("trapstat -a ", options, " 0.001 1", NULL);
    return fake_counting_run(line, 0);
}

/* The user-mode row of CSV for a CPU and a page size: misses and walks of each side. */
static void assert_counts(const char *csv, const char *cpu, int size, const int counts[4])
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_string_printf(pattern, "^[^,]*,%s,u,%d", cpu, size);
    for (int i = 0; i < 4; i++)
        g_string_append_printf(pattern, counts[i] == NONE ? ",,[^,]*" : ",%d,[^,]*", counts[i]);
    if (!g_regex_match_simple(pattern->str, csv, G_REGEX_MULTILINE, 0))
        fail_msg("no %s in\n%.800s", pattern->str, csv);
}

static void intel_has_walks_by_size_under_each_generations_codes(void **state)
{
    (void)state;
    static const struct {
        int model, fetch, load, store;
        bool has_huge_fetches;
    } cpus[] = {{0x55, 0x85, 0x08, 0x49, true},
                {0x6a, 0x85, 0x08, 0x49, false},
                {0x8f, 0x11, 0x12, 0x13, false}};
    fake_counting_use("skylake-server", own_encoding);
    for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++) {
        int fetch = cpus[i].fetch, data = cpus[i].load + cpus[i].store;
        fake_counting_become(INTEL, 6, cpus[i].model);
        const char *csv = trapstat("-T -c 0 --format=csv");
        assert_counts(csv, "0", 4096, (int[]){NONE, 0x200 + fetch, NONE, 0x400 + data});
        assert_counts(csv, "0", 2 << 20, (int[]){NONE, 0x400 + fetch, NONE, 0x800 + data});
        assert_counts(
            csv, "0", 1 << 30,
            (int[]){NONE, cpus[i].has_huge_fetches ? 0x800 + fetch : NONE, NONE, 0x1000 + data});
    }
}

static void walk_time_is_a_share_of_the_cpus_time(void **state)
{
    (void)state;
    fake_counting_use("skylake-server", own_encoding);
    fake_counting_become(INTEL, 6, 0x8f);
    const char *text = trapstat("-t -c 0,1");
    assert_has_row(text, 0,
                   "cpu m itlb-miss %tim itsb-miss %tim dtlb-miss %tim dtsb-miss %tim %tim");
    assert_has_row(text, 0, "1 k 23620 - 7202 1.7 47252 - 14410 3.7 5.4");
    assert_true(
        g_regex_match_simple("\nttl .* 70860 .* 21606 .* 141756 .* 43230 .* 8.1\n", text, 0, 0));
    assert_has_row(trapstat("-t -P -c 1"), 1, "1 k 23620 - 7202 1.7 47252 - 14410 3.7");
    text = trapstat("-T -c 1");
    assert_has_row(text, 0, "1 k 2m - - 2082 0.5~ - - 4170 1.1~ 1.6~");
    assert_contains(text, "~: an estimate");
    assert_contains(text, "dtlb-miss: this CPU has no known event for first-level TLB misses of");
    text = trapstat("-t -c 1 --format=prometheus");
    assert_contains(text,
                    "cpctrace_page_walks_total{cpu=\"1\",mode=\"kernel\",tlb=\"data\"} 14410\n");
    assert_contains(text, "_time_ratio{cpu=\"1\",mode=\"kernel\",tlb=\"data\"} 0.037\n");
}

static void alder_lakes_cores_each_use_their_own_codes(void **state)
{
    (void)state;
    fake_counting_use("alder-lake", own_encoding);
    const char *csv = trapstat("-T --format=csv");
    assert_counts(csv, "3,cpu_core", 4096, (int[]){NONE, 0x211, NONE, 0x212 + 0x213});
    assert_counts(csv, "4,cpu_atom", 0, (int[]){NONE, 0xe85, NONE, 0xe08 + 0xe49});
    assert_contains(csv, "cpu_atom has no known events for page sizes");
}

static void zen_has_misses_by_size_and_no_time(void **state)
{
    (void)state;
    static const int cpus[][2] = {{0x17, 0x31}, {0x19, 0x01}, {0x19, 0x11}, {0x1a, 0x02}};
    fake_counting_use("zen4", own_encoding);
    for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++) {
        fake_counting_become(AMD, cpus[i][0], cpus[i][1]);
        const char *csv = trapstat("-T -c 0 --format=csv");
        assert_counts(csv, "0", 4096, (int[]){NONE, 0x185, 0x145 + 0x1045, 0x1045});
        assert_counts(csv, "0", 16384, (int[]){NONE, i ? 0x885 : NONE, 0x245 + 0x2045, 0x2045});
        assert_counts(csv, "0", 2 << 20, (int[]){NONE, 0x285, 0x445 + 0x4045, 0x4045});
        assert_counts(csv, "0", 1 << 30, (int[]){NONE, 0x485, 0x845 + 0x8045, 0x8045});
        const char *text = trapstat("-t");
        assert_has_row(text, 0, "0 u 65545 - 65413 - 65349 - 61509 - -");
        assert_contains(text, "no known event for the time in page walks");
    }
}

static void arm_has_what_its_pmu_lists(void **state)
{
    (void)state;
    fake_counting_use("neoverse-n1", own_encoding);
    fake_machine_write(DEVICES "armv8_pmuv3_0/events/l1d_tlb_refill", "event=0x05");
    fake_machine_write(DEVICES "armv8_pmuv3_0/events/l1i_tlb_refill", "event=0x02");
    const char *csv = trapstat("-T --format=csv");
    assert_counts(csv, "1", 0, (int[]){0x02, NONE, 0x05, 0x34});
    assert_contains(csv, "itsb-miss: this CPU does not implement itlb_walk");
}

static void an_unknown_model_gets_generic_events(void **state)
{
    (void)state;
    enum {
        MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16,
        STORE = PERF_COUNT_HW_CACHE_OP_WRITE << 8
    };
    enum { FETCHES = MISS | PERF_COUNT_HW_CACHE_ITLB, LOADS = MISS | PERF_COUNT_HW_CACHE_DTLB };
    fake_counting_use("zen4", own_encoding);
    fake_counting_become(AMD, 0x1b, 0);
    assert_counts(trapstat("-T --format=csv"), "0", 0, (int[]){NONE, FETCHES, NONE, LOADS});
    fake_counting_become(INTEL, 0x13, 0x01);
    const char *csv = trapstat("-T --format=csv");
    assert_counts(csv, "0", 0, (int[]){NONE, FETCHES, NONE, 2 * LOADS + STORE});
    assert_contains(csv, "Linux's generic TLB misses");
}

static uint64_t nothing(const struct fake_event *event)
{
    (void)event;
    return 0;
}

static void a_pmu_that_counts_nothing_gives_no_zeros(void **state)
{
    (void)state;
    fake_counting_use("zen4", nothing);
    const char *text = trapstat("-t");
    assert_has_row(text, 0, "ttl - - - - - - - - -");
    assert_contains(text, "read 0 even in a loop that misses");
    text = fake_counting_run("doctor", 0);
    assert_has_row(text, 0, "known loop lacking a loop of 200000 instructions counts 0");
    assert_contains(text,
                    "these open, but read 0 in a loop that causes them: cycles, instructions");
}

/* The first read of a fault comes just before the second of the interrupts. */
static uint64_t let_interrupts_come(const struct fake_event *event)
{
    (void)event;
    fake_machine_write("/proc/interrupts", "      CPU0  CPU2\n"
                                           "  24:    3     9  PCI-MSI 1-edge  nvme0q1\n"
                                           " LOC:    5   170  Local timer interrupts\n"
                                           " TLB:   10    20  TLB shootdowns\n"
                                           " ERR:    7\n");
    return 1;
}

static void interrupts_survive_wrapping_resets_and_offline_cpus(void **state)
{
    (void)state;
    fake_counting_use("zen4", let_interrupts_come);
    fake_machine_write("/sys/devices/system/cpu/online", "0,2");
    fake_machine_write("/proc/interrupts", "      CPU0  CPU2\n"
                                           "  24:  500     9  PCI-MSI 1-edge  nvme0q1\n"
                                           " LOC: 4294967291 100  Local timer interrupts\n"
                                           " TLB:   10    20  TLB shootdowns\n"
                                           " ERR:    0\n");
    const char *text = trapstat("-r 1");
    assert_has_row(text, 0, "vct name cpu0 cpu2");
    assert_has_row(text, 0, "24 nvme0q1 3 0");
    assert_has_row(text, 0, "LOC local-timer-interrupts 10 70");
    assert_has_row(text, 0, "TLB tlb-shootdowns 0 0");
    assert_null(strstr(text, "ERR"));
}

static int refuse_precision_on_small_cores(const struct perf_event_attr *attr, int cpu)
{
    return attr->precise_ip && cpu >= 4 ? EOPNOTSUPP : 0;
}

static void events_name_what_is_behind_them_on_each_core(void **state)
{
    (void)state;
    fake_counting_use("alder-lake", own_encoding);
    fake_kernel.refuse = refuse_precision_on_small_cores;
    const char *csv = fake_counting_run("events --format=csv dTLB-load-misses", 0);
    assert_contains(csv,
                    "\ndtlb_load_misses,cpu_core,0xe12,dtlb_load_misses.walk_completed,50,yes,");
    assert_contains(csv,
                    "\ndtlb_load_misses,cpu_atom,0xe08,dtlb_load_misses.walk_completed,50,no,");
    fake_counting_use("skylake-server", own_encoding);
    csv = fake_counting_run("events --format=csv *cas_count*", 0);
    assert_contains(csv, "description\nuncore_imc.cas_count_read,uncore_imc,0x304,");
    assert_contains(csv, "for each socket, in MiB");
}

/* How many of the model's events libpfm4 has under the same name, or 0 if one of them differs. */
static int count_agreements(enum cpu_model model)
{
    vendor_pretend(model_library_name(model));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    native_add_names(model, names);
    int agreements = 0;
    FOR_EACH(char, name, names) {
        g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct encoding));
        if (!vendor_encode(name, false, found, NULL) || !found->len)
            continue;
        if (g_array_index(found, struct encoding, 0).config[0] !=
            native_find(model, name)->config) {
            print_error("%s differs on %s\n", name, model_name(model));
            return 0;
        }
        agreements++;
    }
    return agreements;
}

static void intels_codes_agree_with_libpfm4(void **state)
{
    (void)state;
#ifndef __x86_64__
    print_message("libpfm4 has tables for its own architecture only\n");
    skip();
#endif
    static const enum cpu_model models[] = {MODEL_SKYLAKE, MODEL_ICE_LAKE, MODEL_SAPPHIRE_RAPIDS};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        /* The library takes a model once in a process. */
        pid_t child = fork();
        if (!child)
            _exit(count_agreements(models[i]));
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_in_range(WEXITSTATUS(status), 20, 40);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, before anything loads libpfm4. */
        TEST(intels_codes_agree_with_libpfm4),
        TEST(intel_has_walks_by_size_under_each_generations_codes),
        TEST(walk_time_is_a_share_of_the_cpus_time),
        TEST(alder_lakes_cores_each_use_their_own_codes),
        TEST(zen_has_misses_by_size_and_no_time),
        TEST(arm_has_what_its_pmu_lists),
        TEST(an_unknown_model_gets_generic_events),
        TEST(a_pmu_that_counts_nothing_gives_no_zeros),
        TEST(interrupts_survive_wrapping_resets_and_offline_cpus),
        TEST(events_name_what_is_behind_them_on_each_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
