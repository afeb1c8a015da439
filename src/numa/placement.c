#include "numa/placement.h"

#include <errno.h>
#include <stdlib.h>

#include "base/arena.h"
#include "os/os.h"
#include "symbols/procfs.h"

static void area_free(void *data)
{
    struct area *area = data;
    g_free(area->name);
    g_free(area->policy);
    g_free(area->bytes);
    g_free(area);
}

void placement_free(struct placement *placement)
{
    if (!placement)
        return;
    g_ptr_array_unref(placement->areas);
    g_free(placement->own_bytes);
    g_free(placement);
}

/* Two policies have a blank in their names. */
static char *copy_policy(const char *text)
{
    size_t length = strcspn(text, " ");
    if (g_str_has_prefix(text, "prefer (") || g_str_has_prefix(text, "weighted "))
        length += 1 + strcspn(text + length + 1, " ");
    return g_strndup(text, length);
}

/* " POLICY [file=PATH] ... N0=PAGES N1=PAGES kernelpagesize_kB=4". A path's blanks are escaped. */
static struct area *parse_area(const struct topology *topology, const struct code_mapping *mapping,
                               char *line)
{
    static const char size_label[] = " kernelpagesize_kB=";
    const char *size_text = strstr(line, size_label);
    if (!size_text)
        return NULL;
    uint64_t page_size = strtoull(size_text + strlen(size_label), NULL, 10) * 1024;
    struct area area = {.start = mapping->start,
                        .end = mapping->end,
                        .name = g_strdup(mapping->path ? mapping->path : "[anon]"),
                        .policy = copy_policy(line + 1),
                        .is_own = mapping->is_shared || strstr(line, " anon="),
                        .bytes = g_new0(uint64_t, topology->count)};
    for (char *at = line; (at = strstr(at, " N"));) {
        int node = topology_node_by_id(topology, (int)strtol(at + 2, &at, 10));
        uint64_t bytes = *at == '=' ? strtoull(at + 1, &at, 10) * page_size : 0;
        if (node != NO_NODE)
            area.bytes[node] += bytes;
        area.resident += bytes;
    }
    return g_memdup2(&area, sizeof area);
}

static void add_area(struct placement *placement, const struct topology *topology,
                     struct area *area)
{
    g_ptr_array_add(placement->areas, area);
    for (int node = 0; area->is_own && node < topology->count; node++) {
        placement->own_bytes[node] += area->bytes[node];
        placement->own_total += area->bytes[node];
    }
}

static struct placement *fail_reading(pid_t pid, int cause, GError **error)
{
    if (cause == EACCES || cause == EPERM)
        fail(error, "only root can see the pages of process %d, which is not yours", pid);
    else if (cause == ENOENT)
        fail(error, "this kernel does not say where pages are; it needs CONFIG_NUMA");
    else
        fail_errno(error, cause, "cannot see the pages of process %d", pid);
    return NULL;
}

struct placement *placement_read(const struct topology *topology, pid_t pid, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GArray) mappings = procfs_mappings_with_data(pid, &refusal);
    if (!mappings || !mappings->len)
        return fail_reading(pid, mappings ? ESRCH : refusal->code, error);
    const struct code_mapping *mapping = (void *)mappings->data, *end = mapping + mappings->len;
    g_autofree char *text = os_read_text("/proc/%d/numa_maps", mapping->task);
    int cause = text ? ESRCH : errno;
    /* A process that ends or runs another program meanwhile leaves the text cut short. */
    g_autoptr(GArray) still = procfs_mappings_with_data(pid, NULL);
    if (!still || !still->len)
        return fail_reading(pid, ESRCH, error);
    if (!text || !*text)
        return fail_reading(pid, cause, error);

    struct placement *placement = g_new(struct placement, 1);
    *placement = (struct placement){.areas = g_ptr_array_new_with_free_func(area_free),
                                    .own_bytes = g_new0(uint64_t, topology->count),
                                    .read_at = os_now()};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t start = strtoull(line, &line, 16);
        while (mapping < end && mapping->end <= start)
            mapping++;
        /* An area that is newer than the list of mappings still counts; its end is not known. */
        struct code_mapping newer = {.start = start, .end = start};
        bool is_listed = mapping < end && mapping->start == start;
        struct area *area = parse_area(topology, is_listed ? mapping : &newer, line);
        if (area)
            add_area(placement, topology, area);
    }
    return placement;
}

int placement_find(const struct placement *placement, uint64_t address)
{
    for (guint low = 0, high = placement->areas->len; low < high;) {
        guint middle = (low + high) / 2;
        const struct area *area = placement->areas->pdata[middle];
        if (address < area->start)
            high = middle;
        else if (address >= area->end)
            low = middle + 1;
        else
            return (int)middle;
    }
    return -1;
}

void placement_shares(const struct placement *placement, int nodes, double *shares)
{
    for (int node = 0; node < nodes; node++)
        shares[node] = (double)placement->own_bytes[node] / (double)MAX(placement->own_total, 1);
}

uint64_t placement_bytes_under(const struct placement *placement, const char *policy)
{
    uint64_t bytes = 0;
    FOR_EACH(const struct area, area, placement->areas)
        bytes += area->is_own && g_str_has_prefix(area->policy, policy) ? area->resident : 0;
    return bytes;
}
