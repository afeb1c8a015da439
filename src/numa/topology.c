#include "numa/topology.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "os/os.h"

#define NODES "/sys/devices/system/node"

uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (1000000000 / sysconf(_SC_CLK_TCK));
}

static GArray *read_distances(int id)
{
    GArray *distances = g_array_new(false, false, sizeof(int));
    g_autofree char *text = os_read_text(NODES "/node%d/distance", id);
    for (char *at = text; at && g_ascii_isdigit(*at); at += *at == ' ')
        g_array_append_vals(distances, &(int){(int)strtol(at, &at, 10)}, 1);
    return distances;
}

struct topology *topology_read(GError **error)
{
    int cpu_limit = os_cpu_limit(error);
    if (cpu_limit < 0)
        return NULL;
    g_autofree char *online = os_read_text(NODES "/online");
    g_autoptr(GArray) ids = os_parse_cpu_list(online && g_ascii_isdigit(*online) ? online : "0");
    struct topology *topology = g_new(struct topology, 1);
    *topology = (struct topology){
        .count = (int)ids->len,
        .nodes = g_new0(struct numa_node, ids->len),
        .node_of_cpu = g_array_set_size(g_array_new(false, false, sizeof(int)), cpu_limit)};
    for (int cpu = 0; cpu < cpu_limit; cpu++)
        g_array_index(topology->node_of_cpu, int, cpu) = NO_NODE;
    for (int i = 0; i < topology->count; i++) {
        topology->nodes[i].id = g_array_index(ids, int, i);
        topology->nodes[i].distances = read_distances(topology->nodes[i].id);
    }
    topology_refresh(topology);
    return topology;
}

static void forget_changing(struct numa_node *node)
{
    g_free(node->cpu_list);
    g_free(node->meminfo);
    g_clear_pointer(&node->cpus, g_array_unref);
}

void topology_free(struct topology *topology)
{
    for (int i = 0; i < topology->count; i++) {
        forget_changing(&topology->nodes[i]);
        g_array_unref(topology->nodes[i].distances);
    }
    g_free(topology->nodes);
    g_array_unref(topology->node_of_cpu);
    g_clear_pointer(&topology->node_of_block, g_hash_table_unref);
    g_free(topology);
}

static char *read_node_file(const struct topology *topology, const struct numa_node *node,
                            const char *name, const char *whole_machines)
{
    char *text = os_read_text(NODES "/node%d/%s", node->id, name);
    if (!text && topology->count == 1)
        text = os_read_text("%s", whole_machines);
    return text ? text : g_strdup("");
}

/* cpuN user nice system idle iowait irq softirq */
static void read_busy_times(struct topology *topology)
{
    enum { IDLE = 3, IOWAIT, FIELDS = 7 };
    g_autofree char *text = os_read_text("/proc/stat");
    for (char *at = text; at && (at = strstr(at, "\ncpu"));) {
        int node = topology_node_of_cpu(topology, (int)strtol(at + strlen("\ncpu"), &at, 10));
        for (int field = 0; node != NO_NODE && field < FIELDS; field++) {
            uint64_t ticks = strtoull(at, &at, 10);
            topology->nodes[node].busy_ns +=
                field == IDLE || field == IOWAIT ? 0 : ticks_to_ns(ticks);
        }
    }
}

void topology_refresh(struct topology *topology)
{
    for (int i = 0; i < topology->count; i++) {
        struct numa_node *node = &topology->nodes[i];
        forget_changing(node);
        node->cpu_list =
            read_node_file(topology, node, "cpulist", "/sys/devices/system/cpu/online");
        node->cpus = os_parse_cpu_list(node->cpu_list);
        node->meminfo = read_node_file(topology, node, "meminfo", "/proc/meminfo");
        node->busy_ns = 0;
        for (guint j = 0; j < node->cpus->len; j++) {
            guint cpu = g_array_index(node->cpus, int, j);
            if (cpu < topology->node_of_cpu->len)
                g_array_index(topology->node_of_cpu, int, cpu) = i;
        }
    }
    read_busy_times(topology);
}

int topology_node_by_id(const struct topology *topology, int id)
{
    for (int i = 0; i < topology->count; i++)
        if (topology->nodes[i].id == id)
            return i;
    return NO_NODE;
}

int topology_node_of_cpu(const struct topology *topology, int cpu)
{
    return (guint)cpu < topology->node_of_cpu->len ? g_array_index(topology->node_of_cpu, int, cpu)
                                                   : NO_NODE;
}

/* Each node's folder links to its blocks of memory. A block can straddle two nodes. */
static void read_blocks(struct topology *topology)
{
    g_autofree char *size = os_read_text("/sys/devices/system/memory/block_size_bytes");
    topology->block_size = size ? strtoull(size, NULL, 16) : 0;
    topology->node_of_block = g_hash_table_new(NULL, NULL);
    for (int i = 0; topology->block_size && i < topology->count; i++) {
        g_autoptr(GPtrArray) names = os_list_directory(NODES "/node%d", topology->nodes[i].id);
        FOR_EACH(const char, name, names) {
            guint64 block;
            if (!g_str_has_prefix(name, "memory") ||
                !g_ascii_string_to_unsigned(name + strlen("memory"), 10, 0, G_MAXSIZE, &block,
                                            NULL))
                continue;
            void *key = GSIZE_TO_POINTER(block);
            bool is_shared = g_hash_table_contains(topology->node_of_block, key);
            g_hash_table_insert(topology->node_of_block, key,
                                GINT_TO_POINTER(is_shared ? 0 : i + 1));
        }
    }
}

int topology_node_of_address(struct topology *topology, uint64_t physical_address)
{
    if (!topology->node_of_block)
        read_blocks(topology);
    if (!physical_address || !topology->block_size)
        return NO_NODE;
    void *key = GSIZE_TO_POINTER(physical_address / topology->block_size);
    return GPOINTER_TO_INT(g_hash_table_lookup(topology->node_of_block, key)) - 1;
}

int topology_other_node(const struct topology *topology, int node)
{
    return topology->count == 2 ? 1 - node : NO_NODE;
}

uint64_t node_memory(const struct numa_node *node, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = node->meminfo; (at = strstr(at, name)); at += length)
        if (at[length] == ':' && (at == node->meminfo || g_ascii_isspace(at[-1])))
            return strtoull(at + length + 1, NULL, 10) * 1024;
    return 0;
}
