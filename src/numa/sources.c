#include "numa/sources.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "counters/thread_sampler.h"
#include "numa/hint_faults.h"
#include "symbols/sample_stack.h"

/* IBS samples operations of every kind, and times only the loads that miss. */
static bool is_timed_load(const struct perf_sample *sample)
{
    union perf_mem_data_src source = {.val = sample->source};
    return source.mem_op & PERF_MEM_OP_LOAD && sample->latency && sample->data_address &&
           !is_kernel_address(sample->data_address);
}

static void describe_load(struct topology *topology, const struct perf_sample *sample,
                          struct observation *observation)
{
    enum data_source source = sample_data_source(sample);
    int home = topology_node_of_address(topology, sample->physical_address);
    if (home == NO_NODE && source != SOURCE_OTHER && observation->node != NO_NODE)
        home = source == SOURCE_LOCAL_MEMORY ? observation->node
                                             : topology_other_node(topology, observation->node);
    /* Where a socket is split into nodes, Intel calls all of its memory local. */
    if (source == SOURCE_LOCAL_MEMORY && home != observation->node)
        source = SOURCE_REMOTE_MEMORY;
    observation->sample.source = source;
    observation->sample.home = home;
    observation->sample.address = sample->data_address;
    observation->sample.latency = MIN(sample->latency, UINT32_MAX);
}

static void take_sample(const struct perf_sample *sample, int cpu, double weight, void *data)
{
    const struct source *source = data;
    struct sources *sources = source->sources;
    struct observation observation = {.feed = source->feed,
                                      .pid = sample->pid,
                                      .node = topology_node_of_cpu(sources->topology, cpu),
                                      .sample = {.time = sample->time,
                                                 .pc = sample->pc,
                                                 .weight = weight,
                                                 .tid = sample->tid,
                                                 .home = NO_NODE}};
    if (source->feed == FEED_ACCESSES) {
        if (!is_timed_load(sample))
            return;
        describe_load(sources->topology, sample, &observation);
    }
    struct stack_copy copy;
    observation.stack = sample_stack(sample, &copy) ? &copy : NULL;
    sources->observer.observe(&observation, sources->observer.data);
}

static void take_own_sample(int index, const struct perf_sample *sample, void *data)
{
    (void)index;
    take_sample(sample, -1, 1, data);
}

static bool open_choice(struct source *source, const struct event_choice *choice, GError **error)
{
    const struct sources *sources = source->sources;
    struct stream_request request = {
        .event = event_resolve(choice->name, choice->mask, error),
        .fields = source->feed == FEED_ACCESSES
                      ? EVENT_FIELD_ADDRESS | EVENT_FIELD_LATENCY | EVENT_FIELD_SOURCE
                      : 0,
        .period = event_choice_period(choice, sources->precision),
        .rate = feed_rate(source->feed, sources->precision, sources->topology->node_of_cpu->len),
        .epoll_fd = sources->epoll_fd,
        .take = take_sample,
        .data = source};
    source->stream = request.event ? cpu_stream_open(&request, error) : NULL;
    source->choice = choice;
    event_unref(request.event);
    return source->stream;
}

static void note_absence(struct source *source, const char *reason)
{
    g_free(source->absence);
    source->absence = g_strdup(reason);
}

/* The reason given is that of the last event that has a name here. */
static void open_source(struct source *source)
{
    note_absence(source, "this CPU has no such event that cpctrace knows");
    for (const struct event_choice *choice = NULL;
         (choice = event_choice_next(source->feed, choice));) {
        g_autoptr(GError) error = NULL;
        if (open_choice(source, choice, &error)) {
            note_absence(source, NULL);
            return;
        }
        if (error->code != EVENT_UNKNOWN)
            note_absence(source, error->message);
    }
}

static void close_source(struct source *source)
{
    g_clear_pointer(&source->stream, cpu_stream_free);
}

/* One is of no use without the other. */
static void open_pair(struct source *first, struct source *second)
{
    open_source(first);
    if (first->stream)
        open_source(second);
    if (second->stream)
        return;
    close_source(first);
    note_absence(first->absence ? second : first,
                 first->absence ? first->absence : second->absence);
}

static void open_hardware(struct sources *sources)
{
    g_autoptr(GPtrArray) pmus = pmu_list();
    const char *absence = !pmu_core_count(pmus) ? "this machine has no hardware counters"
                          : !perf_allows_cpus() ? "they need root, or CAP_PERFMON"
                                                : NULL;
    for (int feed = 0; feed <= FEED_ACCESSES; feed++)
        note_absence(&sources->of[feed], absence);
    if (absence)
        return;
    open_pair(&sources->of[FEED_RMA], &sources->of[FEED_LMA]);
    open_pair(&sources->of[FEED_CYCLES], &sources->of[FEED_INSTRUCTIONS]);
    open_source(&sources->of[FEED_ACCESSES]);
}

