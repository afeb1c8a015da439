#include "counters/setup.h"

#include <errno.h>

#include "base/arena.h"
#include "base/text.h"
#include "os/os.h"

enum {
    AGREEABLE_PERIOD = 1 << 20, /* no PMU refuses it */
    LARGEST_STEP = 256,
    ALL_FIELDS =
        EVENT_FIELD_ADDRESS | EVENT_FIELD_PAGE_SIZE | EVENT_FIELD_LATENCY | EVENT_FIELD_SOURCE,
    PLACE_FIELDS = EVENT_FIELD_ADDRESS | EVENT_FIELD_PAGE_SIZE,
};

static const struct {
    enum event_field field;
    const char *description;
    uint64_t sample_type;
} fields[] = {
    {EVENT_FIELD_ADDRESS, "a data address", PERF_SAMPLE_ADDR},
    {EVENT_FIELD_PAGE_SIZE, "a page size", PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE},
    {EVENT_FIELD_LATENCY, "a latency", PERF_SAMPLE_WEIGHT},
    {EVENT_FIELD_SOURCE, "a data source", PERF_SAMPLE_DATA_SRC},
};

int setup_open(const struct setup *setup, uint64_t period, int cpu, int *leader_fd)
{
    struct perf_event_attr leader = setup->leader;
    struct perf_event_attr attr = setup->attr;
    attr.sample_period = period;
    pid_t pid = setup->is_per_thread ? 0 : -1;
    *leader_fd = setup->has_leader ? os.perf_event_open(&leader, pid, cpu, -1) : -1;
    if (setup->has_leader && *leader_fd < 0)
        return -1;
    int fd = os.perf_event_open(&attr, pid, cpu, *leader_fd);
    if (fd < 0 && setup->has_leader) {
        int cause = errno;
        os.close(*leader_fd);
        errno = cause;
    }
    return fd;
}

static int try_setup(const struct setup *setup, uint64_t period, int cpu)
{
    int leader_fd;
    int fd = setup_open(setup, period, cpu, &leader_fd);
    if (fd < 0)
        return errno;
    os.close(fd);
    if (leader_fd >= 0)
        os.close(leader_fd);
    return 0;
}

/* Compares the event code and unit mask, whatever the threshold. */
static bool is_listed_as(const struct encoding *encoding, const char *name)
{
    uint64_t config[PMU_CONFIG_WORDS] = {0};
    return encoding->pmu && encoding->type == encoding->pmu->type &&
           pmu_encode_event(encoding->pmu, name, config) &&
           (uint16_t)config[0] == (uint16_t)encoding->config[0];
}

/* Intel's retired memory operations, events 0xd0 to 0xd3, record their address from Haswell on. */
static bool records_address(const struct encoding *encoding)
{
    static const char *const older[] = {"core2",     "nehalem", "westmere",   "sandybridge",
                                        "ivybridge", "bonnell", "silvermont", NULL};
    g_autofree char *model = pmu_read(encoding->pmu, "caps/pmu_name");
    return model && !g_strv_contains(older, model) && pmu_cpu_vendor() == VENDOR_INTEL &&
           encoding->type == encoding->pmu->type && (encoding->config[0] & 0xfc) == 0xd0;
}

/* The kernel accepts a request for any field, and fills in zero for those that it lacks. */
static unsigned supplied_fields(const struct encoding *encoding)
{
    uint64_t id = encoding->config[0];
    if (encoding->type == PERF_TYPE_SOFTWARE)
        return id == PERF_COUNT_SW_PAGE_FAULTS || id == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                       id == PERF_COUNT_SW_PAGE_FAULTS_MAJ
                   ? PLACE_FIELDS
                   : 0;
    if (!encoding->pmu)
        return 0;
    if (g_str_equal(encoding->pmu->name, "ibs_op") || is_listed_as(encoding, "mem-loads"))
        return ALL_FIELDS;
    if (is_listed_as(encoding, "mem-stores"))
        return PLACE_FIELDS | EVENT_FIELD_SOURCE;
    return records_address(encoding) ? PLACE_FIELDS : 0;
}

static bool ask_for_fields(struct setup *setup, const struct sampler_request *request,
                           GError **error)
{
    unsigned supplied = request->fields ? supplied_fields(setup->encoding) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!(request->fields & fields[i].field))
            continue;
        if (!(supplied & fields[i].field))
            return fail(error, "%s cannot supply %s; %smem_loads on Intel and ibs_op on AMD can",
                        request->event->name, fields[i].description,
                        fields[i].field & PLACE_FIELDS ? "page_faults, " : "");
        setup->attr.sample_type |= fields[i].sample_type;
    }
    return true;
}

/* Some Intel cores report a load's source only with an auxiliary event in the group. */
static void add_leader(struct setup *setup, const struct sampler_request *request)
{
    struct encoding auxiliary = {.pmu = setup->encoding->pmu, .type = setup->encoding->type};
    setup->has_leader = request->fields & EVENT_FIELD_SOURCE &&
                        is_listed_as(setup->encoding, "mem-loads") &&
                        pmu_encode_event(auxiliary.pmu, "mem-loads-aux", auxiliary.config);
    if (!setup->has_leader)
        return;
    setup->leader = perf_attr(&auxiliary, request->mode);
    setup->leader.pinned = true;
    setup->attr.pinned = setup->attr.disabled = false;
}

