#include "counters/generic.h"

#include <linux/perf_event.h>

#define HARDWARE(id, kind)                           \
    "perf_count_hw_",                                \
    {                                                \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, kind \
    }
#define SOFTWARE(id, kind)                           \
    "perf_count_sw_",                                \
    {                                                \
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, kind \
    }

static const struct {
    const char *names[3]; /* the first is listed */
    const char *prefix;   /* may stand before any of them, as in the kernel's constants */
    struct generic_event event;
    const char *description;
} plain_events[] = {
    {{"cycles", "cpu_cycles"}, HARDWARE(CPU_CYCLES, EVENT_CONSTANT), "core cycles while not idle"},
    {{"instructions"}, HARDWARE(INSTRUCTIONS, EVENT_CONSTANT), "instructions retired"},
    {{"cache_references"},
     HARDWARE(CACHE_REFERENCES, EVENT_COMMON),
     "cache requests: last level on Intel, second on AMD, first on Arm"},
    {{"cache_misses"}, HARDWARE(CACHE_MISSES, EVENT_RARE), "those of cache_references that miss"},
    {{"branches", "branch_instructions"},
     HARDWARE(BRANCH_INSTRUCTIONS, EVENT_CONSTANT),
     "branches retired"},
    {{"branch_misses"}, HARDWARE(BRANCH_MISSES, EVENT_COMMON), "mispredicted branches"},
    {{"bus_cycles"}, HARDWARE(BUS_CYCLES, EVENT_CONSTANT), "cycles of the bus clock"},
    {{"stalled_cycles_frontend", "idle_cycles_frontend"},
     HARDWARE(STALLED_CYCLES_FRONTEND, EVENT_CONSTANT),
     "cycles in which the front end delivers nothing"},
    {{"stalled_cycles_backend", "idle_cycles_backend"},
     HARDWARE(STALLED_CYCLES_BACKEND, EVENT_CONSTANT),
     "cycles in which the back end takes nothing"},
    {{"ref_cycles", "ref_cpu_cycles"},
     HARDWARE(REF_CPU_CYCLES, EVENT_CONSTANT),
     "cycles at a constant rate, while not idle"},
    {{"cpu_clock"}, SOFTWARE(CPU_CLOCK, EVENT_CLOCK), "nanoseconds on a CPU"},
    {{"task_clock"}, SOFTWARE(TASK_CLOCK, EVENT_CLOCK), "nanoseconds for which a thread runs"},
    {{"page_faults", "faults"}, SOFTWARE(PAGE_FAULTS, EVENT_SOFTWARE), "page faults"},
    {{"minor_faults", "page_faults_min"},
     SOFTWARE(PAGE_FAULTS_MIN, EVENT_SOFTWARE),
     "page faults that need no I/O"},
    {{"major_faults", "page_faults_maj"},
     SOFTWARE(PAGE_FAULTS_MAJ, EVENT_SOFTWARE),
     "page faults that wait for I/O"},
    {{"context_switches", "cs"},
     SOFTWARE(CONTEXT_SWITCHES, EVENT_SOFTWARE),
     "switches from one thread to another"},
    {{"cpu_migrations", "migrations"},
     SOFTWARE(CPU_MIGRATIONS, EVENT_SOFTWARE),
     "moves of a thread to another CPU"},
    {{"cgroup_switches"},
     SOFTWARE(CGROUP_SWITCHES, EVENT_SOFTWARE),
     "switches to a thread of another control group"},
    {{"alignment_faults"},
     SOFTWARE(ALIGNMENT_FAULTS, EVENT_SOFTWARE),
     "unaligned accesses that the kernel mends"},
    {{"emulation_faults"},
     SOFTWARE(EMULATION_FAULTS, EVENT_SOFTWARE),
     "instructions that the kernel emulates"},
};

static const struct {
    const char *name;
    enum event_kind by_result[PERF_COUNT_HW_CACHE_RESULT_MAX]; /* accesses, misses */
    const char *description;
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"l1_dcache",
                                 {EVENT_CONSTANT, EVENT_COMMON},
                                 "the first-level data cache"},
    [PERF_COUNT_HW_CACHE_L1I] = {"l1_icache",
                                 {EVENT_CONSTANT, EVENT_COMMON},
                                 "the first-level instruction cache"},
    [PERF_COUNT_HW_CACHE_LL] = {"llc", {EVENT_COMMON, EVENT_RARE}, "the last-level cache"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dtlb", {EVENT_CONSTANT, EVENT_RARE}, "the data TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"itlb", {EVENT_CONSTANT, EVENT_RARE}, "the instruction TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", {EVENT_CONSTANT, EVENT_COMMON}, "the branch predictor"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node", {EVENT_RARE, EVENT_RARE}, "the local node's memory"},
};

static const char *const accesses[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"loads", "load_misses"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"stores", "store_misses"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetches", "prefetch_misses"},
};

enum {
    RESULTS = PERF_COUNT_HW_CACHE_RESULT_MAX,
    EVENTS_PER_CACHE = G_N_ELEMENTS(accesses) * RESULTS,
    CACHE_EVENTS = G_N_ELEMENTS(caches) * EVENTS_PER_CACHE,
};

/* Returns the name of the index'th cache event. */
static char *cache_event(unsigned index, struct generic_event *event)
{
    unsigned cache = index / EVENTS_PER_CACHE;
    unsigned operation = index % EVENTS_PER_CACHE / RESULTS;
    unsigned result = index % RESULTS;
    *event = (struct generic_event){PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16,
                                    caches[cache].by_result[result]};
    return g_strconcat(caches[cache].name, "_", accesses[operation][result], NULL);
}

bool generic_find(const char *name, struct generic_event *found)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_events); i++) {
        const char *prefix = plain_events[i].prefix;
        const char *bare = g_str_has_prefix(name, prefix) ? name + strlen(prefix) : name;
        *found = plain_events[i].event;
        if (g_strv_contains(plain_events[i].names, bare))
            return true;
    }
    for (unsigned i = 0; i < CACHE_EVENTS; i++) {
        g_autofree char *candidate = cache_event(i, found);
        if (g_str_equal(name, candidate))
            return true;
    }
    return false;
}

void generic_add_names(GPtrArray *names)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_events); i++)
        g_ptr_array_add(names, g_strdup(plain_events[i].names[0]));
    struct generic_event unused;
    for (unsigned i = 0; i < CACHE_EVENTS; i++)
        g_ptr_array_add(names, cache_event(i, &unused));
}

char *generic_describe(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_events); i++)
        if (g_str_equal(name, plain_events[i].names[0]))
            return g_strdup(plain_events[i].description);
    struct generic_event event;
    if (!generic_find(name, &event) || event.type != PERF_TYPE_HW_CACHE)
        return NULL;
    return g_strdup_printf("%s %s %s", accesses[event.config >> 8 & 0xff][0],
                           event.config >> 16 ? "that miss" : "that reach",
                           caches[event.config & 0xff].description);
}
