#include "numa/survey.h"

#include <math.h>

#include "base/arena.h"
#include "counters/thread_sampler.h"
#include "numa/advice.h"
#include "numa/bandwidth.h"
#include "numa/placer.h"
#include "os/os.h"
#include "symbols/procfs.h"

#define WALKER_LIFE_NS (UINT64_C(600) * 1000000000)

enum { MOST_FRAMES = 128 };

static void log_sample(struct survey *survey, struct process *process,
                       const struct observation *observation)
{
    struct logged_sample *kept =
        sample_log_add(&process->logs[observation->feed], observation->sample);
    if (!kept || !observation->stack || !process->is_inspected || !survey->walker)
        return;
    uint64_t frames[MOST_FRAMES];
    size_t depth = stack_walker_walk(survey->walker, observation->stack, frames, MOST_FRAMES);
    kept->frames = g_bytes_new(frames, depth * sizeof *frames);
}

static struct usage usage_of(const struct observation *observation)
{
    struct usage usage = {0};
    const struct logged_sample *sample = &observation->sample;
    if (observation->feed < FEED_ACCESSES) {
        usage.of[observation->feed] = sample->weight;
        usage.of[QUANTITY_ACCESS_OVERFLOWS] = observation->feed <= FEED_LMA;
        usage.of[QUANTITY_INSTRUCTION_OVERFLOWS] = observation->feed == FEED_INSTRUCTIONS;
    } else if (sample->source != SOURCE_OTHER) {
        bool is_remote = sample->source == SOURCE_REMOTE_MEMORY;
        usage.of[is_remote ? QUANTITY_REMOTE_SAMPLES : QUANTITY_LOCAL_SAMPLES] = sample->weight;
    }
    return usage;
}

static void charge(struct survey *survey, struct process *process,
                   const struct observation *observation)
{
    const struct logged_sample *sample = &observation->sample;
    int nodes = survey->topology->count, node = observation->node;
    int home = sample->home == NO_NODE ? nodes : sample->home;
    struct usage usage = usage_of(observation);
    usage_add(&survey->machine.open[node], &usage);
    if (process)
        census_charge(survey->census, process, sample->tid, node, &usage);
    if (process && process->is_followed && sample->source != SOURCE_OTHER)
        survey->open_matrix[node * (nodes + 1) + home] += sample->weight;
}

static void observe(const struct observation *observation, void *data)
{
    struct survey *survey = data;
    struct process *process = census_owner(survey->census, observation->pid);
    if (observation->node != NO_NODE && observation->feed != FEED_CLOCK)
        charge(survey, process, observation);
    if (process && process != survey->census->nameless &&
        (observation->feed == FEED_ACCESSES ||
         (process->is_inspected && observation->feed != FEED_CYCLES)))
        log_sample(survey, process, observation);
}

static size_t matrix_cells(const struct survey *survey)
{
    return (size_t)survey->topology->count * (survey->topology->count + 1);
}

static bool start(struct survey *survey, GError **error)
{
    int nodes = survey->topology->count;
    survey->machine = meter_new(nodes);
    survey->loads = g_new0(struct node_load, nodes);
    survey->open_matrix = g_new0(double, matrix_cells(survey));
    survey->closed_matrix = g_new0(double, matrix_cells(survey));
    survey->census = census_new(survey->topology, survey->request.root);
    survey->placer = placer_new(survey->topology, error);
    if (!survey->placer)
        return false;
    survey->sources = sources_open(survey->topology, survey->request.precision,
                                   (struct observer){observe, survey}, error);
    if (!survey->sources)
        return false;
    g_autoptr(GError) refusal = NULL;
    survey->bandwidth = bandwidth_open(&refusal);
    survey->bandwidth_absence = refusal ? g_strdup(refusal->message) : NULL;
    survey->closed_at = os_now();
    if (!survey_look(survey, error))
        return false;
    for (int node = 0; node < nodes; node++)
        survey->loads[node].busy_ns_at_close = survey->loads[node].busy_ns_at_look;
    return true;
}