struct sources *sources_open(struct topology *topology, enum precision precision,
                             struct observer observer, GError **error)
{
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0) {
        fail_errno(error, errno, "cannot wait for samples");
        return NULL;
    }
    struct sources *sources = g_new(struct sources, 1);
    *sources = (struct sources){
        .topology = topology, .observer = observer, .precision = precision, .epoll_fd = epoll_fd};
    for (int feed = 0; feed < FEEDS; feed++)
        sources->of[feed] = (struct source){.sources = sources, .feed = feed, .account.share = 1};
    open_hardware(sources);
    g_autoptr(GError) refusal = NULL;
    if (!sources_sample_loads(sources))
        sources->hint_faults = hint_faults_open(topology, observer, epoll_fd, &refusal);
    sources->hint_faults_absence = refusal ? g_strdup(refusal->message) : NULL;
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    for (int feed = 0; feed < FEEDS; feed++) {
        close_source(&sources->of[feed]);
        g_free(sources->of[feed].absence);
    }
    g_clear_pointer(&sources->hint_faults, hint_faults_free);
    g_clear_pointer(&sources->own_clock, thread_sampler_free);
    g_free(sources->hint_faults_absence);
    close(sources->epoll_fd);
    g_free(sources);
}

void sources_read(struct sources *sources)
{
    struct epoll_event wakes[64];
    while (epoll_wait(sources->epoll_fd, wakes, G_N_ELEMENTS(wakes), 0) == G_N_ELEMENTS(wakes))
        continue;
    for (int feed = 0; feed < FEEDS; feed++)
        if (sources->of[feed].stream)
            cpu_stream_read(sources->of[feed].stream);
    if (sources->hint_faults)
        hint_faults_read(sources->hint_faults);
    if (sources->own_clock) {
        epoll_wait(thread_sampler_fd(sources->own_clock), wakes, G_N_ELEMENTS(wakes), 0);
        thread_sampler_read(sources->own_clock, take_own_sample, &sources->of[FEED_CLOCK]);
    }
}

bool sources_close_interval(struct sources *sources, GError **error)
{
    for (struct source *source = sources->of; source < sources->of + FEEDS; source++)
        if (source->stream && !cpu_stream_review(source->stream, &source->account, error))
            return false;
    if (sources->hint_faults)
        sources->lost_hint_pages = hint_faults_take_lost(sources->hint_faults);
    return true;
}

/* A counter that has had no turn could not move, and is shown as not counted. */
static bool is_believable(const struct source *source)
{
    return source->stream && (source->account.has_moved || source->account.share == 0);
}

bool sources_count_accesses(const struct sources *sources)
{
    return is_believable(&sources->of[FEED_RMA]) || is_believable(&sources->of[FEED_LMA]);
}

bool sources_count_instructions(const struct sources *sources)
{
    return is_believable(&sources->of[FEED_CYCLES]) &&
           is_believable(&sources->of[FEED_INSTRUCTIONS]);
}

static bool start_own_clock(struct sources *sources, const GArray *threads, GError **error)
{
    const struct event_choice *choice = event_choice_next(FEED_CLOCK, NULL);
    struct sampler_request request = {.label = choice->name,
                                      .mode = thread_sampler_allowed_modes(error),
                                      .count = event_choice_period(choice, sources->precision),
                                      .takes_stacks = true};
    if (!request.mode)
        return false;
    request.event = event_resolve(choice->name, NULL, error);
    sources->own_clock = thread_sampler_new();
    bool has_started = thread_sampler_add(sources->own_clock, &request, error) &&
                       thread_sampler_start(sources->own_clock, threads, error);
    event_unref(request.event);
    return has_started &&
           (epoll_ctl(sources->epoll_fd, EPOLL_CTL_ADD, thread_sampler_fd(sources->own_clock),
                      &(struct epoll_event){.events = EPOLLIN}) == 0 ||
            fail_errno(error, errno, "cannot wait for samples"));
}

static void run_clock(struct sources *sources, bool runs, const GArray *threads)
{
    struct source *clock = &sources->of[FEED_CLOCK];
    g_autoptr(GError) refusal = NULL;
    g_clear_pointer(&sources->own_clock, thread_sampler_free);
    if (!runs) {
        close_source(clock);
    } else if (threads) {
        if (!start_own_clock(sources, threads, &refusal))
            g_clear_pointer(&sources->own_clock, thread_sampler_free);
        note_absence(clock, refusal ? refusal->message : NULL);
    } else if (!clock->stream) {
        open_source(clock);
    }
}

bool sources_take_stacks(struct sources *sources, unsigned feeds, const GArray *threads,
                         GError **error)
{
    run_clock(sources, feeds >> FEED_CLOCK & 1, threads);
    if (sources->hint_faults)
        hint_faults_take_stacks(sources->hint_faults, feeds >> FEED_ACCESSES & 1);
    for (int feed = 0; feed < FEEDS; feed++)
        if (sources->of[feed].stream &&
            !cpu_stream_take_stacks(sources->of[feed].stream, feeds >> feed & 1, error))
            return false;
    return true;
}
