#include "counters/tally.h"

#include <errno.h>

#include "base/arena.h"
#include "os/os.h"

/* Kinds of core are read one after another, so their times do not quite add up. */
#define HYBRID_FULL_SHARE 0.995

struct member {
    unsigned entry;
    int fd;
    bool only_leads, follows_leader;
    bool is_batched, is_fresh;
    struct perf_reading last, fresh;
};

struct tally {
    struct roster *roster;
    struct place place;
    GArray *members; /* in the order of their entries */
    int batch_fd;    /* leads the software events, so that one interrupt reads them all; or -1 */
    uint64_t read_at;
    bool is_detached;
};

static struct member *member_at(const struct tally *tally, guint index)
{
    return &g_array_index(tally->members, struct member, index);
}

int tally_socket_of(int cpu)
{
    g_autofree char *path =
        g_strdup_printf("/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    return (int)os_read_number(path, -1);
}

/* The CPUs on which to open an encoding for a place. For a thread that is just -1. */
static GArray *cpus_for(const struct roster_entry *entry, const struct encoding *encoding,
                        struct place place)
{
    GArray *cpus = g_array_new(false, false, sizeof(int));
    if (entry->is_per_socket != (place.kind == PLACE_SOCKET))
        return cpus;
    if (place.kind == PLACE_SOCKET) {
        for (guint i = 0; i < encoding->pmu->cpus->len; i++)
            if (tally_socket_of(g_array_index(encoding->pmu->cpus, int, i)) == place.number)
                g_array_append_val(cpus, g_array_index(encoding->pmu->cpus, int, i));
    } else if (place.kind != PLACE_CPU || encoding_covers(encoding, place.number)) {
        g_array_append_vals(cpus, &(int){place.kind == PLACE_CPU ? place.number : -1}, 1);
    }
    return cpus;
}

unsigned tally_size(const struct roster *roster, struct place place)
{
    unsigned size = 0;
    FOR_EACH(struct roster_entry, entry, roster->entries) {
        for (guint i = 0; i < entry->encodings->len; i++) {
            g_autoptr(GArray) cpus =
                cpus_for(entry, &g_array_index(entry->encodings, struct encoding, i), place);
            size += cpus->len;
        }
    }
    return size;
}

static bool open_member(struct tally *tally, unsigned index, const struct encoding *encoding,
                        int cpu, int leader_fd, bool is_leader, GError **error)
{
    const struct roster_entry *entry = roster_entry(tally->roster, index);
    struct perf_event_attr attr = roster_attr(entry, encoding);
    /* They never compete for counters, so being a group costs them nothing. */
    bool is_batched = !event_is_hardware(entry->spec.event) && tally->place.kind <= PLACE_THREAD;
    leader_fd = is_batched ? tally->batch_fd : leader_fd;
    attr.read_format |= is_batched && leader_fd < 0 ? PERF_FORMAT_GROUP : 0;
    attr.disabled = leader_fd < 0;
    attr.inherit = tally->place.kind > PLACE_THREAD;
    attr.inherit_thread = tally->place.kind == PLACE_THREAD_AND_THREADS;
    pid_t tid = cpu < 0 ? tally->place.number : -1;
    struct member member = {.entry = index,
                            .only_leads = is_leader,
                            .is_batched = is_batched,
                            .fd = os.perf_event_open(&attr, tid, cpu, leader_fd),
                            .follows_leader = leader_fd >= 0};
    if (member.fd < 0 && (errno == ENODEV || errno == ESRCH))
        return fail_errno(error, errno, "cannot count %s", entry->name);
    if (member.fd < 0 && cpu < 0 && (errno == EACCES || errno == EPERM))
        return fail(error,
                    "no permission to count the events of %d, which is another user's or is "
                    "privileged; run as root or with CAP_PERFMON",
                    tid);
    if (member.fd < 0)
        return perf_fail_open(entry->spec.event, &attr, cpu, errno, error);
    if (is_batched && leader_fd < 0)
        tally->batch_fd = member.fd;
    g_array_append_val(tally->members, member);
    return true;
}

/* There is one counter for slots, so all fractions of a mode share their leader. */
static bool open_encoding(struct tally *tally, unsigned index, const struct encoding *encoding,
                          int leader_fds[], GError **error)
{
    const struct roster_entry *entry = roster_entry(tally->roster, index);
    g_autoptr(GArray) cpus = cpus_for(entry, encoding, tally->place);
    for (guint i = 0; i < cpus->len; i++) {
        int cpu = g_array_index(cpus, int, i);
        struct encoding leader;
        bool has_leader = roster_needs_leader(encoding, &leader);
        int *leader_fd = &leader_fds[entry->spec.mode];
        if (has_leader && *leader_fd < 0) {
            if (!open_member(tally, index, &leader, cpu, -1, true, error))
                return false;
            *leader_fd = member_at(tally, tally->members->len - 1)->fd;
        }
        if (!open_member(tally, index, encoding, cpu, has_leader ? *leader_fd : -1, false, error))
            return false;
    }
    return true;
}

struct tally *tally_open(struct roster *roster, struct place place, GError **error)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){.roster = roster,
                            .place = place,
                            .batch_fd = -1,
                            .members = g_array_new(false, false, sizeof(struct member))};
    int leader_fds[EVENT_MODE_ALL + 1] = {-1, -1, -1, -1};
    FOR_EACH(struct roster_entry, entry, roster->entries) {
        for (guint i = 0; i < entry->encodings->len; i++) {
            if (!open_encoding(tally, entry_index,
                               &g_array_index(entry->encodings, struct encoding, i), leader_fds,
                               error)) {
                tally_close(tally);
                return NULL;
            }
        }
    }
    return tally;
}

