/* The nodes, and what goes between them. */
#include <math.h>

#include "base/arena.h"
#include "numa/bandwidth.h"
#include "numa/view_parts.h"
#include "numa/wording.h"

static const struct {
    const char *name, *title, *help;
} traffics[] = {
    [TRAFFIC_READ] = {"read_bytes_per_second", "READ/s", "Read from memory"},
    [TRAFFIC_WRITTEN] = {"written_bytes_per_second", "WRITE/s", "Written to memory"},
    [TRAFFIC_LINK] = {"link_bytes_per_second", "LINK/s", "Sent to other sockets"},
};

/* Lines of a node's meminfo. */
static const char *const memory_kinds[] = {"MemTotal",  "MemFree", "Active",    "Inactive", "Dirty",
                                           "Writeback", "Mapped",  "AnonPages", "FilePages"};

static bool has_traffic(const struct survey *survey, enum traffic traffic)
{
    return survey->bandwidth && bandwidth_has(survey->bandwidth, traffic);
}

static double traffic_rate(const struct survey *survey, int socket, enum traffic traffic)
{
    return has_traffic(survey, traffic) && socket >= 0
               ? bandwidth_bytes(survey->bandwidth, socket, traffic) * 1e9 /
                     (double)survey->interval_ns
               : NAN;
}

static void remark_on_evidence(struct view *view)
{
    view_remark_on_usage(view, view->survey->bandwidth
                                   ? "uncore counters, for each socket, on its first node"
                                   : "the kernel's own figures");
}

static double busy_share(const struct survey *survey, int node)
{
    guint cpus = survey->topology->nodes[node].cpus->len;
    double share =
        survey->machine.closed[node].of[QUANTITY_CPU_NS] / (double)survey->interval_ns / cpus;
    return cpus ? MIN(share, 1) : NAN;
}

/* A screen has these in each node's own view. */
static void add_memory_table(struct view *view)
{
    const struct topology *topology = view->survey->topology;
    view_line(view, STYLE_PLAIN, "%s", "");
    struct table table = view_table(view, "node_memory");
    table_label(table, "node", "NODE", false);
    for (size_t i = 0; i < G_N_ELEMENTS(memory_kinds); i++) {
        g_autofree char *lower = g_ascii_strdown(memory_kinds[i], -1);
        g_autofree char *name = g_strconcat(lower, "_bytes", NULL);
        table_figure(table, name, memory_kinds[i], 0, "From the node's meminfo");
    }
    for (int node = 0; node < topology->count; node++) {
        sheet_add_count(table.sheet, topology->nodes[node].id);
        for (size_t i = 0; i < G_N_ELEMENTS(memory_kinds); i++)
            table_add_size(table, node_memory(&topology->nodes[node], memory_kinds[i]));
    }
}

void view_nodes(struct view *view)
{
    const struct survey *survey = view->survey;
    view_set_title(view, "Nodes");
    remark_on_evidence(view);
    struct table table = view_table(view, "nodes");
    table_label(table, "node", "NODE", false);
    table_figure(table, "memory_bytes", "MEM.ALL", 0, "The node's memory");
    table_figure(table, "free_bytes", "MEM.FREE", 0, "The node's free memory");
    table_usage_columns(table, USAGE_COUNTS);
    table_figure(table, "cpu_percent", "CPU%", 1, "How busy the node's CPUs were");
    for (int i = 0; i < TRAFFICS; i++)
        table_figure(table, traffics[i].name, has_traffic(survey, i) ? traffics[i].title : NULL, 0,
                     traffics[i].help);
    bool has_room = view->audience != AUDIENCE_NARROW || !survey->bandwidth;
    table_label(table, "cpus", has_room ? "CPUS" : NULL, true);
    g_autoptr(GHashTable) sockets = g_hash_table_new(NULL, NULL);
    for (int index = 0; index < survey->topology->count; index++) {
        const struct numa_node *node = &survey->topology->nodes[index];
        int socket = survey->bandwidth ? bandwidth_socket_of(node) : -1;
        socket = g_hash_table_add(sockets, GINT_TO_POINTER(socket)) ? socket : -1;
        sheet_add_count(table.sheet, node->id);
        table_add_size(table, node_memory(node, "MemTotal"));
        table_add_size(table, node_memory(node, "MemFree"));
        table_add_usage(table, &survey->machine.closed[index]);
        sheet_add_real(table.sheet, 100 * busy_share(survey, index));
        for (int i = 0; i < TRAFFICS; i++) {
            double rate = traffic_rate(survey, socket, i);
            if (isnan(rate))
                sheet_add_missing(table.sheet, NULL);
            else
                table_add_size(table, llround(rate));
        }
        sheet_add_text(table.sheet, *node->cpu_list ? node->cpu_list : NULL);
        view_add_row(view, (struct subject){.node = index}, false);
    }
    if (view->audience >= AUDIENCE_REPORT)
        add_memory_table(view);
}

static void add_fact(struct view *view, const char *name, char *value)
{
    view_line(view, STYLE_PLAIN, "%-24s %s", name, value);
    g_free(value);
}

