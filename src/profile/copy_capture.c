#include "bpf/profile_sample.h"
#include "counters/perf.h"
#include "counters/thread_sampler.h"
#include "os/os.h"
#include "profile/capture.h"
#include "symbols/procfs.h"
#include "symbols/sample_stack.h"

struct copy_capture {
    struct capture capture;
    struct plan *plan;
    struct thread_sampler *sampler;
    struct stack_walker *walker;
    struct recorder *recorder; /* during a read */
};

static size_t unwind(struct copy_capture *self, const struct perf_sample *taken, uint64_t *frames)
{
    struct stack_copy copy;
    if (!sample_stack(taken, &copy))
        return 0;
    return stack_walker_walk(self->walker, &copy, frames, PROFILE_USER_FRAMES);
}

static void take_sample(int index, const struct perf_sample *taken, void *data)
{
    struct copy_capture *self = data;
    uint64_t frames[PROFILE_USER_FRAMES];
    struct sample sample = {
        .channel = &self->plan->channels[index],
        .periods = 1,
        .pid = taken->pid,
        .tid = taken->tid,
        .time = taken->time,
        .pc = taken->pc,
        .data_address = taken->data_address,
        .page_size = taken->page_size,
        .kernel_frames = taken->kernel_frames,
        .kernel_depth = taken->kernel_depth,
        .user_frames = frames,
        .user_depth = unwind(self, taken, frames),
    };
    recorder_add(self->recorder, &sample);
}

/* Reads a process's mappings while it is sure to be there, and builds tables before samples wait.
 */
static void prepare(struct copy_capture *self, struct spaces *spaces, pid_t pid)
{
    g_autoptr(GArray) mappings = procfs_mappings(pid, NULL);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        struct binary *binary;
        uint64_t offset, address = g_array_index(mappings, struct code_mapping, i).start;
        spaces_locate(spaces, pid, os_now(), address, &binary, &offset);
        if (binary)
            stack_walker_table(self->walker, binary);
        binary_unref(binary);
    }
}

static bool start(struct capture *capture, const struct capture_request *request, GError **error)
{
    struct copy_capture *self = (struct copy_capture *)capture;
    self->plan = request->plan;
    self->walker = stack_walker_new(request->spaces);
    for (unsigned i = 0; i < self->plan->channel_count; i++) {
        struct channel *channel = &self->plan->channels[i];
        if (!thread_sampler_add(self->sampler, &channel->request, error))
            return false;
        struct thread_account account = thread_sampler_account(self->sampler, (int)i);
        channel->period = account.period;
        channel->precision = account.precision;
    }
    for (guint i = 0; i < request->processes->len; i++)
        prepare(self, request->spaces, g_array_index(request->processes, pid_t, i));
    capture->samples_fd = thread_sampler_fd(self->sampler);
    return thread_sampler_start(self->sampler, request->threads, error);
}

static void read_samples(struct capture *capture, struct recorder *recorder)
{
    struct copy_capture *self = (struct copy_capture *)capture;
    self->recorder = recorder;
    /* Reading a counter interrupts its thread, so that waits for the kernel to tell of a loss. */
    if (!thread_sampler_read(self->sampler, take_sample, self))
        for (unsigned i = 0; i < self->plan->channel_count; i++)
            recorder_set_lost(recorder, &self->plan->channels[i],
                              thread_sampler_account(self->sampler, (int)i).lost_samples);
}

static bool stop(struct capture *capture, struct recorder *recorder, GError **error)
{
    struct copy_capture *self = (struct copy_capture *)capture;
    const char *evicted = NULL;
    thread_sampler_stop(self->sampler);
    read_samples(capture, recorder);
    for (unsigned i = 0; i < self->plan->channel_count; i++) {
        const struct channel *channel = &self->plan->channels[i];
        const struct event *event = channel->request.event;
        const char *name = channel->request.label;
        struct thread_account account = thread_sampler_account(self->sampler, (int)i);
        recorder_set_lost(recorder, channel, account.lost_samples);
        recorder_set_total(recorder, channel, account.events);
        evicted = account.lacked_counter ? name : evicted;
        g_autoptr(GString) remark = g_string_new(NULL);
        thread_sampler_remark(self->sampler, (int)i, remark);
        if (remark->len)
            recorder_note(recorder, "%s: %s", name, remark->str);
        if (account.throttlings)
            recorder_note(recorder,
                          "%s: throttled by the kernel %lu times, and the events of "
                          "those times are lost; use a lower rate",
                          name, account.throttlings);
        if (event_is_hardware(event) && !account.events && !account.lacked_counter)
            recorder_note(recorder, "%s: " PERF_NEVER_MOVED, name);
    }
    return !evicted || fail(error,
                            "%s lost its counter to another user of the PMU, so its figures "
                            "are incomplete; stop the other profiler",
                            evicted);
}

static void free_capture(struct capture *capture)
{
    struct copy_capture *self = (struct copy_capture *)capture;
    thread_sampler_free(self->sampler);
    g_clear_pointer(&self->walker, stack_walker_free);
    g_free(self);
}

struct capture *copy_capture_new(void)
{
    struct copy_capture self = {
        .capture = {"stacks copied and unwound, without privilege", -1, -1, start, read_samples,
                    stop, free_capture},
        .sampler = thread_sampler_new(),
    };
    return g_memdup2(&self, sizeof self);
}
