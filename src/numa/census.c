#include "numa/census.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "numa/advice.h"
#include "os/os.h"
#include "symbols/procfs.h"

#define FADING_NS 2e9

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_KERNEL_TICKS,
    STAT_REAPED_USER_TICKS,
    STAT_REAPED_KERNEL_TICKS,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_RESIDENT = 24,
    STAT_CODE = 26,
    STAT_CPU = 39,
    KERNEL_THREAD_FLAG = 0x200000,
};

/* A name can hold anything, brackets too. Frees the text. */
static bool parse_status(char *text, struct task_status *status)
{
    g_autofree char *owned = text;
    char *name = text ? strchr(text, '(') : NULL, *at = name ? strrchr(name, ')') : NULL;
    if (!at || strnlen(at, 3) < 3)
        return false;
    *at = '\0';
    char state = at[2];
    /* Its parent has waited for it, and may have its CPU time already. */
    if (state == 'X')
        return false;
    uint64_t fields[STAT_CPU + 1];
    at += 3;
    for (int i = STAT_PARENT; i <= STAT_CPU; i++)
        fields[i] = strtoull(at, &at, 10);
    *status = (struct task_status){.parent = (pid_t)fields[STAT_PARENT],
                                   .ticks = fields[STAT_USER_TICKS] + fields[STAT_KERNEL_TICKS],
                                   .reaped_ticks = fields[STAT_REAPED_USER_TICKS] +
                                                   fields[STAT_REAPED_KERNEL_TICKS],
                                   .faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS],
                                   .started = fields[STAT_STARTED],
                                   .resident_bytes = fields[STAT_RESIDENT] * getpagesize(),
                                   .code_address = fields[STAT_CODE],
                                   .cpu = (int)fields[STAT_CPU],
                                   .threads = fields[STAT_THREADS],
                                   .is_dead = state == 'Z',
                                   .is_kernels = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG};
    g_strlcpy(status->name, name + 1, sizeof status->name);
    return true;
}

static void thread_free(void *data)
{
    meter_clear(&((struct task *)data)->meter);
    g_free(data);
}

static void forget_program(struct process *process)
{
    for (int feed = 0; feed < FEEDS; feed++)
        sample_log_clear(&process->logs[feed]);
    g_clear_pointer(&process->placement, placement_free);
    g_clear_pointer(&process->placement_trouble, g_free);
    g_clear_pointer(&process->advice, advice_free);
    process->placed_at = 0;
    process->is_placement_outdated = false;
}

static void process_clear(void *data)
{
    struct process *process = data;
    forget_program(process);
    meter_clear(&process->task.meter);
    g_hash_table_unref(process->threads);
    g_free(process->recent);
    g_free(process->fresh);
}

struct process *process_ref(struct process *process)
{
    return g_rc_box_acquire(process);
}

void process_unref(struct process *process)
{
    g_rc_box_release_full(process, process_clear);
}

static struct process *process_new(const struct census *census, pid_t pid)
{
    int nodes = census->topology->count;
    struct process *process = g_rc_box_new0(struct process);
    process->task = (struct task){.id = pid, .meter = meter_new(nodes)};
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    process->recent = g_new0(struct usage, nodes);
    process->fresh = g_new0(struct usage, nodes);
    process->is_followed = !census->root || pid == census->root;
    return process;
}

struct census *census_new(const struct topology *topology, pid_t root)
{
    struct census *census = g_new(struct census, 1);
    *census =
        (struct census){.topology = topology,
                        .root = root,
                        .processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref),
                        .by_pid = g_hash_table_new(NULL, NULL),
                        .by_number = g_hash_table_new(NULL, NULL),
                        .interval = 1};
    census->nameless = process_new(census, 0);
    return census;
}

void census_free(struct census *census)
{
    g_ptr_array_unref(census->processes);
    g_hash_table_unref(census->by_pid);
    g_hash_table_unref(census->by_number);
    process_unref(census->nameless);
    g_free(census);
}

