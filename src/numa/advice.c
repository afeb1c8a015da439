#include "numa/advice.h"

#include <math.h>
#include <unistd.h>

#include "base/arena.h"
#include "numa/remedy.h"
#include "numa/survey.h"
#include "numa/wording.h"

#define LEAST_CPUS 0.02 /* below this it is idle */
#define MAIN_SHARE 0.8  /* of its time or memory on one node, for that to be its node */
#define NOTABLE_SHARE 0.05
#define USABLE_SHARE 0.9 /* of a node's memory, which one process can have */

enum { LEAST_BYTES = 8 << 20, LEAST_ACCESSES = 100000, LEAST_LOADS = 50 };

struct case_file {
    const struct survey *survey;
    const struct process *process;
    const struct placement *placement;
    int nodes;
    struct usage recent;
    double cpus; /* that it keeps busy */
    double *run_shares, *memory_shares;
    int run_node, memory_node; /* those with the greatest shares */
    struct confines confines;
    struct advice *advice;
};

const char *cause_name(enum cause cause)
{
    return (const char *[]){"away", "shared", "too-large"}[cause];
}

const char *cause_description(enum cause cause)
{
    return (const char *[]){
        "it runs away from its memory",
        "its memory is shared: first touched from one node, and used from several",
        "it is too large for one node"}[cause];
}

void advice_free(struct advice *advice)
{
    g_free(advice->evidence);
    g_free(advice->remedy);
    g_free(advice->command);
    g_free(advice->restart_command);
    g_free(advice);
}

static int greatest(const double *shares, int nodes)
{
    int best = 0;
    for (int node = 1; node < nodes; node++)
        best = shares[node] > shares[best] ? node : best;
    return best;
}

static const struct numa_node *node_at(const struct case_file *file, int node)
{
    return &file->survey->topology->nodes[node];
}

/*
 * The remote share of its accesses, or NaN if nothing measures it. Hint faults do not: bound memory
 * takes none, and a single thread none on local pages.
 */
static double measured_share(const struct case_file *file, GString *evidence)
{
    const struct sources *sources = file->survey->sources;
    const double *recent = file->recent.of;
    double accesses = recent[QUANTITY_RMA] + recent[QUANTITY_LMA];
    double samples = recent[QUANTITY_REMOTE_SAMPLES] + recent[QUANTITY_LOCAL_SAMPLES];
    if (sources_count_accesses(sources) && sources->of[FEED_RMA].account.share > 0 &&
        sources->of[FEED_LMA].account.share > 0) {
        double share = accesses < LEAST_ACCESSES ? 0 : recent[QUANTITY_RMA] / accesses;
        g_string_printf(evidence, "; counters show %.0f%% of its accesses as remote", 100 * share);
        return share;
    }
    double share = recent[QUANTITY_REMOTE_SAMPLES] / samples;
    if (samples >= LEAST_LOADS)
        g_string_printf(evidence, "; %.0f%% of its recent %s were remote", 100 * share,
                        sources_sample_loads(sources) ? "sampled loads" : "hint faults");
    return samples >= LEAST_LOADS && sources_sample_loads(sources) ? share : NAN;
}

static char *describe_evidence(const struct case_file *file, const char *measured)
{
    GString *text = g_string_new(NULL);
    g_autofree char *size = size_text(file->placement->own_total);
    g_string_printf(text, "of its %s of memory, ", size);
    append_shares(text, file->survey->topology, file->memory_shares, NOTABLE_SHARE);
    g_string_append(text, "; of its CPU time, ");
    append_shares(text, file->survey->topology, file->run_shares, NOTABLE_SHARE);
    g_string_append(text, measured);
    if (placement_bytes_under(file->placement, "bind") > file->placement->own_total / 2)
        g_string_append(text, "; a memory policy binds its pages there");
    if (file->process->is_placement_outdated)
        g_string_append(text, "; but " OUTDATED_PAGES);
    return g_string_free(text, false);
}

static bool could_hold_all(const struct case_file *file, int node)
{
    return (double)file->placement->own_total <=
           USABLE_SHARE * (double)node_memory(node_at(file, node), "MemTotal");
}

/* The kernel gives up clean file pages for the sake of pages that are moved in. */
static bool has_room(const struct case_file *file, int node)
{
    uint64_t room = node_memory(node_at(file, node), "MemFree") +
                    node_memory(node_at(file, node), "Inactive(file)");
    return confines_allow_memory(&file->confines, node_at(file, node)) &&
           could_hold_all(file, node) &&
           (double)(file->placement->own_total - file->placement->own_bytes[node]) <=
               USABLE_SHARE * (double)room;
}

static guint allowed_cpus(const struct case_file *file, int node)
{
    g_autoptr(GArray) cpus = confines_cpus_on(&file->confines, node_at(file, node));
    return cpus->len;
}

/* Whether it would get most of the CPU time that it has now. */
static bool has_time(const struct case_file *file, int node)
{
    double others = file->survey->loads[node].recent_cpus - file->cpus * file->run_shares[node];
    double idle = node_at(file, node)->cpus->len - MAX(others, 0);
    return MIN(idle, allowed_cpus(file, node)) >= MAIN_SHARE * file->cpus;
}

