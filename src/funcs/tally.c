#include "funcs/tally.h"

#include <errno.h>

#include "os/os.h"

static guint hash(const void *key)
{
    const struct tally *tally = key;
    return (tally->function->number * 8191 + (tally->caller ? tally->caller->number : 0)) * 8191 +
           tally->tid;
}

static gboolean equal(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->function == b->function && a->caller == b->caller && a->tid == b->tid;
}

void tallies_init(struct tallies *tallies, struct inventory *inventory,
                  const struct measures *measures)
{
    *tallies =
        (struct tallies){inventory, measures, .set = arena_table(inventory->arena, hash, equal)};
}

struct tally *tallies_find(struct tallies *tallies, const struct candidate *function,
                           const struct candidate *caller, pid_t tid)
{
    enum breakdown breakdown = tallies->inventory->request->breakdown;
    struct tally key = {function, breakdown == BY_CALLER ? caller : NULL,
                        .tid = breakdown == BY_THREAD ? tid : 0};
    struct tally *tally = g_hash_table_lookup(tallies->set, &key);
    if (!tally)
        g_hash_table_add(tallies->set,
                         tally = arena_copy(tallies->inventory->arena, &key, sizeof key));
    return tally;
}

/* The closest of a few pairs, in case this thread is interrupted between the clocks. */
struct moment moment_now(void)
{
    struct moment best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = agent_tick(), ns = os_now(), gap = agent_tick() - before;
        if (gap < least)
            best = (struct moment){before + gap / 2, ns};
        least = MIN(least, gap);
    }
    return best;
}

struct harvest {
    struct tallies *tallies;
    struct agent_shared *shared;
    uint32_t chunk_count, record_size;
    double scales[AGENT_MOST_VALUES];
    uint64_t end_tick; /* of the target, or 0 if it ended as another program */
};

/* NULL for an offset that the program has overwritten. */
static const struct agent_record *record_at(const struct harvest *harvest, uint32_t offset)
{
    size_t within = offset - offsetof(struct agent_shared, chunks);
    return within <= harvest->chunk_count * (size_t)AGENT_CHUNK_SIZE - harvest->record_size
               ? agent_record_at(harvest->shared, offset)
               : NULL;
}

static struct tally *tally_of(const struct harvest *harvest, const struct agent_chunk *thread,
                              const struct agent_record *record)
{
    const struct inventory *inventory = harvest->tallies->inventory;
    const struct candidate *function =
        record ? inventory_function(inventory, record->function) : NULL;
    return function ? tallies_find(harvest->tallies, function,
                                   inventory_function(inventory, record->caller), thread->tid)
                    : NULL;
}

/* Time runs on after a thread's last reading, until its process ends. */
static double last_stretch(const struct harvest *harvest, const struct agent_chunk *thread)
{
    const struct agent_shared *shared = harvest->shared;
    bool is_known = thread->pid == shared->target && thread->first >= shared->first_target_chunk &&
                    harvest->end_tick > thread->last_tick;
    return is_known ? (harvest->end_tick - thread->last_tick) * harvest->scales[0] : 0;
}

static void finish_open_call(const struct harvest *harvest, const struct agent_chunk *thread,
                             const struct agent_record *outermost)
{
    struct tally *tally = tally_of(harvest, thread, record_at(harvest, outermost->link));
    if (!tally)
        return;
    tally->unfinished++;
    tally->inclusive[0] += last_stretch(harvest, thread);
    for (unsigned i = 0; i < harvest->tallies->measures->count; i++)
        tally->inclusive[i] +=
            (thread->totals[i] - outermost->totals[i].inclusive) * harvest->scales[i];
}

