#include "numa/placer.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/thread.h"
#include "os/os.h"

enum {
    REST_FACTOR = 300,     /* reading takes one part in this many of a CPU */
    OWN_REST_FACTOR = 600, /* and one process that has changed little at most this */
    OUTDATED_PERCENT = 5,  /* of its own memory */
    GREATEST_CREDIT_NS = 200000000,
};

struct job {
    struct process *process; /* the thread does not touch it */
    pid_t pid;
    uint64_t code_address;
    struct page_traffic traffic;
    struct placement *placement;
    GError *error;
    uint64_t cost_ns;
};

struct placer {
    const struct topology *topology;
    pthread_t thread;
    GAsyncQueue *asked, *answered; /* the placer itself stands for the end */
    struct job job;                /* pending if it has a process */
    int64_t credit_ns;
    uint64_t credited_at;
    uint64_t moved_pages; /* on the whole machine */
};

static void *work(void *data)
{
    struct placer *placer = data;
    for (void *next; (next = g_async_queue_pop(placer->asked)) != placer;) {
        struct job *job = next;
        uint64_t began = os_read_clock(CLOCK_THREAD_CPUTIME_ID);
        job->placement = placement_read(placer->topology, job->pid, &job->error);
        job->cost_ns = os_read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
        g_async_queue_push(placer->answered, job);
    }
    return NULL;
}

static void release(struct placer *placer)
{
    g_async_queue_unref(placer->asked);
    g_async_queue_unref(placer->answered);
    g_free(placer);
}

struct placer *placer_new(const struct topology *topology, GError **error)
{
    struct placer *placer = g_new(struct placer, 1);
    *placer = (struct placer){.topology = topology,
                              .asked = g_async_queue_new(),
                              .answered = g_async_queue_new(),
                              .credit_ns = GREATEST_CREDIT_NS,
                              .credited_at = os_now()};
    int cause = thread_start(&placer->thread, work, placer);
    if (!cause)
        return placer;
    release(placer);
    fail_errno(error, cause, "cannot start a thread");
    return NULL;
}

static struct page_traffic traffic_of(const struct placer *placer, const struct process *process)
{
    const struct task_status *status = &process->task.status;
    return (struct page_traffic){status->faults + placer->moved_pages, status->resident_bytes};
}

/* How much may have changed since the reading. Any migration on the machine may have been its. */
static uint64_t doubtful_bytes(const struct placer *placer, const struct process *process)
{
    struct page_traffic now = traffic_of(placer, process), then = process->placed_traffic;
    return (now.faults_and_migrations - then.faults_and_migrations) * getpagesize() +
           (uint64_t)llabs((int64_t)(now.resident_bytes - then.resident_bytes));
}

static void assess(const struct placer *placer, struct process *process)
{
    if (process->task.ended_in)
        return;
    process->is_placement_outdated =
        process->placement &&
        100 * doubtful_bytes(placer, process) > OUTDATED_PERCENT * process->placement->own_total;
}

/* Returns whether the thread is free. */
static bool collect(struct placer *placer, uint64_t deadline)
{
    struct job *job = &placer->job;
    uint64_t now = os_now();
    if (!job->process)
        return true;
    if (!g_async_queue_timeout_pop(placer->answered, (deadline - MIN(deadline, now)) / 1000))
        return false;
    struct process *process = job->process;
    placer->credit_ns -= (int64_t)job->cost_ns;
    /* One that has ended keeps its last placement. */
    if (job->code_address == process->task.status.code_address &&
        (job->placement || job->error->code != ESRCH)) {
        placement_free(process->placement);
        g_free(process->placement_trouble);
        process->placement = g_steal_pointer(&job->placement);
        process->placement_trouble = job->error ? g_strdup(job->error->message) : NULL;
        process->placement_cost_ns = job->cost_ns;
        process->placed_traffic = job->traffic;
        assess(placer, process);
    }
    placement_free(job->placement);
    g_clear_error(&job->error);
    g_clear_pointer(&job->process, process_unref);
    return true;
}

void placer_free(struct placer *placer)
{
    if (!placer)
        return;
    g_async_queue_push(placer->asked, placer);
    pthread_join(placer->thread, NULL);
    collect(placer, 0);
    release(placer);
}

static uint64_t read_moved_pages(void)
{
    static const char label[] = "\npgmigrate_success ";
    g_autofree char *text = os_read_text("/proc/vmstat");
    const char *at = text ? strstr(text, label) : NULL;
    return at ? g_ascii_strtoull(at + strlen(label), NULL, 10) : 0;
}

static bool read_one(struct placer *placer, struct process *process, uint64_t deadline)
{
    process->placed_at = os_now();
    process->has_run_since_placed = false;
    placer->job = (struct job){.process = process_ref(process),
                               .pid = process->task.id,
                               .code_address = process->task.status.code_address,
                               .traffic = traffic_of(placer, process)};
    g_async_queue_push(placer->asked, &placer->job);
    return collect(placer, deadline);
}

static bool is_due(const struct census *census, const struct process *process, uint64_t now)
{
    const struct task_status *status = &process->task.status;
    if (!process->is_followed || process->task.ended_in || status->is_kernels)
        return false;
    if (!process->placed_at)
        return process->has_run_since_placed || census->root;
    bool has_rested = now - process->placed_at > process->placement_cost_ns * OWN_REST_FACTOR;
    return process->is_placement_outdated ||
           (has_rested && (process->has_run_since_placed || process->task.id == census->root));
}

/* Those first whose last reading is oldest, weighed by how much they have run lately. */
static double urgency(const struct process *process, const struct census *census)
{
    double busy_ns = usage_sum(process->recent, census->topology->count).of[QUANTITY_CPU_NS];
    return (busy_ns + 1) * (double)(census->looked_at - MIN(census->looked_at, process->placed_at));
}

static int compare_urgency(const void *a, const void *b, void *census)
{
    double first = urgency(*(struct process *const *)a, census);
    double second = urgency(*(struct process *const *)b, census);
    return (first < second) - (first > second);
}

void placer_update(struct placer *placer, const struct census *census, uint64_t patience_ns)
{
    uint64_t now = os_now(), deadline = now + patience_ns;
    placer->credit_ns += (int64_t)((now - placer->credited_at) / REST_FACTOR);
    placer->credit_ns = MIN(placer->credit_ns, GREATEST_CREDIT_NS);
    placer->credited_at = now;
    placer->moved_pages = read_moved_pages();
    FOR_EACH(struct process, process, census->processes)
        assess(placer, process);
    if (!collect(placer, deadline))
        return;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    FOR_EACH(struct process, process, census->processes)
        if (process->placement && !doubtful_bytes(placer, process))
            process->placement->read_at = now;
        else if (is_due(census, process, now))
            g_ptr_array_add(due, process);
    g_ptr_array_sort_with_data(due, compare_urgency, (void *)census);
    FOR_EACH(struct process, process, due)
        if (placer->credit_ns <= 0 || !read_one(placer, process, deadline))
            return;
}

void placer_insist(struct placer *placer, struct process *process, uint64_t patience_ns)
{
    uint64_t deadline = os_now() + patience_ns;
    int64_t credit_ns = placer->credit_ns;
    placer->moved_pages = read_moved_pages();
    if (!process->task.ended_in && collect(placer, deadline))
        read_one(placer, process, deadline);
    placer->credit_ns = credit_ns;
}