static struct process *lookup(GHashTable *table, pid_t key)
{
    return g_hash_table_lookup(table, GINT_TO_POINTER(key));
}

/* The parent may not be known yet, so this is tried again until the end of the next look. */
static bool follow_if_descendant(const struct census *census, struct process *process)
{
    const struct process *parent = lookup(census->by_number, process->task.status.parent);
    bool joins = process->is_new && !process->is_followed && parent && parent->is_followed;
    process->is_followed |= joins;
    return joins;
}

/* Its CPU time, or 0. Read this before the status, or a change in between would never be seen. */
static uint64_t read_clock(pid_t pid)
{
    /* What clock_getcpuclockid() gives, without its own system call. */
    return os_read_clock((clockid_t)(~(unsigned)pid << 3 | 2));
}

/* In place of any earlier process with that pid. NULL if there is none now. */
static struct process *admit(struct census *census, pid_t pid)
{
    struct task_status status;
    pid_t number = procfs_task(pid, pid);
    uint64_t clock_ns = read_clock(pid);
    if (!parse_status(os_read_text("/proc/%d/stat", number), &status))
        return NULL;
    struct process *process = lookup(census->by_pid, pid);
    if (process && process->task.status.started == status.started)
        return process;
    process = process_new(census, pid);
    process->number = number;
    process->clock_ns = clock_ns;
    process->task.status = status;
    process->task.charged_ticks = census->looks ? 0 : status.ticks;
    process->is_new = true;
    follow_if_descendant(census, process);
    g_ptr_array_add(census->processes, process);
    g_hash_table_insert(census->by_pid, GINT_TO_POINTER(pid), process);
    g_hash_table_insert(census->by_number, GINT_TO_POINTER(number), process);
    return process;
}

struct process *census_find(const struct census *census, pid_t pid)
{
    struct process *process = lookup(census->by_pid, pid);
    return process && process->is_followed ? process : NULL;
}

struct process *census_owner(struct census *census, pid_t pid)
{
    struct process *process = lookup(census->by_pid, pid);
    if (!process && pid > 0)
        process = admit(census, pid);
    if (!process && pid)
        process = census->nameless;
    return process && (process->is_followed || process->is_new) ? process : NULL;
}