struct survey *survey_start(const struct survey_request *request, GError **error)
{
    struct topology *topology = topology_read(error);
    if (!topology)
        return NULL;
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){.request = *request, .topology = topology};
    if (!start(survey, error))
        g_clear_pointer(&survey, survey_free);
    return survey;
}

static void end_inspection(struct survey *survey)
{
    g_clear_pointer(&survey->walker, stack_walker_free);
    g_clear_pointer(&survey->spaces, spaces_free);
    g_clear_pointer(&survey->inspection_trouble, g_free);
}

void survey_free(struct survey *survey)
{
    sources_free(survey->sources);
    end_inspection(survey);
    g_clear_pointer(&survey->bandwidth, bandwidth_free);
    placer_free(survey->placer);
    census_free(survey->census);
    topology_free(survey->topology);
    meter_clear(&survey->machine);
    g_free(survey->bandwidth_absence);
    g_free(survey->loads);
    g_free(survey->open_matrix);
    g_free(survey->closed_matrix);
    g_free(survey);
}

enum feed survey_feed(const struct survey *survey, enum code_measure measure, bool needs_addresses)
{
    const struct sources *sources = survey->sources;
    if (measure == CODE_TIME || measure == CODE_INSTRUCTIONS)
        return measure == CODE_TIME ? FEED_CLOCK : FEED_INSTRUCTIONS;
    if (sources_sample_loads(sources) || needs_addresses || !sources->of[FEED_RMA].stream)
        return FEED_ACCESSES;
    return measure == CODE_REMOTE ? FEED_RMA : FEED_LMA;
}

static void add_inspected(struct survey *survey, struct process *process)
{
    process->is_inspected = true;
    if (survey->spaces)
        spaces_learn(survey->spaces, process->task.id);
}

/* With privilege these serve all processes; without, only this one and its descendants. */
static GArray *threads_to_follow(pid_t pid)
{
    g_autoptr(GArray) family = perf_allows_cpus() ? NULL : procfs_family(pid);
    return family ? procfs_threads_of(family) : NULL;
}

static void renew_walker(struct survey *survey)
{
    g_clear_pointer(&survey->walker, stack_walker_free);
    survey->walker = stack_walker_new(survey->spaces);
    survey->walker_made_at = os_now();
}

static void begin_inspection(struct survey *survey, const GArray *threads)
{
    g_autoptr(GError) refusal = NULL;
    if (!threads || thread_sampler_allowed_modes(&refusal))
        survey->spaces =
            threads ? spaces_watch_some(threads, false, &refusal) : spaces_watch_lazily(&refusal);
    if (survey->spaces)
        renew_walker(survey);
    else
        survey->inspection_trouble = g_strdup(refusal->message);
    struct process *process = census_find(survey->census, survey->inspected);
    if (process)
        add_inspected(survey, process);
}

bool survey_inspect(struct survey *survey, pid_t pid, enum code_measure measure, GError **error)
{
    if (pid == survey->inspected && (!pid || measure == survey->measure))
        return true;
    sources_read(survey->sources);
    g_autoptr(GArray) threads = pid ? threads_to_follow(pid) : NULL;
    survey->measure = measure;
    if (pid != survey->inspected) {
        FOR_EACH(struct process, process, survey->census->processes)
            process->is_inspected = false;
        if (!sources_take_stacks(survey->sources, 0, NULL, error))
            return false;
        end_inspection(survey);
        survey->inspected = pid;
        if (pid)
            begin_inspection(survey, threads);
    }
    /* Hint faults may never come, and then the clock stands in. */
    unsigned feeds = 1U << survey_feed(survey, measure, false) | 1U << FEED_ACCESSES |
                     !sources_sample_loads(survey->sources) << FEED_CLOCK;
    return !survey->spaces || sources_take_stacks(survey->sources, feeds, threads, error);
}

static bool inspect_suspects(struct survey *survey, GError **error)
{
    pid_t root = survey->request.root;
    for (guint i = 0; i < survey->census->processes->len; i++) {
        struct process *process = survey->census->processes->pdata[i];
        if (process->is_inspected || !(root ? process->is_followed : process->advice != NULL))
            continue;
        if (!survey->inspected &&
            !survey_inspect(survey, root ? root : process->task.id, CODE_REMOTE, error))
            return false;
        if (root || !survey->sources->own_clock)
            add_inspected(survey, process);
    }
    return true;
}

