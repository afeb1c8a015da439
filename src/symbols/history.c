#include "symbols/history.h"

#include <errno.h>
#include <unistd.h>

#include "os/os.h"
#include "symbols/search.h"

#define FOREVER UINT64_MAX

/* All processes that have had one pid. Unmapping leaves no record, so only replacing ends a region.
 */
struct process {
    GArray *present;     /* of struct region: disjoint, by address; `until` is set only by a gap */
    GArray *past;        /* of struct region, in the order in which they were replaced */
    unsigned known_gaps; /* history.gaps when all of it was last known */
    bool may_be_gone;
    uint64_t gone_at; /* when it was found to be; 0 until then */
};

struct history {
    GHashTable *processes;
    unsigned gaps;    /* the time before we began is the first */
    uint64_t gap_end; /* of the last one */
};

static struct region *region_at(const GArray *regions, guint index)
{
    return &g_array_index(regions, struct region, index);
}

static void insert_region(GArray *regions, guint index, struct region region)
{
    region.module->users++;
    g_array_insert_val(regions, index, region);
}

static void release_region(void *pointer)
{
    struct region *region = pointer;
    region->module->users--;
}

static GArray *new_regions(void)
{
    GArray *regions = g_array_new(false, false, sizeof(struct region));
    g_array_set_clear_func(regions, release_region);
    return regions;
}

static void free_process(void *pointer)
{
    struct process *process = pointer;
    g_array_unref(process->present);
    g_array_unref(process->past);
    g_free(process);
}

struct history *history_new(void)
{
    struct history *history = g_new0(struct history, 1);
    history->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    history->gaps = 1;
    return history;
}

void history_free(struct history *history)
{
    g_hash_table_unref(history->processes);
    g_free(history);
}

static struct process *find_process(const struct history *history, pid_t pid)
{
    return g_hash_table_lookup(history->processes, GINT_TO_POINTER(pid));
}

static struct process *get_process(struct history *history, pid_t pid)
{
    struct process *process = find_process(history, pid);
    if (!process) {
        process = g_new0(struct process, 1);
        process->present = new_regions();
        process->past = new_regions();
        g_hash_table_insert(history->processes, GINT_TO_POINTER(pid), process);
    }
    return process;
}

/* The index of the first present region that ends after `address`. */
static guint first_reaching(const struct process *process, uint64_t address)
{
    const GArray *present = process->present;
    guint index = count_up_to(present->data, present->len, sizeof(struct region), address);
    return index && region_at(present, index - 1)->end > address ? index - 1 : index;
}

static struct region part_of(struct region region, uint64_t start, uint64_t end)
{
    start = MAX(start, region.start);
    region.offset += start - region.start;
    region.start = start;
    region.end = MIN(end, region.end);
    return region;
}

/* Moves a range of addresses to the past. Returns the index at which it now lies empty. */
static guint vacate(struct process *process, uint64_t start, uint64_t end, uint64_t time)
{
    GArray *present = process->present;
    guint index = first_reaching(process, start);
    while (index < present->len && region_at(present, index)->start < end) {
        struct region old = *region_at(present, index), gone = part_of(old, start, end);
        gone.until = MIN(gone.until, time);
        insert_region(process->past, process->past->len, gone);
        g_array_remove_index(present, index);
        if (old.start < start)
            insert_region(present, index++, part_of(old, 0, start));
        if (old.end > end)
            insert_region(present, index, part_of(old, end, UINT64_MAX));
    }
    return index;
}

static void occupy(struct process *process, uint64_t time, struct region region)
{
    region.since = time;
    region.until = FOREVER;
    insert_region(process->present, vacate(process, region.start, region.end, time), region);
}

/* The same bytes of the same file at the same addresses, where the two overlap. */
static bool agree(const struct region *a, const struct region *b)
{
    return a->module == b->module &&
           (!a->module->name || a->start - a->offset == b->start - b->offset);
}

/* A JIT compiler makes the same pages executable over and over, which is no news. */
static bool is_anonymous_already(const struct process *process, const struct region *region)
{
    guint index = first_reaching(process, region->start);
    if (index == process->present->len)
        return false;
    const struct region *known = region_at(process->present, index);
    return !known->module->name && known->until == FOREVER && known->start <= region->start &&
           region->end <= known->end;
}

void history_map(struct history *history, pid_t pid, uint64_t time, struct region region)
{
    struct process *process = get_process(history, pid);
    if (time < history->gap_end) /* a lost record may have undone it; the snapshot will tell */
        vacate(process, region.start, region.end, time);
    else if (region.module->name || !is_anonymous_already(process, &region))
        occupy(process, time, region);
}

static struct process *begin_life(struct history *history, pid_t pid, uint64_t time)
{
    struct process *process = get_process(history, pid);
    vacate(process, 0, UINT64_MAX, time);
    process->may_be_gone = false;
    process->gone_at = 0;
    return process;
}

void history_exec(struct history *history, pid_t pid, uint64_t time)
{
    begin_life(history, pid, time)->known_gaps = time >= history->gap_end ? history->gaps : 0;
}

void history_fork(struct history *history, pid_t pid, uint64_t time, pid_t parent_pid)
{
    struct process *child = begin_life(history, pid, time);
    const struct process *parent = find_process(history, parent_pid);
    child->known_gaps = parent ? parent->known_gaps : 0;
    for (guint i = 0; parent && i < parent->present->len; i++) {
        struct region region = *region_at(parent->present, i);
        region.since = time;
        if (region.until == FOREVER)
            insert_region(child->present, child->present->len, region);
    }
}

