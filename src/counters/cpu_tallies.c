#include "counters/cpu_tallies.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/arena.h"
#include "os/os.h"

static void row_free(void *data)
{
    struct cpu_row *row = data;
    tally_close(row->tally);
    g_free(row->latest);
    g_free(row->totals);
    g_free(row);
}

static void add_row(struct cpu_tallies *tallies, enum place_kind kind, int number)
{
    guint entries = tallies->roster->entries->len;
    struct cpu_row row = {.place = {.kind = kind, .number = number},
                          .latest = g_new0(struct figure, entries + 1),
                          .totals = g_new0(struct figure, entries + 1)};
    g_ptr_array_add(tallies->rows, g_memdup2(&row, sizeof row));
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void add_socket_rows(struct cpu_tallies *tallies)
{
    g_autoptr(GArray) sockets = g_array_new(false, false, sizeof(int));
    FOR_EACH(struct roster_entry, entry, tallies->roster->entries) {
        for (guint i = 0; entry->is_per_socket && i < entry->encodings->len; i++) {
            const GArray *cpus = g_array_index(entry->encodings, struct encoding, i).pmu->cpus;
            for (guint j = 0; j < cpus->len; j++) {
                int socket = tally_socket_of(g_array_index(cpus, int, j));
                if (!os_cpu_list_has(sockets, socket))
                    g_array_append_val(sockets, socket);
            }
        }
    }
    g_array_sort(sockets, compare_ints);
    for (guint i = 0; i < sockets->len; i++)
        add_row(tallies, PLACE_SOCKET, g_array_index(sockets, int, i));
}

struct cpu_tallies *cpu_tallies_new(struct roster *roster, const GArray *chosen, GError **error)
{
    int limit = os_cpu_limit(error);
    if (limit < 0)
        return NULL;
    struct cpu_tallies *tallies = g_new(struct cpu_tallies, 1);
    *tallies = (struct cpu_tallies){roster, g_ptr_array_new_with_free_func(row_free), pmu_list()};
    bool counts_cpus = !roster->entries->len;
    FOR_EACH(struct roster_entry, entry, roster->entries)
        counts_cpus |= !entry->is_per_socket;
    for (int cpu = 0; counts_cpus && cpu < limit; cpu++)
        if (!chosen || os_cpu_list_has(chosen, cpu))
            add_row(tallies, PLACE_CPU, cpu);
    add_socket_rows(tallies);
    return tallies;
}

void cpu_tallies_free(struct cpu_tallies *tallies)
{
    if (!tallies)
        return;
    g_ptr_array_unref(tallies->rows);
    g_ptr_array_unref(tallies->pmus);
    g_free(tallies);
}

static bool is_there(const struct cpu_row *row, const GArray *online)
{
    return row->place.kind == PLACE_SOCKET || os_cpu_list_has(online, row->place.number);
}

static bool fail_descriptors(const struct cpu_tallies *tallies, const GArray *online,
                             GError **error)
{
    unsigned needed = 0;
    FOR_EACH(struct cpu_row, row, tallies->rows)
        needed += is_there(row, online) ? tally_size(tallies->roster, row->place) : 0;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return fail(error,
                "these events on %u CPUs take %u file descriptors, and the limit is %ju; raise it "
                "with `ulimit -n`, or count fewer events at once",
                online->len, needed, (uintmax_t)limit.rlim_cur);
}

static const char *core_of(const struct cpu_tallies *tallies, int cpu)
{
    FOR_EACH(struct pmu, pmu, tallies->pmus)
        if (pmu->is_core && pmu_core_count(tallies->pmus) > 1 && pmu_covers(pmu, cpu))
            return pmu->name;
    return NULL;
}

/* Opens all before it starts any, so that they cover the same time. */
static bool open_missing(struct cpu_tallies *tallies, GError **error)
{
    g_autoptr(GArray) online = os_online_cpus(error);
    if (!online)
        return false;
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        if (row->tally || !is_there(row, online))
            continue;
        g_autoptr(GError) refusal = NULL;
        row->tally = tally_open(tallies->roster, row->place, &refusal);
        row->came_online = row->tally;
        if (row->place.kind == PLACE_CPU)
            row->core = core_of(tallies, row->place.number);
        if (row->tally || refusal->code == ENODEV)
            continue;
        if (refusal->code == EMFILE)
            return fail_descriptors(tallies, online, error);
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    FOR_EACH(struct cpu_row, row, tallies->rows)
        if (row->came_online)
            tally_switch(row->tally, true);
    return true;
}

bool cpu_tallies_start(struct cpu_tallies *tallies, GError **error)
{
    os_raise_file_limit();
    return open_missing(tallies, error);
}

void cpu_tallies_stop(struct cpu_tallies *tallies)
{
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        g_clear_pointer(&row->tally, tally_close);
        row->came_online = false;
    }
}

static void read_row(struct cpu_row *row, guint entries)
{
    tally_read(row->tally, row->latest);
    bool has_run = false;
    for (guint i = 0; i < entries; i++) {
        figure_extend(&row->totals[i], row->latest[i]);
        has_run |= row->latest[i].enabled_ns;
    }
    row->went_offline = tally_is_detached(row->tally);
    row->is_in_latest = has_run || !row->went_offline;
    row->was_counted |= row->is_in_latest;
    if (row->went_offline)
        g_clear_pointer(&row->tally, tally_close);
}

bool cpu_tallies_read(struct cpu_tallies *tallies, GError **error)
{
    bool is_complete = true;
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        row->is_in_latest = row->went_offline = row->came_online = false;
        if (row->tally)
            read_row(row, tallies->roster->entries->len);
        is_complete &= row->tally != NULL;
    }
    return is_complete || open_missing(tallies, error);
}

char *cpu_row_describe_change(const struct cpu_row *row)
{
    if (row->came_online)
        return g_strdup_printf("CPU %d came online; what it did in the rest of that interval is "
                               "not counted",
                               row->place.number);
    return row->went_offline ? g_strdup_printf("CPU %d went offline", row->place.number) : NULL;
}