static void add_record(const struct harvest *harvest, const struct agent_chunk *thread,
                       const struct agent_record *record)
{
    struct tally *tally = tally_of(harvest, thread, record);
    if (!tally)
        return;
    tally->calls += record->calls;
    tally->untimed += record->untimed;
    tally->unreturned += record->unreturned;
    tally->calls_made += record->calls_made;
    tally->reasons |= record->reasons;
    if (record == record_at(harvest, thread->running))
        tally->exclusive[0] += last_stretch(harvest, thread);
    for (unsigned i = 0; i < harvest->tallies->measures->count; i++) {
        tally->inclusive[i] += record->totals[i].inclusive * harvest->scales[i];
        tally->exclusive[i] += record->totals[i].exclusive * harvest->scales[i];
    }
}

/* Returns the thread's first chunk. */
static const struct agent_chunk *add_chunk(const struct harvest *harvest, uint32_t number)
{
    const struct agent_chunk *chunk = (struct agent_chunk *)harvest->shared->chunks[number];
    const struct agent_chunk *thread =
        (struct agent_chunk *)harvest->shared->chunks[MIN(chunk->first, number)];
    size_t used = MIN(chunk->used, AGENT_CHUNK_SIZE);
    for (size_t at = sizeof *chunk; at + harvest->record_size <= used; at += harvest->record_size) {
        const struct agent_record *record = (const void *)((const uint8_t *)chunk + at);
        (record->caller == AGENT_OUTERMOST ? finish_open_call : add_record)(harvest, thread,
                                                                            record);
    }
    return thread;
}

static void add_strays(const struct harvest *harvest)
{
    FOR_EACH(struct candidate, function, harvest->tallies->inventory->functions) {
        uint64_t calls = harvest->shared->stray_calls[function->number % AGENT_MOST_FUNCTIONS];
        struct tally *tally = calls ? tallies_find(harvest->tallies, function, NULL, 0) : NULL;
        if (!tally)
            continue;
        tally->calls += calls;
        tally->untimed += calls;
        tally->reasons |= harvest->shared->is_full ? REASON_NO_ROOM : REASON_INTERRUPTED;
    }
}

static bool fail_thread(const struct harvest *harvest, const struct agent_chunk *thread,
                        GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 1; i < harvest->tallies->measures->count; i++)
        g_string_append_printf(list, i > 1 ? ", %s" : "%s", harvest->tallies->measures->names[i]);
    if (thread->trouble == EBUSY)
        return fail(error, "thread %d lost its counters for %s to another user of the PMU",
                    thread->tid, list->str);
    return fail_errno(error, thread->trouble,
                      "thread %d could not count %s, which takes a descriptor (`ulimit -n`) and "
                      "locked memory (`ulimit -l`)",
                      thread->tid, list->str);
}

bool tallies_harvest(struct tallies *tallies, struct agent_shared *shared, struct moment start,
                     struct moment end, GError **error)
{
    bool has_left = shared->target_has_execed && !shared->exit_tick;
    struct harvest harvest = {
        tallies,
        shared,
        MIN(shared->chunk_count, AGENT_MOST_CHUNKS),
        agent_record_size(tallies->measures->count - 1),
        .end_tick = shared->exit_tick || has_left ? shared->exit_tick : end.tick,
    };
    for (unsigned i = 0; i < tallies->measures->count; i++) {
        harvest.scales[i] = i ? 1 : (double)(end.ns - start.ns) / (double)(end.tick - start.tick);
        for (int kind = 0; kind < COST_KINDS; kind++)
            tallies->costs[kind][i] = shared->costs[kind][i] * harvest.scales[i];
    }
    const struct agent_chunk *troubled = NULL;
    for (uint32_t i = 0; i < harvest.chunk_count; i++) {
        const struct agent_chunk *thread = add_chunk(&harvest, i);
        troubled = thread->trouble ? thread : troubled;
    }
    add_strays(&harvest);
    GPtrArray *notices = tallies->inventory->notices;
    if (shared->any_has_execed)
        g_ptr_array_add(notices,
                        "A process called exec; the program that it became is not measured.");
    if (shared->has_reopened)
        g_ptr_array_add(notices, "The program closed the counters' descriptor. Events between that "
                                 "thread's readings before and after are missing.");
    return !troubled || fail_thread(&harvest, troubled, error);
}