static struct task *thread_of(const struct census *census, struct process *process, pid_t tid)
{
    struct task *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new(struct task, 1);
        *thread = (struct task){.id = tid, .meter = meter_new(census->topology->count)};
        g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

void census_charge(struct census *census, struct process *process, pid_t tid, int node,
                   const struct usage *usage)
{
    usage_add(&process->task.meter.open[node], usage);
    usage_add(&process->fresh[node], usage);
    if (tid > 0 && process != census->nameless) {
        struct task *thread = thread_of(census, process, tid);
        usage_add(&thread->meter.open[node], usage);
        thread->node = node;
    }
}

/* Returns the CPU time that is new, and notes the node. */
static uint64_t take_time(const struct census *census, struct task *task)
{
    uint64_t ticks = task->status.ticks - MIN(task->status.ticks, task->charged_ticks);
    task->charged_ticks = task->status.ticks;
    task->node = MAX(topology_node_of_cpu(census->topology, task->status.cpu), 0);
    return census->looks ? ticks_to_ns(ticks) : 0;
}

/* Adds the thread's new CPU time to that of its node. */
static void update_thread(struct census *census, struct process *process, pid_t tid,
                          const struct task_status *status, double *ns_by_node)
{
    struct task *thread = thread_of(census, process, tid);
    thread->status = *status;
    thread->seen_in = census->looks + 1;
    thread->ended_in = 0;
    double ns = (double)take_time(census, thread);
    thread->meter.open[thread->node].of[QUANTITY_CPU_NS] += ns;
    ns_by_node[thread->node] += ns;
}

static void update_threads(struct census *census, struct process *process, double *ns_by_node)
{
    if (process->task.status.threads == 1 && g_hash_table_size(process->threads) <= 1) {
        update_thread(census, process, process->task.id, &process->task.status, ns_by_node);
        return;
    }
    g_autoptr(GArray) numbers = procfs_thread_numbers(process->number);
    for (guint i = 0; i < numbers->len; i++) {
        pid_t number = g_array_index(numbers, pid_t, i);
        struct task_status status;
        if (parse_status(os_read_text("/proc/%d/task/%d/stat", process->number, number), &status) &&
            !status.is_dead)
            update_thread(census, process, procfs_thread_id(process->number, number), &status,
                          ns_by_node);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (struct task *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);)
        if (thread->seen_in != census->looks + 1 && !thread->ended_in)
            thread->ended_in = census->interval;
}

/* The process's own total also covers threads that have ended; its threads only say where. */
static void charge_time(struct census *census, struct process *process)
{
    int nodes = census->topology->count;
    double *ns_by_node = g_newa0(double, nodes), threads_ns = 0;
    const struct task *task = &process->task;
    census->known_ticks += task->status.ticks - MIN(task->status.ticks, task->charged_ticks);
    double ns = (double)take_time(census, &process->task);
    update_threads(census, process, ns_by_node);
    for (int node = 0; node < nodes; node++)
        threads_ns += ns_by_node[node];
    for (int node = 0; node < nodes; node++) {
        double share = threads_ns ? ns_by_node[node] / threads_ns : node == process->task.node;
        census_charge(census, process, 0, node, &(struct usage){.of[QUANTITY_CPU_NS] = ns * share});
    }
    process->has_run_since_placed |= ns > 0;
}

static bool may_have_run(struct process *process)
{
    uint64_t before = process->clock_ns;
    process->clock_ns = read_clock(process->task.id);
    return !process->clock_ns || process->clock_ns != before;
}

/* False if the process is not the one that had this pid. */
static bool read_status(struct process *process)
{
    struct task_status status, *old = &process->task.status;
    if (!parse_status(os_read_text("/proc/%d/stat", process->number), &status) ||
        status.started != old->started)
        return false;
    if (status.code_address && status.code_address != old->code_address)
        forget_program(process);
    *old = status;
    return true;
}

static void fade(const struct census *census, struct process *process, double elapsed_ns)
{
    double kept = exp(-elapsed_ns / FADING_NS);
    process->recent_ns = process->recent_ns * kept + elapsed_ns;
    for (int node = 0; node < census->topology->count; node++) {
        for (int i = 0; i < QUANTITIES; i++) {
            double *recent = &process->recent[node].of[i];
            /* Without the floor, what once ran would take for ever to count as idle. */
            *recent = (*recent < 1 ? 0 : *recent * kept) + process->fresh[node].of[i];
        }
        process->fresh[node] = (struct usage){0};
    }
}

static void update(struct census *census, struct process *process, double elapsed_ns)
{
    struct task *task = &process->task;
    bool lives = task->seen_in == census->looks + 1;
    bool has_run = lives && process->is_followed && may_have_run(process);
    if (has_run)
        lives = read_status(process);
    if (lives && process->is_followed && (has_run || process->is_new))
        charge_time(census, process);
    process->is_new = false;
    if (!lives || (task->status.is_dead && task->status.threads <= 1))
        task->ended_in = census->interval;
    else if (process->is_followed)
        fade(census, process, elapsed_ns);
}

/* A zombie's time passes to its parent at any moment, so it is asked again after the parent. */
static bool holds_its_ticks(const struct census *census, struct process *process)
{
    const struct task *task = &process->task;
    return process->is_followed &&
           (!task->ended_in ||
            (task->seen_in == census->looks + 1 && task->status.is_dead && read_status(process)));
}

/*
 * What a process used after it was last seen shows when its parent has waited for it. Parents are
 * read first, so time that is passing between the two is missed for one look, and never doubled.
 * What is missing for longer has gone to a parent that is not followed, or that did not wait.
 */
static void charge_unseen(struct census *census)
{
    uint64_t held = 0;
    FOR_EACH(struct process, process, census->processes)
        if (holds_its_ticks(census, process))
            held += process->task.status.ticks + process->task.status.reaped_ticks;
    if (census->looks && held > census->known_ticks)
        census->nameless->task.meter.open[0].of[QUANTITY_CPU_NS] +=
            (double)ticks_to_ns(held - census->known_ticks);
    uint64_t missing = census->known_ticks - MIN(census->known_ticks, held);
    census->missing_ticks = missing - MIN(missing, census->missing_ticks);
    census->known_ticks = held + census->missing_ticks;
}

static int by_age(const void *left, const void *right)
{
    uint64_t first = (*(struct process *const *)left)->task.status.started;
    uint64_t second = (*(struct process *const *)right)->task.status.started;
    return (first > second) - (first < second);
}

bool census_look(struct census *census, GError **error)
{
    errno = 0;
    g_autoptr(GArray) pids = procfs_processes();
    if (!pids->len && os_is_shortage(errno))
        return fail_errno(error, errno, "cannot list the processes");
    if (!pids->len)
        return fail(error, "cannot list the processes: is /proc mounted?");
    uint64_t now = os_now();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        struct process *process = lookup(census->by_pid, pid);
        if (!process || process->task.ended_in)
            process = admit(census, pid);
        if (process)
            process->task.seen_in = census->looks + 1;
    }
    if (!census->looks)
        g_ptr_array_sort(census->processes, by_age);
    for (bool has_grown = census->root; has_grown;) {
        has_grown = false;
        FOR_EACH(struct process, process, census->processes)
            has_grown |= follow_if_descendant(census, process);
    }
    FOR_EACH(struct process, process, census->processes)
        if (!process->task.ended_in)
            update(census, process, census->looks ? (double)(now - census->looked_at) : 0);
    charge_unseen(census);
    census->looks++;
    census->looked_at = now;
    return true;
}

