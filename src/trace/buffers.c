#include "trace/buffers.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"

enum {
    /* A buffer is to last this part of a second, in case the consumer has to wait for a CPU. */
    FILLS_PER_SECOND = 4,
    SMALLEST_BUFFER = 64 << 10,
    LARGEST_RECORD_BUFFER = 16 << 20,
    /* Some 245,000 short keys, which can come in a tenth of a second: one long printa(). */
    LARGEST_AGGREGATION_HALF = 16 << 20,
    DEFAULT_ARRAY_MEMORY = 16 << 20,
    FEWEST_ARRAY_ELEMENTS = 1 << 16,
    MOST_ARRAY_ELEMENTS = 1 << 18,
    SPINS_BEFORE_SLEEP = 1000,
    SLEEP_US = 50,
};

static uint64_t buffer_size(int64_t option, uint64_t rate, uint64_t burst, uint64_t largest)
{
    uint64_t suited = MAX(MIN(rate / FILLS_PER_SECOND, largest), MAX(4 * burst, SMALLEST_BUFFER));
    return next_power_of_two(option ? (uint64_t)option : suited);
}

static bool create_records(struct buffers *buffers, struct loader *loader, GError **error)
{
    const struct image *image = buffers->image;
    const struct options *options = image->program->options;
    /* Under the other policies, bufsize is that of the backlog. */
    uint64_t size =
        buffer_size(options->bufpolicy == BUFFER_SWITCH ? options->bufsize : 0, image->record_rate,
                    image->layout.record_size, LARGEST_RECORD_BUFFER);
    size = MAX(size, (uint64_t)getpagesize());
    linker_define_number(loader_linker(loader), "RECORDS_WAKE_MARK",
                         MIN(size / 8, SMALLEST_BUFFER * UINT64_C(4)));
    buffers->records_fd = loader_map(
        loader, "RECORDS", (struct map_shape){BPF_MAP_TYPE_RINGBUF, .entries = size}, error);
    return buffers->records_fd >= 0;
}

static bool create_aggregations(struct buffers *buffers, struct loader *loader, GError **error)
{
    const struct image *image = buffers->image;
    if (image->program->aggregations->len == 0)
        return true;
    buffers->half_size = buffer_size(image->program->options->aggsize, image->aggregation_rate,
                                     image->aggregation_burst, LARGEST_AGGREGATION_HALF);
    linker_define_number(loader_linker(loader), "AGGREGATION_HALF", buffers->half_size);
    linker_define_number(loader_linker(loader), "AGGREGATIONS_MASK", 2 * buffers->half_size - 1);
    buffers->aggregations =
        loader_memory(loader, "AGGREGATIONS",
                      2 * buffers->half_size + 2 * (uint64_t)image->layout.longest_copy, error);
    return buffers->aggregations != NULL;
}

/* Allocated in advance: in an interrupt, the kernel may have no memory to give. */
static bool create_arrays(const struct image *image, struct loader *loader, GError **error)
{
    int64_t option = image->program->options->dynvarsize;
    uint64_t suited = FEWEST_ARRAY_ELEMENTS;
    FOR_EACH(struct site, site, image->sites)
        suited = CLAMP(site->rate, suited, MOST_ARRAY_ELEMENTS);
    FOR_EACH(struct array_map, map, image->array_maps) {
        uint64_t entries =
            (option ? option : DEFAULT_ARRAY_MEMORY) / image->array_maps->len / map->element_size;
        if (entries == 0)
            return fail(
                error,
                "-x dynvarsize is too small: an element of an associative array takes %u bytes",
                map->element_size);
        struct map_shape shape = {BPF_MAP_TYPE_HASH, map->key_size, map->value_size,
                                  option ? entries : MIN(entries, suited), 0};
        if (loader_map(loader, map->name, shape, error) < 0)
            return false;
    }
    return true;
}

static void describe_cpus(struct cpu_description *cpus, int cpu_limit)
{
    for (int cpu = 0; cpu < cpu_limit; cpu++) {
        g_autofree char *path =
            g_strdup_printf("/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
        cpus[cpu] = (struct cpu_description){.id = cpu, .chip = (int32_t)os_read_number(path, -1)};
    }
    g_autofree char *node_list = os_read_text("/sys/devices/system/node/online");
    g_autoptr(GArray) nodes = os_parse_cpu_list(node_list ? node_list : "");
    for (guint i = 0; i < nodes->len; i++) {
        int node = g_array_index(nodes, int, i);
        g_autofree char *cpu_list = os_read_text("/sys/devices/system/node/node%d/cpulist", node);
        g_autoptr(GArray) members = os_parse_cpu_list(cpu_list ? cpu_list : "");
        for (guint j = 0; j < members->len && g_array_index(members, int, j) < cpu_limit; j++)
            cpus[g_array_index(members, int, j)].node = node;
    }
}

bool buffers_create(struct buffers *buffers, const struct image *image, struct loader *loader,
                    GError **error)
{
    *buffers = (struct buffers){.image = image};
    buffers->state = loader_memory(loader, "STATE", image->layout.state_size, error);
    if (!buffers->state)
        return false;
    buffers->control = (struct control *)buffers->state;
    image_write_state(image, buffers->state);
    buffers_set_wall_clock(buffers);
    if (image->layout.cpu_table)
        describe_cpus((struct cpu_description *)(buffers->state + image->layout.cpu_table),
                      image->machine.cpu_limit);
    return create_records(buffers, loader, error) && create_aggregations(buffers, loader, error) &&
           create_arrays(image, loader, error);
}

void buffers_wait_for_firings(const struct buffers *buffers)
{
    const struct image *image = buffers->image;
    atomic_thread_fence(memory_order_seq_cst);
    for (uint64_t i = 0; i < (uint64_t)image->machine.cpu_limit * SLOTS_PER_CPU; i++) {
        volatile struct slot *slot =
            (struct slot *)(buffers->state + image->layout.slots + i * image->layout.slot_size);
        /* The firing may have been preempted, and need this very CPU. */
        for (int spins = 0; slot->is_busy; spins++)
            if (spins > SPINS_BEFORE_SLEEP)
                usleep(SLEEP_US);
    }
    atomic_thread_fence(memory_order_seq_cst);
}

void buffers_set_wall_clock(const struct buffers *buffers)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t offset = wall.tv_sec * INT64_C(1000000000) + wall.tv_nsec - (int64_t)os_now();
    /* Only when the clock was set: following the jitter of reading it would turn time back. */
    if (ABS(offset - buffers->control->wall_clock_offset) > 1000000)
        buffers->control->wall_clock_offset = offset;
}