void tally_close(struct tally *tally)
{
    if (!tally)
        return;
    for (guint i = tally->members->len; i-- > 0;)
        os.close(member_at(tally, i)->fd);
    g_array_unref(tally->members);
    g_free(tally);
}

void tally_switch(struct tally *tally, bool is_on)
{
    for (guint i = 0; i < tally->members->len; i++)
        if (!member_at(tally, i)->follows_leader)
            os.ioctl(member_at(tally, i)->fd,
                     is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    tally->read_at = os_now();
}

/* A thread is on one kind of core at a time, and all kinds' events think that they are wanted. */
static struct perf_reading merge_kinds(const struct perf_reading *readings, unsigned count)
{
    struct perf_reading sum = {0};
    for (unsigned i = 0; i < count; i++) {
        sum.count += readings[i].count;
        sum.running_ns += readings[i].running_ns;
        sum.enabled_ns = MAX(sum.enabled_ns, readings[i].enabled_ns);
    }
    if (count > 1 && (double)sum.running_ns > HYBRID_FULL_SHARE * (double)sum.enabled_ns)
        sum.running_ns = sum.enabled_ns;
    return sum;
}

static struct figure entry_figure(const struct tally *tally, struct roster_entry *entry,
                                  const struct perf_reading *readings, unsigned count)
{
    struct figure figure = {0};
    if (count && tally->place.kind >= PLACE_THREAD) {
        struct perf_reading sum = merge_kinds(readings, count);
        figure = figure_of(sum, entry->spec.event->scale);
        /* What happened on the other kind of core is not this event. */
        if (entry->lacks_some_cores)
            figure.value = (double)sum.count * entry->spec.event->scale;
    } else {
        for (unsigned i = 0; i < count; i++)
            figure_add(&figure, figure_of(readings[i], entry->spec.event->scale));
    }
    entry->has_moved |= figure.value > 0;
    return figure;
}

/* The kernel breaks a group up when its CPU goes offline. Its members are then read one by one. */
static void read_batch(struct tally *tally)
{
    enum { COUNT, ENABLED, RUNNING, VALUES };
    size_t size = (VALUES + tally->members->len) * sizeof(uint64_t);
    uint64_t *words = g_alloca(size);
    if (tally->batch_fd < 0 || os.read(tally->batch_fd, words, size) <= 0)
        return;
    for (guint i = 0, taken = 0; i < tally->members->len; i++) {
        struct member *member = member_at(tally, i);
        member->is_fresh = member->is_batched && taken < words[COUNT];
        if (member->is_fresh)
            member->fresh =
                (struct perf_reading){words[VALUES + taken++], words[ENABLED], words[RUNNING]};
    }
}

static struct perf_reading read_advance(struct member *member)
{
    struct perf_reading now = member->fresh, last = member->last;
    if (!member->is_fresh && !perf_read(member->fd, &now))
        return (struct perf_reading){0};
    /* Counts that the kernel derives, such as top-down fractions, can step back. */
    now.count = MAX(now.count, last.count);
    member->last = now;
    return (struct perf_reading){now.count - last.count, now.enabled_ns - last.enabled_ns,
                                 now.running_ns - last.running_ns};
}

void tally_read(struct tally *tally, struct figure *figures)
{
    struct perf_reading *readings = g_newa(struct perf_reading, tally->members->len + 1);
    uint64_t elapsed = os_now() - tally->read_at;
    read_batch(tally);
    guint next = 0;
    bool is_asleep = false;
    FOR_EACH(struct roster_entry, entry, tally->roster->entries) {
        unsigned count = 0;
        for (; next < tally->members->len && member_at(tally, next)->entry == entry_index; next++) {
            if (member_at(tally, next)->only_leads)
                continue;
            struct perf_reading reading =
                is_asleep ? (struct perf_reading){0} : read_advance(member_at(tally, next));
            /* A thread's time stands still while it sleeps, and then no event has news. */
            is_asleep |= !next && tally->place.kind >= PLACE_THREAD && !reading.enabled_ns;
            if (tally->place.kind == PLACE_CPU)
                tally->is_detached |=
                    !reading.enabled_ns || perf_has_stopped(elapsed, reading.enabled_ns);
            readings[count++] = reading;
        }
        figures[entry_index] = entry_figure(tally, entry, readings, count);
    }
    tally->read_at = os_now();
}

bool tally_is_detached(const struct tally *tally)
{
    return tally->is_detached;
}