/*
 * Skid misplaces a miss, so such events are made precise where they can be. The highest level, and
 * any level for cycles, takes a particular counter, so it is only for probes that read fields.
 */
static unsigned best_precision(const struct setup *setup, const struct sampler_request *request)
{
    const struct pmu *pmu = setup->encoding->pmu;
    if (!pmu ||
        (!request->fields && !request->wants_precision && request->event->kind == EVENT_CONSTANT))
        return 0;
    g_autofree char *text = pmu_read(pmu, "caps/max_precise");
    unsigned offered = text ? g_ascii_strtoull(text, NULL, 10) : 0;
    return MIN(offered, request->fields ? 3 : 2);
}

static int try_precisions(struct setup *setup, const struct sampler_request *request, int cpu)
{
    uint64_t sample_type = setup->attr.sample_type;
    for (unsigned level = best_precision(setup, request);; level--) {
        setup->attr.precise_ip = level;
        /* A precise sample's stack is taken by the kernel, before the program runs. */
        bool has_chain = level && request->takes_stacks && !request->is_per_thread;
        setup->attr.sample_type = sample_type | (has_chain ? PERF_SAMPLE_CALLCHAIN : 0);
        /* Wake for any record. Precise events must count samples, or they are batched past BPF. */
        setup->attr.watermark = !level;
        setup->attr.wakeup_events = 1;
        int cause = try_setup(setup, AGREEABLE_PERIOD, cpu);
        if (!cause || !level)
            return cause;
    }
}

/* Some PMUs refuse short periods, and some those that are not multiples of 16. */
static int try_steps(struct setup *setup, uint64_t count, int cpu)
{
    int cause;
    while ((cause = try_setup(setup, setup->step * count, cpu)) == EINVAL &&
           setup->step < LARGEST_STEP && count <= INT64_MAX / LARGEST_STEP)
        setup->step *= 2;
    return cause;
}

static bool find_one(struct setup *setup, const struct sampler_request *request, GError **error)
{
    const struct event *event = request->event;
    const struct pmu *pmu = setup->encoding->pmu;
    /* An excluded mode would make a clock skip firings and yet go on counting. */
    bool filters_mode = event->kind == EVENT_CLOCK && !request->is_per_thread;
    setup->attr = perf_attr(setup->encoding, filters_mode ? EVENT_MODE_ALL : request->mode);
    setup->is_per_thread = request->is_per_thread;
    setup->attr.pinned = true;
    setup->attr.sample_period = AGREEABLE_PERIOD;
    if (event_is_hardware(event) && !pmu)
        return perf_fail_no_pmu(event, error);
    if (!ask_for_fields(setup, request, error))
        return false;
    add_leader(setup, request);

    int cpu = perf_pick_cpu(setup->encoding);
    if (cpu < 0)
        return fail(error, "no CPU that can count %s is online", event->name);
    int cause = try_precisions(setup, request, cpu);
    if (cause == ENOENT && perf_drop_pmu_type(&setup->attr))
        cause = try_precisions(setup, request, cpu);
    if (!cause && event_is_hardware(event))
        cause = try_steps(setup, request->count, cpu);
    if (cause)
        return perf_fail_open(event, &setup->attr, cpu, cause, error);
    if (request->fields && pmu && pmu->is_core && !setup->attr.precise_ip)
        return fail(error,
                    "%s cannot describe memory accesses here: this machine offers no precise "
                    "sampling (PEBS) for it, as virtual machines often do not",
                    event->name);
    return true;
}

GArray *setup_find(const struct sampler_request *request, GError **error)
{
    g_autoptr(GArray) setups = g_array_new(false, false, sizeof(struct setup));
    g_autoptr(GError) first = NULL;
    for (guint i = 0; i < request->event->encodings->len; i++) {
        struct setup setup = {.encoding = event_encoding(request->event, i), .step = 1};
        if (find_one(&setup, request, first ? NULL : &first))
            g_array_append_val(setups, setup);
    }
    if (setups->len)
        return g_steal_pointer(&setups);
    g_propagate_error(error, g_steal_pointer(&first));
    return NULL;
}

const struct setup *setup_on_cpu(const GArray *setups, int cpu)
{
    for (guint i = 0; i < setups->len; i++) {
        const struct setup *setup = &g_array_index(setups, struct setup, i);
        if (encoding_covers(setup->encoding, cpu))
            return setup;
    }
    return NULL;
}

unsigned setup_precision(const GArray *setups)
{
    unsigned level = UINT_MAX;
    for (guint i = 0; i < setups->len; i++)
        level = MIN(level, (unsigned)g_array_index(setups, struct setup, i).attr.precise_ip);
    return level;
}

bool sampler_check(const struct sampler_request *request, GError **error)
{
    g_autoptr(GArray) setups = setup_find(request, error);
    return setups;
}

GPtrArray *event_list(void)
{
    g_autoptr(GPtrArray) candidates = event_candidate_names();
    g_ptr_array_sort(candidates, text_compare_indirect);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    const char *previous = "";
    FOR_EACH(char, name, candidates) {
        if (g_str_equal(name, previous))
            continue;
        previous = name;
        struct sampler_request request = {.event = event_resolve(name, NULL, NULL),
                                          .mode = EVENT_MODE_ALL,
                                          .count = AGREEABLE_PERIOD};
        if (request.event && sampler_check(&request, NULL))
            g_ptr_array_add(names, g_strdup(name));
        event_unref(request.event);
    }
    return names;
}
