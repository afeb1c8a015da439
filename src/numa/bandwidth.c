#include "numa/bandwidth.h"

#include "base/arena.h"
#include "counters/cpu_tallies.h"

#define MEBIBYTE (1024.0 * 1024)

/* All that this machine has are added up. sysfs scales Intel's controllers' counts to MiB. */
static const struct meter_event {
    enum traffic traffic;
    const char *family, *name;
    double bytes;
} events[] = {
    {TRAFFIC_READ, "uncore_imc", "cas_count_read", MEBIBYTE},
    {TRAFFIC_READ, "uncore_imc", "cas_count_read_sch0", MEBIBYTE},
    {TRAFFIC_READ, "uncore_imc", "cas_count_read_sch1", MEBIBYTE},
    {TRAFFIC_WRITTEN, "uncore_imc", "cas_count_write", MEBIBYTE},
    {TRAFFIC_WRITTEN, "uncore_imc", "cas_count_write_sch0", MEBIBYTE},
    {TRAFFIC_WRITTEN, "uncore_imc", "cas_count_write_sch1", MEBIBYTE},
    {TRAFFIC_READ, "amd_umc", "r10a", 64},
    {TRAFFIC_WRITTEN, "amd_umc", "r20a", 64},
    {TRAFFIC_LINK, "uncore_upi", "r0f02", 64.0 / 9}, /* nine flits carry a line */
    {TRAFFIC_LINK, "uncore_qpi", "r0200", 8},
};

struct bandwidth {
    struct roster *roster;
    GPtrArray *events; /* of struct meter_event, for each of the roster's entries */
    struct cpu_tallies *tallies;
};

static bool exists(const GPtrArray *pmus, const struct meter_event *event)
{
    FOR_EACH(const struct pmu, pmu, pmus) {
        g_autofree char *family = pmu_family(pmu);
        uint64_t config[PMU_CONFIG_WORDS] = {0};
        if (g_str_equal(family, event->family))
            return *event->name == 'r' || pmu_encode_event(pmu, event->name, config);
    }
    return false;
}

static bool start(struct bandwidth *bandwidth, GError **error)
{
    g_autoptr(GPtrArray) pmus = pmu_list();
    for (const struct meter_event *event = events; event < events + G_N_ELEMENTS(events); event++) {
        if (!exists(pmus, event))
            continue;
        g_autofree char *name = g_strconcat(event->family, ".", event->name, NULL);
        unsigned index = roster_add(bandwidth->roster, name, NULL, EVENT_MODE_ALL);
        if (roster_entry(bandwidth->roster, index)->absence)
            return fail(error, "%s", roster_entry(bandwidth->roster, index)->absence);
        g_ptr_array_add(bandwidth->events, (void *)event);
    }
    if (!bandwidth->events->len)
        return fail(error, "this machine has no uncore events for it that cpctrace knows");
    bandwidth->tallies = cpu_tallies_new(bandwidth->roster, NULL, error);
    return bandwidth->tallies && cpu_tallies_start(bandwidth->tallies, error);
}

struct bandwidth *bandwidth_open(GError **error)
{
    struct bandwidth *bandwidth = g_new(struct bandwidth, 1);
    *bandwidth = (struct bandwidth){.roster = roster_new(SCOPE_CPUS), .events = g_ptr_array_new()};
    if (!start(bandwidth, error))
        g_clear_pointer(&bandwidth, bandwidth_free);
    return bandwidth;
}

void bandwidth_free(struct bandwidth *bandwidth)
{
    cpu_tallies_free(bandwidth->tallies);
    roster_free(bandwidth->roster);
    g_ptr_array_unref(bandwidth->events);
    g_free(bandwidth);
}

bool bandwidth_close_interval(struct bandwidth *bandwidth, GError **error)
{
    return cpu_tallies_read(bandwidth->tallies, error);
}

bool bandwidth_has(const struct bandwidth *bandwidth, enum traffic traffic)
{
    FOR_EACH(const struct meter_event, event, bandwidth->events)
        if (event->traffic == traffic)
            return true;
    return false;
}

int bandwidth_socket_of(const struct numa_node *node)
{
    return node->cpus->len ? tally_socket_of(g_array_index(node->cpus, int, 0)) : -1;
}

double bandwidth_bytes(const struct bandwidth *bandwidth, int socket, enum traffic traffic)
{
    FOR_EACH(const struct cpu_row, row, bandwidth->tallies->rows) {
        if (row->place.number != socket || !bandwidth_has(bandwidth, traffic))
            continue;
        double bytes = 0;
        FOR_EACH(const struct meter_event, event, bandwidth->events)
            if (event->traffic == traffic)
                bytes += figure_value(row->latest[event_index]) * event->bytes;
        return bytes;
    }
    return NAN;
}
