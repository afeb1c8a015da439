#include "profile/collector.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "counters/thread_sampler.h"
#include "os/os.h"
#include "profile/capture.h"
#include "symbols/procfs.h"
#include "trace/target.h"

#define MILLISECOND UINT64_C(1000000)
#define READ_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL (500 * MILLISECOND)
#define LONGEST_BACKLOG (10000 * MILLISECOND) /* between a sample and its recording */

/* All but the first end the recording. */
enum { WATCH_SAMPLES, WATCH_FAILURE, WATCH_SIGNALS, WATCH_TARGET, WATCH_COUNT };

struct collector {
    const struct collect_request *request;
    struct plan plan;
    bool is_privileged;
    char *subject;
    struct target *target;
    struct store *store;
    struct spaces *spaces;
    struct capture *capture;
    struct naming *naming; /* until the recorder takes it over */
    struct recorder *recorder;
    struct pollfd watched[WATCH_COUNT];
    bool shows_progress;
};

static bool make_plan(struct collector *self, GError **error)
{
    const struct collect_request *request = self->request;
    if (!plan_choose_events(&self->plan, request->interval_ns, request->wishes, error))
        return false;
    self->is_privileged = kernel_capture_is_allowed();
    if (request->is_whole_machine && !self->is_privileged)
        return fail(error, "-a needs root, or CAP_BPF and CAP_PERFMON, and a kernel with BTF; "
                           "without them, give a command or -P with a process of your own");
    enum event_mode modes =
        self->is_privileged ? EVENT_MODE_ALL : thread_sampler_allowed_modes(error);
    return modes && plan_choose_channels(&self->plan, modes, !self->is_privileged, error);
}

static bool find_target(struct collector *self, GError **error)
{
    const struct collect_request *request = self->request;
    if (request->command) {
        self->subject = g_strjoinv(" ", request->command);
        self->target = target_launch_argv(request->command, error);
    } else if (request->pid) {
        g_autofree char *name =
            os_read_text("/proc/%d/comm", procfs_task(request->pid, request->pid));
        self->subject = g_strdup_printf("process %d (%s)", request->pid, name ? name : "unknown");
        self->target = target_watch(request->pid, error);
    } else {
        self->subject = g_strdup("the whole machine");
        return true;
    }
    return self->target;
}

static bool start_capture(struct collector *self, GError **error)
{
    g_autoptr(GArray) processes = NULL;
    g_autoptr(GArray) threads = NULL;
    if (self->request->pid) {
        processes = procfs_family(self->request->pid);
    } else if (!self->request->is_whole_machine) {
        processes = g_array_new(false, false, sizeof(pid_t));
        g_array_append_vals(processes, &(pid_t){target_pid(self->target)}, 1);
    }
    errno = 0;
    threads = self->is_privileged ? NULL : procfs_threads_of(processes);
    if (threads && !threads->len)
        return fail_errno(error, os_is_shortage(errno) ? errno : ESRCH,
                          "cannot list the threads of process %d", target_pid(self->target));
    self->spaces = spaces_watch_some(threads, plan_wants_data(&self->plan), error);
    if (!self->spaces)
        return false;
    /* Early, so that it works while the capture's programs are verified. */
    self->naming = naming_start(self->store, spaces_own_libc(self->spaces));
    self->capture = self->is_privileged ? kernel_capture_new() : copy_capture_new();
    struct capture_request request = {&self->plan, self->spaces, processes, threads};
    return self->capture->start(self->capture, &request, error);
}

static bool start(struct collector *self, GError **error)
{
    if (!make_plan(self, error) || !find_target(self, error))
        return false;
    /* The target is forked by now, and keeps its own limits, signals and priority. */
    os_raise_file_limit();
    self->watched[WATCH_SIGNALS].fd = os_catch_signals(error);
    if (self->watched[WATCH_SIGNALS].fd < 0 ||
        !(self->store = store_create(self->request->path, error)) || !start_capture(self, error))
        return false;
    self->watched[WATCH_SAMPLES].fd = self->capture->samples_fd;
    self->watched[WATCH_FAILURE].fd = self->capture->failure_fd;
    self->watched[WATCH_TARGET].fd = self->target ? target_fd(self->target) : -1;
    self->recorder = recorder_new(self->store, self->spaces, g_steal_pointer(&self->naming),
                                  &self->plan, self->subject, self->capture->method);
    /* To come before the threads whose samples pile up. Where that is refused, more may be lost. */
    setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
    return self->target ? target_release(self->target, error) : os_check_trials(error);
}