static void gather_on(const struct case_file *file, int node)
{
    struct advice *advice = file->advice;
    const struct topology *topology = file->survey->topology;
    pid_t pid = file->process->task.id;
    g_autoptr(GArray) cpus = confines_cpus_on(&file->confines, node_at(file, node));
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(int));
    for (int other = 0; other < file->nodes; other++)
        if (other != node && file->placement->own_bytes[other])
            g_array_append_val(others, topology->nodes[other].id);
    bool moves_threads = !confines_hold_to(&file->confines, node_at(file, node)) ||
                         file->run_shares[node] < MAIN_SHARE;
    bool moves_pages = others->len && (!moves_threads || file->memory_shares[node] < MAIN_SHARE);
    int id = topology->nodes[node].id;
    advice->remedy = g_strdup_printf("%s node %d",
                                     !moves_pages    ? "run it on"
                                     : moves_threads ? "keep it on, and move its pages to,"
                                                     : "move its pages to",
                                     id);
    advice->command =
        command_to_move(pid, moves_threads ? cpus : NULL, moves_pages ? others : NULL, id);
    g_autofree char *options = g_strdup_printf("--cpunodebind=%d --preferred=%d", id, id);
    advice->restart_command = command_to_restart(file->process->number, options);
}

/* False if that has been done. */
static bool interleave(const struct case_file *file)
{
    uint64_t spread = placement_bytes_under(file->placement, "interleave") +
                      placement_bytes_under(file->placement, "weighted");
    file->advice->remedy =
        g_strdup("no node can take all of it, so spread its pages evenly at its next start");
    file->advice->restart_command = command_to_restart(file->process->number, "--interleave=all");
    return spread < file->placement->own_total / 2;
}

/* Moving threads is instant and copies nothing, so that comes first. False if nothing would help.
 */
static bool prescribe(const struct case_file *file, double away_share)
{
    bool fits_somewhere = false;
    for (int node = 0; node < file->nodes; node++)
        fits_somewhere |= could_hold_all(file, node);
    bool runs_on_one = file->run_shares[file->run_node] >= MAIN_SHARE;
    bool is_gathered = file->memory_shares[file->memory_node] >= MAIN_SHARE;
    file->advice->cause = !fits_somewhere ? CAUSE_TOO_LARGE
                          : runs_on_one   ? CAUSE_AWAY
                                          : CAUSE_SHARED;
    if (!fits_somewhere)
        return interleave(file);

    /* If most pages are where it runs, the few that it uses are not. */
    bool can_go_home = file->memory_node != file->run_node || !runs_on_one;
    can_go_home &= is_gathered || has_room(file, file->memory_node);
    bool can_stay = runs_on_one && has_room(file, file->run_node);
    bool can_crowd =
        runs_on_one && !can_stay && allowed_cpus(file, file->memory_node) >= file->cpus;
    if (can_go_home && (has_time(file, file->memory_node) || can_crowd)) {
        gather_on(file, file->memory_node);
    } else if (can_stay) {
        gather_on(file, file->run_node);
    } else {
        file->advice->cause = runs_on_one ? CAUSE_TOO_LARGE : CAUSE_SHARED;
        return away_share >= LEAST_REMOTE_SHARE && interleave(file);
    }
    return true;
}

struct advice *advice_for(const struct survey *survey, const struct process *process)
{
    int nodes = survey->topology->count;
    const struct placement *placement = process->placement;
    if (nodes < 2 || !placement || placement->own_total < LEAST_BYTES || !process->recent_ns ||
        process->task.id == getpid())
        return NULL;
    struct case_file file = {.survey = survey,
                             .process = process,
                             .placement = placement,
                             .nodes = nodes,
                             .recent = usage_sum(process->recent, nodes),
                             .run_shares = g_newa(double, nodes),
                             .memory_shares = g_newa(double, nodes)};
    file.cpus = file.recent.of[QUANTITY_CPU_NS] / process->recent_ns;
    g_autoptr(GString) measured = g_string_new(NULL);
    double away_share = process_away_share(process, nodes), share = measured_share(&file, measured);
    share = isnan(share) ? away_share : share;
    if (file.cpus < LEAST_CPUS || share < LEAST_REMOTE_SHARE)
        return NULL;

    process_run_shares(process, nodes, file.run_shares);
    placement_shares(placement, nodes, file.memory_shares);
    file.run_node = greatest(file.run_shares, nodes);
    file.memory_node = greatest(file.memory_shares, nodes);
    file.confines = confines_read(process->number);
    file.advice = g_new(struct advice, 1);
    *file.advice =
        (struct advice){.evidence = describe_evidence(&file, measured->str), .remote_share = share};
    /* What it shares with other processes, or the kernel's own data, is not for it to move. */
    bool is_all_at_home = placement->own_bytes[file.run_node] == placement->own_total &&
                          file.run_shares[file.run_node] >= MAIN_SHARE;
    if (is_all_at_home || !prescribe(&file, away_share))
        g_clear_pointer(&file.advice, advice_free);
    confines_clear(&file.confines);
    return file.advice;
}
