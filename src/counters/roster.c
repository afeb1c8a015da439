#include "counters/roster.h"

#include <errno.h>

#include "base/arena.h"
#include "counters/known_loop.h"
#include "os/os.h"

static void entry_free(void *data)
{
    struct roster_entry *entry = data;
    g_free(entry->name);
    g_free(entry->mask);
    g_free(entry->absence);
    event_unref(entry->spec.event);
    g_array_unref(entry->encodings);
    g_free(entry);
}

struct roster *roster_new(enum roster_scope scope)
{
    struct roster roster = {scope, g_ptr_array_new_with_free_func(entry_free)};
    return g_memdup2(&roster, sizeof roster);
}

void roster_free(struct roster *roster)
{
    g_ptr_array_unref(roster->entries);
    g_free(roster);
}

struct perf_event_attr roster_attr(const struct roster_entry *entry,
                                   const struct encoding *encoding)
{
    /* A clock counts both modes whatever it is told, and needs less privilege if told this. */
    bool is_clock = entry->spec.event->kind == EVENT_CLOCK;
    return perf_attr(encoding, is_clock ? EVENT_MODE_USER : entry->spec.mode);
}

bool roster_needs_leader(const struct encoding *encoding, struct encoding *leader)
{
    enum { FRACTION_BITS = 0xf0ff, FRACTION = 0x8000 };
    *leader = (struct encoding){.pmu = encoding->pmu, .type = encoding->type};
    return encoding->pmu && encoding->pmu->is_core && encoding->type == encoding->pmu->type &&
           (encoding->config[0] & FRACTION_BITS) == FRACTION &&
           pmu_encode_event(encoding->pmu, "slots", leader->config);
}

static bool try_encoding(const struct roster *roster, struct roster_entry *entry,
                         struct encoding encoding, GError **error)
{
    int cpu = roster->scope == SCOPE_CPUS ? perf_pick_cpu(&encoding) : PERF_THIS_THREAD;
    if (roster->scope == SCOPE_CPUS && cpu < 0)
        return fail(error, "no CPU that can count %s is online", entry->name);
    struct encoding leader;
    bool has_leader = roster_needs_leader(&encoding, &leader);
    struct perf_event_attr attr = roster_attr(entry, has_leader ? &leader : &encoding);
    int cause = perf_try(attr, cpu);
    if (cause == ENOENT && perf_drop_pmu_type(&attr)) {
        encoding.config[0] = attr.config;
        cause = perf_try(attr, cpu);
    }
    if (cause)
        return perf_fail_open(entry->spec.event, &attr, cpu, cause, error);
    g_array_append_val(entry->encodings, encoding);
    return true;
}

/* Trying a software event would have the kernel patch its code twice more, for milliseconds. */
static bool try_software(const struct roster *roster, struct roster_entry *entry, GError **error)
{
    const struct encoding *encoding = event_encoding(entry->spec.event, 0);
    struct perf_event_attr attr = roster_attr(entry, encoding);
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    int cpu = roster->scope == SCOPE_CPUS ? perf_pick_cpu(encoding) : PERF_THIS_THREAD;
    int cause = perf_try(attr, cpu);
    if (cause)
        return perf_fail_open(entry->spec.event, &attr, cpu, cause, error);
    g_array_append_vals(entry->encodings, encoding, 1);
    return true;
}

static bool prepare(const struct roster *roster, struct roster_entry *entry, GError **error)
{
    struct event *event = entry->spec.event = event_resolve(entry->name, entry->mask, error);
    if (!event)
        return false;
    const struct pmu *pmu = event_encoding(event, 0)->pmu;
    bool is_core = pmu && pmu->is_core;
    if (event->kind == EVENT_CLOCK || (pmu && !is_core) ||
        !perf_check_mode(event, entry->spec.mode, NULL))
        entry->spec.mode = EVENT_MODE_ALL;
    entry->has_moved = !is_core;
    entry->is_per_socket = pmu && pmu_is_uncore(pmu);
    if (!event_is_hardware(event))
        return try_software(roster, entry, error);
    if (!pmu)
        return perf_fail_no_pmu(event, error);
    if (entry->is_per_socket && roster->scope == SCOPE_THREADS)
        return fail(error, "%s is counted for a whole socket, not for a thread; use cpustat",
                    entry->name);

    g_autoptr(GError) first = NULL;
    for (guint i = 0; i < event->encodings->len; i++)
        try_encoding(roster, entry, *event_encoding(event, i), first ? NULL : &first);
    entry->lacks_some_cores = is_core && entry->encodings->len < pmu_core_count(event->pmus);
    /* A sum over some of a socket's units would pass for the whole. */
    if (first && (!is_core || !entry->encodings->len)) {
        g_propagate_error(error, g_steal_pointer(&first));
        return false;
    }
    return true;
}

unsigned roster_add(struct roster *roster, const char *name, const char *mask, enum event_mode mode)
{
    struct roster_entry *entry = g_new(struct roster_entry, 1);
    *entry = (struct roster_entry){.name = g_strdup(name),
                                   .mask = g_strdup(mask),
                                   .spec.mode = mode,
                                   .encodings = g_array_new(false, false, sizeof(struct encoding))};
    g_autoptr(GError) error = NULL;
    if (!prepare(roster, entry, &error)) {
        entry->absence = g_strdup(error->message);
        g_clear_pointer(&entry->spec.event, event_unref);
        g_array_set_size(entry->encodings, 0);
    }
    g_ptr_array_add(roster->entries, entry);
    return roster->entries->len - 1;
}

unsigned roster_find_or_add(struct roster *roster, const char *name, enum event_mode mode)
{
    g_autofree char *wanted = event_identity(name);
    FOR_EACH(struct roster_entry, entry, roster->entries) {
        g_autofree char *identity = event_identity(entry->name);
        if (entry->spec.mode == mode && !entry->mask && g_str_equal(wanted, identity))
            return entry_index;
    }
    return roster_add(roster, name, NULL, mode);
}

bool roster_believes_zero(struct roster_entry *entry)
{
    for (guint i = 0; !entry->has_moved && !entry->has_met_loop && i < entry->encodings->len; i++) {
        uint64_t count;
        entry->has_moved = known_loop_count(&g_array_index(entry->encodings, struct encoding, i),
                                            LOOP_VARIED, &count) &&
                           count;
    }
    entry->has_met_loop = true;
    return entry->has_moved;
}