static char *describe_progress(struct collector *self, uint64_t elapsed)
{
    uint64_t count = recorder_sample_count(self->recorder);
    return g_strdup_printf("%lu sample%s in %.1f s, %lu KiB", count, count == 1 ? "" : "s",
                           (double)elapsed / 1e9, (store_size(self->store) + 1023) / 1024);
}

/* The cursor is left at its start, so that whatever the target prints replaces it. */
static void show_progress(struct collector *self, const char *text)
{
    if (self->shows_progress && tcgetpgrp(STDERR_FILENO) == getpgrp())
        fprintf(stderr, "\033[K%s\r", text);
}

static bool is_over(struct collector *self)
{
    for (int i = WATCH_SAMPLES + 1; i < WATCH_COUNT; i++)
        if (self->watched[i].revents)
            return true;
    return store_has_failed(self->store);
}

/* Returns how long that was. */
static uint64_t record_until_over(struct collector *self)
{
    uint64_t began = os_now(), flushed = 0, elapsed = 0;
    uint64_t limit = self->request->duration_ns ? self->request->duration_ns : UINT64_MAX;
    for (;;) {
        poll(self->watched, WATCH_COUNT, (int)(MIN(limit - elapsed, READ_INTERVAL) / MILLISECOND));
        elapsed = os_now() - began;
        if (elapsed >= limit || is_over(self))
            return elapsed;
        self->capture->read(self->capture, self->recorder);
        if (elapsed - flushed >= FLUSH_INTERVAL) {
            flushed = elapsed;
            recorder_flush(self->recorder, elapsed);
            spaces_forget_before(self->spaces, began + elapsed - MIN(elapsed, LONGEST_BACKLOG));
            g_autofree char *progress = describe_progress(self, elapsed);
            show_progress(self, progress);
        }
    }
}

static bool record(struct collector *self, GError **error)
{
    uint64_t duration = record_until_over(self);
    show_progress(self, "");
    g_autoptr(GError) failure = NULL;
    if (!self->capture->stop(self->capture, self->recorder, &failure))
        fail(error, "%s", failure->message);
    bool is_signal;
    g_autofree char *end =
        self->watched[WATCH_TARGET].revents ? target_describe_end(self->target, &is_signal) : NULL;
    if (end && !g_str_has_suffix(end, "has exited"))
        recorder_note(self->recorder, "%s", end);
    if (failure)
        recorder_note(self->recorder, "sampling failed, so the figures are incomplete");
    recorder_finish(self->recorder, duration);
    g_autofree char *progress = describe_progress(self, duration);
    if (!store_has_failed(self->store))
        diagnose("wrote %s: %s", store_path(self->store), progress);
    return !failure && os_check_trials(error);
}

bool collector_run(const struct collect_request *request, GError **error)
{
    struct collector self = {.request = request, .shows_progress = isatty(STDERR_FILENO)};
    for (int i = 0; i < WATCH_COUNT; i++)
        self.watched[i] = (struct pollfd){-1, POLLIN, 0};
    bool has_started = start(&self, error);
    bool succeeded = has_started && record(&self, error);

    g_clear_pointer(&self.recorder, recorder_free);
    if (self.naming)
        g_free(naming_finish(self.naming));
    if (self.capture)
        self.capture->free(self.capture);
    spaces_free(self.spaces);
    if (self.store)
        succeeded &= store_close(self.store, !has_started, succeeded ? error : NULL);
    /* Our failure is no reason to end the user's command. */
    if (has_started && !succeeded && request->command)
        poll(&self.watched[WATCH_SIGNALS], WATCH_COUNT - WATCH_SIGNALS, -1);
    g_clear_pointer(&self.target, target_free);
    if (self.watched[WATCH_SIGNALS].fd >= 0)
        close(self.watched[WATCH_SIGNALS].fd);
    plan_clear(&self.plan);
    g_free(self.subject);
    return succeeded;
}