/* For the screen only. */
void view_node(struct view *view)
{
    const struct survey *survey = view->survey;
    int index = view->page.subject.node;
    const struct numa_node *node = &survey->topology->nodes[index];
    g_autofree char *title = g_strdup_printf("Node %d", node->id);
    view_set_title(view, title);
    remark_on_evidence(view);
    struct table table = view_table(view, "node");
    table_usage_columns(table, USAGE_COUNTS | USAGE_PER_INSTRUCTION | USAGE_CPI);
    table_figure(table, "cpu_percent", "CPU%", 1, NULL);
    table_label(table, "cpus", "CPUS", true);
    table_add_usage(table, &survey->machine.closed[index]);
    sheet_add_real(table.sheet, 100 * busy_share(survey, index));
    sheet_add_text(table.sheet, *node->cpu_list ? node->cpu_list : NULL);
    view_line(view, STYLE_PLAIN, "%s", "");
    for (size_t i = 0; i < G_N_ELEMENTS(memory_kinds); i++)
        add_fact(view, memory_kinds[i], size_text(node_memory(node, memory_kinds[i])));
    for (int i = 0; i < TRAFFICS; i++) {
        double rate = traffic_rate(survey, bandwidth_socket_of(node), i);
        g_autofree char *size = isnan(rate) ? NULL : size_text(llround(rate));
        if (size)
            add_fact(view, traffics[i].help, g_strdup_printf("%s/s, by its socket", size));
    }
}

/* `cells` has a row for each node, with a column for each and one for unknown nodes. */
static void add_matrix(struct view *view, const char *name, const char *heading,
                       const double *cells, bool is_share)
{
    const struct topology *topology = view->survey->topology;
    int nodes = topology->count;
    double whole = 0, unknown = 0;
    for (int i = 0; i < nodes * (nodes + 1); i++) {
        whole += cells[i];
        unknown += i % (nodes + 1) == nodes ? cells[i] : 0;
    }
    int columns = nodes + (unknown > 0);
    bool is_text = view_is_text(view);
    if (is_text && view->blocks->len)
        view_line(view, STYLE_PLAIN, "%s", "");
    if (is_text)
        view_line(view, STYLE_PLAIN, "%s", heading);
    struct table table = view_table(view, name);
    table_label(table, "cpu_node", "FROM", false);
    for (int to = 0; is_text && to < columns; to++) {
        g_autofree char *title =
            to < nodes ? g_strdup_printf("TO.%d", topology->nodes[to].id) : g_strdup("UNKNOWN");
        table_figure(table, title, title, is_share, NULL);
    }
    if (!is_text) {
        table_label(table, "memory_node", NULL, false);
        table_figure(table, is_share ? "percent" : "distance", NULL, 1, heading);
    }
    for (int from = 0; from < nodes; from++) {
        for (int to = 0; to < columns; to++) {
            if (!is_text || !to)
                sheet_add_count(table.sheet, topology->nodes[from].id);
            if (!is_text && to < nodes)
                sheet_add_count(table.sheet, topology->nodes[to].id);
            else if (!is_text)
                sheet_add_text(table.sheet, "unknown");
            table_add_percent(table, cells[from * (nodes + 1) + to], is_share ? whole : 100);
        }
    }
}

/* As if each process used all of its own memory evenly. */
static void fill_by_placement(const struct survey *survey, double *cells)
{
    int nodes = survey->topology->count;
    double *shares = g_newa(double, nodes);
    FOR_EACH(const struct process, process, survey->census->processes) {
        if (!process->placement)
            continue;
        placement_shares(process->placement, nodes, shares);
        for (int from = 0; from < nodes; from++)
            for (int to = 0; to < nodes; to++)
                cells[from * (nodes + 1) + to] +=
                    process->task.meter.closed[from].of[QUANTITY_CPU_NS] * shares[to];
    }
}

void view_matrix(struct view *view)
{
    const struct survey *survey = view->survey;
    int nodes = survey->topology->count;
    bool is_sampled = sources_sample_accesses(survey->sources);
    view_set_title(view, "From each node's CPUs to each node's memory");
    view_remark(view, "Evidence: %s%swhere pages are against where tasks run.",
                is_sampled ? feed_meaning(survey, FEED_ACCESSES) : "", is_sampled ? "; " : "");
    view_remark_on_losses(view, FEED_ACCESSES);
    if (sources_sample_loads(survey->sources))
        add_matrix(view, "load_matrix", "Percentage of the sampled loads from memory",
                   survey->closed_matrix, true);
    else if (is_sampled)
        add_matrix(view, "fault_matrix", "Percentage of the hint faults", survey->closed_matrix,
                   true);

    g_autofree double *placed = g_new0(double, nodes *(nodes + 1));
    fill_by_placement(survey, placed);
    add_matrix(view, "placement_matrix", "Percentage of CPU time, by where its process's pages are",
               placed, true);

    g_autofree double *distances = g_new0(double, nodes *(nodes + 1));
    for (int from = 0; from < nodes; from++) {
        const GArray *row = survey->topology->nodes[from].distances;
        for (int to = 0; to < nodes; to++)
            distances[from * (nodes + 1) + to] =
                (guint)to < row->len ? (double)g_array_index(row, int, to) : NAN;
    }
    add_matrix(view, "distances", "Distance, as the firmware gives it", distances, false);
}
