#include "counters/thread_tallies.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/arena.h"
#include "counters/ring.h"
#include "os/os.h"

enum {
    ATTACH_ATTEMPTS = 8,
    LONGEST_RECORD = 128,

    TASK_IS_EXITING = 0x4
};

/* One roster's part of a thread. */
struct share {
    struct tally *family; /* if the thread was there at the start */
    struct tally *own;    /* unless the family is just the thread */
    struct figure *unreported, *lifetime;
};

struct thread {
    pid_t pid, tid;
    bool is_founder;
    bool has_ended;
    int bell_fd; /* records what the thread starts, and its end */
    struct ring *bell;
    unsigned share_count;
    struct share shares[];
};

struct thread_tallies {
    struct thread_request request;
    int epoll_fd;
    GPtrArray *threads;
    GHashTable *known; /* their ids */
    GArray *processes;
    int unfound; /* threads that were heard to start, less those that were found */
    bool has_latecomers, must_look;
    unsigned turn, turns_taken;
    struct thread_total *totals;
    struct figure *this_turn, *scratch;
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

static struct roster *roster_at(const struct thread_tallies *tallies, unsigned index)
{
    return tallies->request.rosters->pdata[index];
}

static void warn(const struct thread_tallies *tallies, const char *warning)
{
    tallies->request.warn(tallies->request.context, warning);
}

static bool has_rows(const struct thread_tallies *tallies)
{
    return tallies->request.has_ticks || tallies->request.reports_lives;
}

static void silence(struct thread *thread)
{
    g_clear_pointer(&thread->bell, ring_free);
    if (thread->bell_fd >= 0)
        os.close(thread->bell_fd);
    thread->bell_fd = -1;
}

static void thread_free(void *data)
{
    struct thread *thread = data;
    silence(thread);
    for (unsigned i = 0; i < thread->share_count; i++) {
        tally_close(thread->shares[i].family);
        tally_close(thread->shares[i].own);
        g_free(thread->shares[i].unreported);
        g_free(thread->shares[i].lifetime);
    }
    g_free(thread);
}

static struct thread *thread_new(struct thread_tallies *tallies, pid_t pid, pid_t tid)
{
    unsigned count = tallies->request.rosters->len;
    struct thread *thread = g_malloc0(sizeof *thread + count * sizeof *thread->shares);
    *thread = (struct thread){.pid = pid, .tid = tid, .share_count = count};
    for (unsigned i = 0; i < count; i++) {
        guint entries = roster_at(tallies, i)->entries->len;
        thread->shares[i].unreported = g_new0(struct figure, entries);
        thread->shares[i].lifetime = g_new0(struct figure, entries);
        for (guint j = 0; j < entries; j++)
            thread->shares[i].lifetime[j].is_known =
                !roster_entry(roster_at(tallies, i), j)->absence;
    }
    struct perf_event_attr attr = perf_bystander_attr();
    attr.task = attr.comm = attr.comm_exec = attr.watermark = true;
    attr.wakeup_watermark = 1;
    thread->bell_fd = os.perf_event_open(&attr, tid, -1, -1);
    thread->bell = thread->bell_fd >= 0 ? ring_map(thread->bell_fd, 1) : NULL;
    if (thread->bell)
        epoll_ctl(tallies->epoll_fd, EPOLL_CTL_ADD, thread->bell_fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    else
        silence(thread);
    g_ptr_array_add(tallies->threads, thread);
    g_hash_table_add(tallies->known, GINT_TO_POINTER(tid));
    return thread;
}

/* Brings the thread's figures up to date. Each read interrupts it, so the process's may wait. */
static void collect(struct thread_tallies *tallies, struct thread *thread, bool needs_total)
{
    struct share *share = &thread->shares[tallies->turn];
    guint entries = roster_at(tallies, tallies->turn)->entries->len;
    if (share->family && (needs_total || !share->own)) {
        tally_read(share->family, tallies->scratch);
        for (guint i = 0; i < entries; i++)
            figure_add(&tallies->this_turn[i], tallies->scratch[i]);
    }
    if (share->own)
        tally_read(share->own, tallies->scratch);
    for (guint i = 0; (share->own || share->family) && i < entries; i++) {
        figure_extend(&share->unreported[i], tallies->scratch[i]);
        figure_extend(&share->lifetime[i], tallies->scratch[i]);
    }
}

static void tell(struct thread_tallies *tallies, struct thread *thread, enum thread_news news)
{
    unsigned first = news == THREAD_ENDED ? 0 : tallies->turn;
    unsigned end =
        news == THREAD_ENDED ? MIN(tallies->turns_taken, thread->share_count) : first + 1;
    for (unsigned turn = first; tallies->request.reports_lives && turn < end; turn++) {
        if (news != THREAD_STARTED && turn == tallies->turn)
            collect(tallies, thread, false);
        tallies->request.report(tallies->request.context,
                                &(struct thread_report){news, thread->pid, thread->tid, turn,
                                                        thread->shares[turn].lifetime});
    }
}

/* How long the thread has run: 0 only if it has not begun. */
static uint64_t run_time(const struct thread *thread)
{
    g_autofree char *text = os_read_text("/proc/%d/task/%d/schedstat", thread->pid, thread->tid);
    uint64_t time = text ? g_ascii_strtoull(text, NULL, 10) : 0;
    /* The time lags while it runs. The last field counts its turns on a CPU. */
    return text && g_str_has_suffix(text, " 0") ? time : MAX(time, 1);
}

static void note_late_start(struct thread_tallies *tallies, struct thread *thread)
{
    struct share *share = &thread->shares[tallies->turn];
    uint64_t unsure_ns = thread->is_founder ? 1 : run_time(thread);
    for (guint i = 0; i < roster_at(tallies, tallies->turn)->entries->len; i++)
        share->unreported[i].unsure_ns = share->lifetime[i].unsure_ns = unsure_ns;
}

static void give_own_tallies(struct thread_tallies *tallies, struct thread *thread)
{
    if (thread->shares[0].own || !has_rows(tallies))
        return;
    g_autofree struct tally **opened = g_new0(struct tally *, thread->share_count);
    for (unsigned i = 0; i < thread->share_count; i++) {
        g_autoptr(GError) error = NULL;
        opened[i] = tally_open(roster_at(tallies, i),
                               (struct place){.kind = PLACE_THREAD, .number = thread->tid}, &error);
        if (opened[i])
            continue;
        g_prefix_error(&error, "some threads have no rows, but are in the total: ");
        if (error->code != ESRCH)
            warn(tallies, error->message);
        while (i-- > 0)
            tally_close(opened[i]);
        thread->has_ended = true;
        return;
    }
    collect(tallies, thread, false);
    tally_switch(opened[tallies->turn], true);
    if (tallies->turns_taken)
        note_late_start(tallies, thread);
    for (unsigned i = 0; i < thread->share_count; i++)
        thread->shares[i].own = opened[i];
}

static void add_process(struct thread_tallies *tallies, pid_t pid)
{
    if (!os_cpu_list_has(tallies->processes, pid))
        g_array_append_val(tallies->processes, pid);
    tallies->has_latecomers = tallies->must_look = true;
}

static bool is_alive(pid_t pid, pid_t tid)
{
    g_autofree char *stat = os_read_text("/proc/%d/task/%d/stat", pid, tid);
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", 9);
    enum { FLAGS = 7 };
    return g_strv_length(fields) > FLAGS &&
           !(g_ascii_strtoull(fields[FLAGS], NULL, 10) & TASK_IS_EXITING);
}

static void add_latecomer(struct thread_tallies *tallies, pid_t pid, pid_t tid)
{
    struct thread *thread = thread_new(tallies, pid, tid);
    give_own_tallies(tallies, thread);
    tallies->unfound -= !thread->has_ended;
    if (!thread->has_ended)
        tell(tallies, thread, THREAD_STARTED);
    /* It may have started others before its bell was there. */
    tallies->must_look = true;
    g_autofree char *children = os_read_text("/proc/%d/task/%d/children", pid, tid);
    g_auto(GStrv) pids = g_strsplit(children ? children : "", " ", -1);
    for (char **child = pids; tallies->request.follows_forks && *child; child++)
        add_process(tallies, (pid_t)g_ascii_strtoull(*child, NULL, 10));
}

/* An array of pid_t: the process's threads that are not known yet. NULL if it has gone. */
static GArray *unknown_threads(const struct thread_tallies *tallies, pid_t pid)
{
    g_autoptr(GPtrArray) names = os_list_directory("/proc/%d/task", pid);
    GArray *tids = names->len ? g_array_new(false, false, sizeof(pid_t)) : NULL;
    FOR_EACH(char, name, names) {
        pid_t tid = (pid_t)g_ascii_strtoull(name, NULL, 10);
        if (!g_hash_table_contains(tallies->known, GINT_TO_POINTER(tid)) && is_alive(pid, tid))
            g_array_append_val(tids, tid);
    }
    return tids;
}

static void look_for_threads(struct thread_tallies *tallies)
{
    tallies->must_look = false;
    for (guint i = 0; i < tallies->processes->len; i++) {
        pid_t pid = g_array_index(tallies->processes, pid_t, i);
        g_autoptr(GArray) tids = unknown_threads(tallies, pid);
        if (!tids)
            g_array_remove_index(tallies->processes, i--);
        for (guint j = 0; tids && j < tids->len; j++)
            add_latecomer(tallies, pid, g_array_index(tids, pid_t, j));
    }
}

static void note_end(struct thread_tallies *tallies, struct thread *thread)
{
    if (is_alive(thread->pid, thread->tid))
        warn(tallies, "counting stopped early in a process that goes on; the kernel does that "
                      "when one runs a set-user-id program");
    else
        g_hash_table_remove(tallies->known, GINT_TO_POINTER(thread->tid));
    if (!thread->has_ended)
        tell(tallies, thread, THREAD_ENDED);
    thread->has_ended = true;
}

static void note_start(struct thread_tallies *tallies, struct thread *parent, pid_t pid)
{
    if (pid != parent->pid)
        tell(tallies, parent, THREAD_FORKED);
    if (pid != parent->pid && !tallies->request.follows_forks) {
        warn(tallies, "the process started others, which are not counted; -f counts them");
        return;
    }
    give_own_tallies(tallies, parent);
    add_process(tallies, pid);
    tallies->unfound++;
}

/* Returns whether the thread is gone. */
static bool answer_bell(struct thread_tallies *tallies, struct thread *thread)
{
    bool is_gone = false;
    size_t taken = 0;
    for (const struct perf_event_header *header;
         thread->bell && (header = ring_next(thread->bell));) {
        if (header->type == PERF_RECORD_FORK)
            note_start(tallies, thread, (pid_t)((const struct task_record *)header)->pid);
        else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
            tell(tallies, thread, THREAD_EXECED);
        is_gone |= header->type == PERF_RECORD_EXIT;
        taken += header->size;
    }
    /* A full buffer may have dropped anything. */
    if (taken < (size_t)sysconf(_SC_PAGESIZE) - LONGEST_RECORD)
        return is_gone;
    note_start(tallies, thread, thread->pid);
    return is_gone || !is_alive(thread->pid, thread->tid);
}

/* A thread can lack a bell, or start another before it has one, so a thorough look asks /proc too.
 */
static void serve(struct thread_tallies *tallies, bool is_thorough)
{
    for (guint i = 0; i < tallies->threads->len; i++) {
        struct thread *thread = tallies->threads->pdata[i];
        bool is_known = g_hash_table_contains(tallies->known, GINT_TO_POINTER(thread->tid));
        bool is_doubted = is_thorough && is_known && !thread->bell;
        tallies->must_look |= is_doubted;
        bool is_gone = is_doubted && !is_alive(thread->pid, thread->tid);
        is_gone |= answer_bell(tallies, thread);
        if (!is_gone)
            continue;
        note_end(tallies, thread);
        silence(thread);
        if (!thread->is_founder)
            g_ptr_array_remove_index(tallies->threads, i--);
    }
    if (!has_rows(tallies))
        return;
    tallies->must_look |= is_thorough && tallies->has_latecomers;
    /* Bounded, for a process that starts threads without end. */
    for (int round = 0; tallies->must_look && round < 2; round++)
        look_for_threads(tallies);
}

void thread_tallies_serve(struct thread_tallies *tallies)
{
    struct epoll_event ready[64];
    while (epoll_wait(tallies->epoll_fd, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;
    serve(tallies, false);
}

static void switch_turn(struct thread_tallies *tallies, bool is_on)
{
    FOR_EACH(struct thread, thread, tallies->threads) {
        struct share *share = &thread->shares[tallies->turn];
        if (share->family)
            tally_switch(share->family, is_on);
        if (share->own)
            tally_switch(share->own, is_on);
    }
    tallies->turns_taken += is_on;
}

/* A turn in which the process never ran leaves `latest` as it was. */
static void end_turn(struct thread_tallies *tallies)
{
    struct thread_total *total = &tallies->totals[tallies->turn];
    for (guint i = 0; i < roster_at(tallies, tallies->turn)->entries->len; i++) {
        figure_extend(&total->whole[i], tallies->this_turn[i]);
        if (tallies->this_turn[i].enabled_ns)
            total->latest[i] = tallies->this_turn[i];
        tallies->this_turn[i] = (struct figure){0};
    }
    total->has_had_turn = true;
}

void thread_tallies_tick(struct thread_tallies *tallies)
{
    bool takes_turns = tallies->request.rosters->len > 1;
    serve(tallies, true);
    if (takes_turns)
        switch_turn(tallies, false);
    FOR_EACH(struct thread, thread, tallies->threads) {
        struct figure *figures = thread->shares[tallies->turn].unreported;
        collect(tallies, thread, takes_turns);
        if (!thread->has_ended)
            tallies->request.report(tallies->request.context,
                                    &(struct thread_report){THREAD_TICK, thread->pid, thread->tid,
                                                            tallies->turn, figures});
        memset(figures, 0, roster_at(tallies, tallies->turn)->entries->len * sizeof *figures);
    }
    end_turn(tallies);
    tallies->turn = (tallies->turn + 1) % tallies->request.rosters->len;
    if (takes_turns)
        switch_turn(tallies, true);
}

void thread_tallies_finish(struct thread_tallies *tallies)
{
    serve(tallies, true);
    FOR_EACH(struct thread, thread, tallies->threads)
        if (thread->is_founder)
            collect(tallies, thread, true);
    end_turn(tallies);
    if (has_rows(tallies) && tallies->unfound > 0)
        warn(tallies, "some threads ended too soon to get rows; the exit row includes them");
}

struct thread_total thread_tallies_total(const struct thread_tallies *tallies, unsigned roster)
{
    return tallies->totals[roster];
}

static bool add_founder(struct thread_tallies *tallies, pid_t tid, GError **error)
{
    const struct thread_request *request = &tallies->request;
    struct thread *thread = thread_new(tallies, request->pid, tid);
    thread->is_founder = true;
    struct place place = {
        request->follows_forks ? PLACE_THREAD_AND_DESCENDANTS : PLACE_THREAD_AND_THREADS, tid};
    for (unsigned i = 0; i < thread->share_count; i++) {
        thread->shares[i].family = tally_open(roster_at(tallies, i), place, error);
        if (!thread->shares[i].family)
            return false;
    }
    return true;
}

/* Whether a thread that starts meanwhile has inherited events cannot be told, so start again. */
static bool attach(struct thread_tallies *tallies, GError **error)
{
    pid_t pid = tallies->request.pid;
    for (int attempt = 1;; attempt++) {
        g_ptr_array_set_size(tallies->threads, 0);
        g_hash_table_remove_all(tallies->known);
        errno = 0;
        g_autoptr(GArray) tids = unknown_threads(tallies, pid);
        if (!tids && os_is_shortage(errno))
            return fail_errno(error, errno, "cannot list the threads of process %d", pid);
        for (guint i = 0; tids && i < tids->len; i++) {
            g_autoptr(GError) refusal = NULL;
            if (add_founder(tallies, g_array_index(tids, pid_t, i), &refusal))
                continue;
            if (refusal->code != ESRCH) {
                g_propagate_error(error, g_steal_pointer(&refusal));
                return false;
            }
            g_ptr_array_set_size(tallies->threads, (int)tallies->threads->len - 1);
        }
        if (!tallies->threads->len)
            return fail(error, "process %d has ended, or /proc does not show it", pid);
        g_autoptr(GArray) missed = unknown_threads(tallies, pid);
        if (!missed || !missed->len)
            return true;
        if (attempt == ATTACH_ATTEMPTS) {
            warn(tallies, "threads kept starting while counting began; the total may lack some");
            return true;
        }
    }
}

static bool uses_counters(const struct thread_request *request)
{
    FOR_EACH(struct roster, roster, request->rosters)
        FOR_EACH(struct roster_entry, entry, roster->entries)
            if (entry->spec.event && event_is_hardware(entry->spec.event))
                return true;
    return false;
}

static bool start(struct thread_tallies *tallies, GError **error)
{
    if (tallies->epoll_fd < 0)
        return fail_errno(error, errno, "cannot watch for new threads");
    os_raise_file_limit();
    g_autofree char *self = os_read_text("/proc/self/stat");
    if (!self && os_is_shortage(errno))
        return fail_errno(error, errno, "cannot read /proc");
    if (!self || (pid_t)g_ascii_strtoull(self, NULL, 10) != getpid())
        return fail(error, "/proc is not that of this pid namespace, so it cannot name the "
                           "process's threads; mount a new one");
    if (!attach(tallies, error))
        return false;
    /* A second set of events is put off only where it would compete for counters. */
    FOR_EACH(struct thread, thread, tallies->threads)
        if (!thread->bell || !uses_counters(&tallies->request))
            give_own_tallies(tallies, thread);
    switch_turn(tallies, true);
    FOR_EACH(struct thread, thread, tallies->threads)
        tell(tallies, thread, THREAD_STARTED);
    return true;
}

struct thread_tallies *thread_tallies_new(const struct thread_request *request, GError **error)
{
    struct thread_tallies *tallies = g_new(struct thread_tallies, 1);
    *tallies =
        (struct thread_tallies){.request = *request,
                                .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                .threads = g_ptr_array_new_with_free_func(thread_free),
                                .known = g_hash_table_new(NULL, NULL),
                                .processes = g_array_new(false, false, sizeof(pid_t)),
                                .totals = g_new0(struct thread_total, request->rosters->len)};
    g_array_append_val(tallies->processes, request->pid);
    guint most_entries = 0;
    FOR_EACH(struct roster, roster, request->rosters) {
        tallies->totals[roster_index].whole = g_new0(struct figure, roster->entries->len);
        tallies->totals[roster_index].latest = g_new0(struct figure, roster->entries->len);
        most_entries = MAX(most_entries, roster->entries->len);
    }
    tallies->this_turn = g_new0(struct figure, most_entries);
    tallies->scratch = g_new(struct figure, most_entries);
    if (!start(tallies, error))
        g_clear_pointer(&tallies, thread_tallies_free);
    return tallies;
}

void thread_tallies_free(struct thread_tallies *tallies)
{
    g_ptr_array_unref(tallies->threads);
    g_hash_table_unref(tallies->known);
    g_array_unref(tallies->processes);
    for (guint i = 0; i < tallies->request.rosters->len; i++) {
        g_free(tallies->totals[i].whole);
        g_free(tallies->totals[i].latest);
    }
    g_free(tallies->totals);
    g_free(tallies->this_turn);
    g_free(tallies->scratch);
    if (tallies->epoll_fd >= 0)
        close(tallies->epoll_fd);
    g_free(tallies);
}

int thread_tallies_fd(const struct thread_tallies *tallies)
{
    return tallies->epoll_fd;
}