static bool is_overdue(const struct census *census, const struct task *task)
{
    return task->ended_in && task->ended_in < census->interval;
}

static gboolean close_thread(void *tid, void *data, void *census)
{
    (void)tid;
    struct task *thread = data;
    meter_close(&thread->meter, ((struct census *)census)->topology->count);
    return is_overdue(census, thread);
}

static void unlist(GHashTable *table, pid_t key, const struct process *process)
{
    if (lookup(table, key) == process)
        g_hash_table_remove(table, GINT_TO_POINTER(key));
}

void census_close_interval(struct census *census)
{
    meter_close(&census->nameless->task.meter, census->topology->count);
    for (guint i = census->processes->len; i-- > 0;) {
        struct process *process = census->processes->pdata[i];
        meter_close(&process->task.meter, census->topology->count);
        g_hash_table_foreach_remove(process->threads, close_thread, census);
        /* A zombie stays, or each look would take it for new. */
        bool is_zombie = process->task.seen_in == census->looks && process->task.status.is_dead;
        if (!is_overdue(census, &process->task) || is_zombie)
            continue;
        unlist(census->by_pid, process->task.id, process);
        unlist(census->by_number, process->number, process);
        g_ptr_array_remove_index(census->processes, i);
    }
    census->interval++;
}

void process_run_shares(const struct process *process, int nodes, double *shares)
{
    double total = usage_sum(process->recent, nodes).of[QUANTITY_CPU_NS];
    for (int node = 0; node < nodes; node++)
        shares[node] =
            total ? process->recent[node].of[QUANTITY_CPU_NS] / total : node == process->task.node;
}

double process_away_share(const struct process *process, int nodes)
{
    const struct placement *placement = process->placement;
    if (!placement || !placement->own_total)
        return NAN;
    double *run_shares = g_newa(double, nodes), *memory_shares = g_newa(double, nodes), away = 0;
    process_run_shares(process, nodes, run_shares);
    placement_shares(placement, nodes, memory_shares);
    for (int node = 0; node < nodes; node++)
        away += MAX(memory_shares[node] - run_shares[node], 0);
    return away;
}