void history_exit(struct history *history, pid_t pid)
{
    struct process *process = find_process(history, pid);
    if (process)
        process->may_be_gone = true;
}

static void doubt_after(GArray *regions, uint64_t time)
{
    for (guint i = 0; i < regions->len; i++)
        region_at(regions, i)->until = MIN(region_at(regions, i)->until, time);
}

void history_gap(struct history *history, uint64_t from, uint64_t to)
{
    history->gaps++;
    history->gap_end = to;
    GHashTableIter each;
    struct process *process;
    g_hash_table_iter_init(&each, history->processes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
        doubt_after(process->present, from);
        doubt_after(process->past, from);
        process->may_be_gone = true;
    }
}

bool history_is_complete(const struct history *history, pid_t pid)
{
    const struct process *process = find_process(history, pid);
    return process && process->known_gaps == history->gaps;
}

static void merge_seen(struct process *process, const struct region *seen, uint64_t gap_end)
{
    GArray *present = process->present;
    guint first = first_reaching(process, seen->start);
    uint64_t since = gap_end;
    for (guint i = first; i < present->len && region_at(present, i)->start < seen->end; i++) {
        const struct region *known = region_at(present, i);
        bool is_recorded = known->until == FOREVER;
        if (is_recorded && !agree(known, seen))
            return; /* replaced since the look */
        /* Found again after a gap: it is taken to have been there throughout. */
        if (agree(known, seen) && known->start == seen->start && known->end == seen->end)
            since = known->since;
    }
    /* Whatever else was there went away at a known time, and this came later. */
    for (guint i = 0; i < process->past->len; i++) {
        const struct region *old = region_at(process->past, i);
        if (old->start < seen->end && seen->start < old->end && !agree(old, seen))
            since = MAX(since, old->until);
    }
    occupy(process, since, *seen);
}

void history_snapshot(struct history *history, pid_t pid, const GArray *regions)
{
    if (history_is_complete(history, pid))
        return; /* it has run a new program since the look began */
    struct process *process = get_process(history, pid);
    for (guint i = 0; i < regions->len; i++)
        merge_seen(process, region_at(regions, i), history->gap_end);
    process->known_gaps = history->gaps;
    process->may_be_gone |= regions->len == 0;
}

static bool holds(const struct region *region, uint64_t time, uint64_t address)
{
    return region->start <= address && address < region->end && region->since <= time &&
           time < region->until;
}

const struct region *history_find(const struct history *history, pid_t pid, uint64_t time,
                                  uint64_t address)
{
    const struct process *process = find_process(history, pid);
    if (!process)
        return NULL;
    time = MIN(time, FOREVER - 1);
    guint index = first_reaching(process, address);
    if (index < process->present->len && holds(region_at(process->present, index), time, address))
        return region_at(process->present, index);
    for (guint i = process->past->len; i-- > 0;)
        if (holds(region_at(process->past, i), time, address))
            return region_at(process->past, i);
    return NULL;
}

const struct region *history_find_code_near(const struct history *history, pid_t pid, uint64_t time,
                                            uint64_t address, const char *name)
{
    const struct process *process = find_process(history, pid);
    const struct region *nearest = NULL;
    uint64_t least = UINT64_MAX;
    for (guint i = 0; process && i < process->present->len + process->past->len; i++) {
        guint present = process->present->len;
        const struct region *region =
            i < present ? region_at(process->present, i) : region_at(process->past, i - present);
        uint64_t distance = MAX(address, region->start) - MIN(address, region->start);
        if (region->module->binary && distance < least && holds(region, time, region->start) &&
            (name ? strcmp(name, region->module->name) == 0 : region->start <= address)) {
            nearest = region;
            least = distance;
        }
    }
    return nearest;
}

static const struct region *lowest_file(const GArray *regions, uint64_t time,
                                        const struct region *lowest)
{
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = region_at(regions, i);
        if ((region->module->binary || region->module->is_missing) &&
            holds(region, time, region->start) && (!lowest || region->start < lowest->start))
            lowest = region;
    }
    return lowest;
}

const struct region *history_find_program(const struct history *history, pid_t pid, uint64_t time)
{
    const struct process *process = find_process(history, pid);
    return process ? lowest_file(process->past, time, lowest_file(process->present, time, NULL))
                   : NULL;
}

static void forget_past(struct process *process, uint64_t time)
{
    GArray *kept = new_regions();
    for (guint i = 0; i < process->past->len; i++)
        if (region_at(process->past, i)->until > time)
            insert_region(kept, kept->len, *region_at(process->past, i));
    g_array_unref(process->past);
    process->past = kept;
}

static gboolean forget_process(void *pid, void *value, void *before)
{
    struct process *process = value;
    uint64_t time = *(uint64_t *)before;
    /* A record of an exit is not the end: the thread runs on for a while, and others may too. */
    if (process->may_be_gone && !process->gone_at && getpgid(GPOINTER_TO_INT(pid)) < 0 &&
        errno == ESRCH)
        process->gone_at = os_now();
    if (process->gone_at && process->gone_at <= time)
        return true;
    if (process->past->len)
        forget_past(process, time);
    return false;
}

void history_forget_before(struct history *history, uint64_t time)
{
    g_hash_table_foreach_remove(history->processes, forget_process, &time);
}