static void weigh_nodes(struct survey *survey, uint64_t elapsed_ns)
{
    for (int node = 0; node < survey->topology->count; node++) {
        struct node_load *load = &survey->loads[node];
        uint64_t busy_ns = survey->topology->nodes[node].busy_ns;
        double step = (double)(busy_ns - MIN(busy_ns, load->busy_ns_at_look));
        load->recent_cpus = step / (double)MAX(elapsed_ns, 1);
        load->busy_ns_at_look = busy_ns;
    }
}

static void reconsider(struct survey *survey, struct process *process)
{
    /* One that has ended keeps its last advice. */
    if (process->task.ended_in)
        return;
    g_clear_pointer(&process->advice, advice_free);
    process->advice = advice_for(survey, process);
}

/* A command may run new programs for ever. The tables of those that go on are built again. */
static void forget_programs(struct survey *survey, uint64_t oldest, uint64_t now)
{
    spaces_take_back_places(survey->spaces);
    spaces_forget_before(survey->spaces, oldest);
    if (now > survey->walker_made_at + WALKER_LIFE_NS)
        renew_walker(survey);
}

bool survey_look(struct survey *survey, GError **error)
{
    uint64_t before = survey->census->looked_at;
    sources_read(survey->sources);
    topology_refresh(survey->topology);
    if (!census_look(survey->census, error))
        return false;
    uint64_t now = survey->census->looked_at, oldest = now - MIN(now, survey->request.window_ns);
    weigh_nodes(survey, now - before);
    if (before)
        placer_update(survey->placer, survey->census, survey->request.patience_ns);
    FOR_EACH(struct process, process, survey->census->processes) {
        for (int feed = 0; feed < FEEDS; feed++)
            sample_log_forget_before(&process->logs[feed], oldest);
        reconsider(survey, process);
    }
    if (survey->spaces)
        forget_programs(survey, oldest, now);
    return !survey->request.inspects_suspects || inspect_suspects(survey, error);
}

void survey_reread(struct survey *survey, struct process *process)
{
    placer_insist(survey->placer, process, survey->request.patience_ns);
    reconsider(survey, process);
}

void survey_reread_outdated(struct survey *survey)
{
    FOR_EACH(struct process, process, survey->census->processes)
        if (process->is_placement_outdated)
            survey_reread(survey, process);
}

bool survey_close_interval(struct survey *survey, GError **error)
{
    int nodes = survey->topology->count;
    if (!sources_close_interval(survey->sources, error) ||
        (survey->bandwidth && !bandwidth_close_interval(survey->bandwidth, error)) ||
        !survey_look(survey, error))
        return false;
    for (int node = 0; node < nodes; node++) {
        struct node_load *load = &survey->loads[node];
        survey->machine.open[node].of[QUANTITY_CPU_NS] =
            (double)(load->busy_ns_at_look - MIN(load->busy_ns_at_look, load->busy_ns_at_close));
        load->busy_ns_at_close = load->busy_ns_at_look;
    }
    struct usage total = usage_sum(survey->machine.open, nodes);
    if (survey->sources->of[FEED_CYCLES].account.share > 0) {
        survey->cycles += total.of[QUANTITY_CYCLES];
        survey->busy_ns += total.of[QUANTITY_CPU_NS];
    }
    meter_close(&survey->machine, nodes);
    census_close_interval(survey->census);
    memcpy(survey->closed_matrix, survey->open_matrix, matrix_cells(survey) * sizeof(double));
    memset(survey->open_matrix, 0, matrix_cells(survey) * sizeof(double));
    survey->interval_ns = survey->census->looked_at - survey->closed_at;
    survey->closed_at = survey->census->looked_at;
    return true;
}

double survey_cycles_to_ns(const struct survey *survey, double cycles)
{
    return survey->cycles && survey->busy_ns ? cycles * survey->busy_ns / survey->cycles : NAN;
}
