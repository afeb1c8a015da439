#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "bpf/profile_sample.h"
#include "codegen/image.h"
#include "lang/kernel_types.h"
#include "loader/kernel_links.h"
#include "loader/routine_memory.h"
#include "os/os.h"
#include "profile/capture.h"
#include "symbols/unwinder.h"

enum {
    /* A buffer is to last a quarter of a second of samples with stacks of some 30 frames. */
    BYTES_PER_SAMPLE_A_SECOND = 300 / 4,
    SMALLEST_BUFFER = 2 << 20,
    LARGEST_BUFFER = 64 << 20,
    SAMPLES_PER_TURN = 16384,
    TURN_IS_OVER = -EINTR,
    LONGEST_COPY = 8192,
};

_Static_assert(sizeof(struct profile_slot) <= LONGEST_COPY, "a slot must fit the state's margin");
_Static_assert(G_N_ELEMENTS(((struct plan *)NULL)->channels) <= PROFILE_MOST_CHANNELS,
               "each channel needs a count of its losses");

struct kernel_capture {
    struct capture capture;
    struct plan *plan;
    struct arena *arena;
    struct kernel_types *types;
    struct loader *loader;
    struct sampler *sampler;
    struct unwinder *unwinder;
    struct ring_buffer *records;
    struct profile_control *control;
    int cpu_limit;
    struct recorder *recorder; /* during a turn */
    unsigned samples_this_turn;
};

bool kernel_capture_is_allowed(void)
{
    libbpf_set_print(NULL);
    return kernel_takes_program((struct program_kind){.type = BPF_PROG_TYPE_PERF_EVENT}) &&
           access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static int take_record(void *data, void *bytes, size_t size)
{
    (void)size;
    struct kernel_capture *self = data;
    const struct profile_record *record = bytes;
    const uint64_t *frames = (const uint64_t *)(record + 1);
    uint64_t user_frames[PROFILE_USER_FRAMES];
    memcpy(user_frames, frames + record->kernel_depth, record->user_depth * sizeof *frames);
    struct sample sample = {
        .channel = &self->plan->channels[record->channel],
        .periods = record->periods,
        .pid = (pid_t)record->pid,
        .tid = (pid_t)record->tid,
        .time = record->time,
        .pc = record->pc,
        .data_address = record->data_address,
        .page_size = record->page_size,
        .kernel_frames = frames,
        .kernel_depth = record->kernel_depth,
        .user_frames = user_frames,
        .user_depth =
            unwinder_redeem(self->unwinder, user_frames, record->user_depth, PROFILE_USER_FRAMES),
    };
    recorder_add(self->recorder, &sample);
    return ++self->samples_this_turn < SAMPLES_PER_TURN ? 0 : TURN_IS_OVER;
}

static bool add_channels(struct kernel_capture *self, uint64_t *rate, GError **error)
{
    for (unsigned i = 0; i < self->plan->channel_count; i++) {
        struct channel *channel = &self->plan->channels[i];
        if (sampler_add(self->sampler, &channel->request, error) < 0)
            return false;
        channel->period = channel->request.count;
        channel->precision = sampler_precision(self->sampler, (int)i);
        if (channel->request.takes_stacks)
            *rate += sampler_highest_rate(self->sampler, (int)i) * self->cpu_limit;
    }
    return true;
}

static uint64_t cells_of(const struct kernel_capture *self, unsigned channel)
{
    return sizeof(struct profile_control) + sizeof(struct sampler_cell) * channel * self->cpu_limit;
}

static bool create_maps(struct kernel_capture *self, uint64_t rate, GError **error)
{
    struct linker *linker = loader_linker(self->loader);
    uint64_t slots = cells_of(self, self->plan->channel_count);
    linker_define_number(linker, "PROFILE_SLOTS", slots);
    linker_define_number(linker, "SLOT_SIZE", LONGEST_COPY);
    struct routine_memory_shape shape = {
        .state_bytes = slots + (uint64_t)self->cpu_limit * LONGEST_COPY,
        .longest_copy = LONGEST_COPY,
        .buffer_bytes = next_power_of_two(
            CLAMP(rate * BYTES_PER_SAMPLE_A_SECOND, SMALLEST_BUFFER, LARGEST_BUFFER)),
        .wake_mark = SMALLEST_BUFFER / 4,
        .take_record = take_record,
        .data = self};
    struct routine_memory memory;
    if (!routine_memory_create(self->loader, &shape, &memory, error))
        return false;
    self->control = memory.state;
    self->records = memory.records;
    self->capture.samples_fd = memory.records_fd;
    return true;
}

static void define_sample_layout(struct kernel_capture *self)
{
    static const char *const members[][2] = {{"PROFILE_SAMPLE_FLAGS", "sample_flags"},
                                             {"PROFILE_ADDRESS", "addr"},
                                             {"PROFILE_PAGE_SIZE", "data_page_size"}};
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        linker_define_number(loader_linker(self->loader), members[i][0],
                             kernel_member_offset(self->types, "perf_sample_data", members[i][1]));
    /* Before Linux 6.3 the flag is never set this early, so page sizes are unknown. */
    linker_define_number(loader_linker(self->loader), "PROFILE_PAGE_SIZE_FLAG",
                         PERF_SAMPLE_DATA_PAGE_SIZE);
}

static bool attach_channel(struct kernel_capture *self, unsigned index, GError **error)
{
    const struct sampler_request *request = &self->plan->channels[index].request;
    struct linker *linker = loader_linker(self->loader);
    linker_define_number(linker, "PROFILE_CHANNEL", index);
    linker_define_number(linker, "PROFILE_CELLS", cells_of(self, index));
    linker_define_number(linker, "PROFILE_MODES",
                         event_kind(request->event) == EVENT_CLOCK ? request->mode
                                                                   : EVENT_MODE_ALL);
    linker_define_number(linker, "PROFILE_TAKES_STACKS", request->takes_stacks);
    linker_define_number(linker, "PROFILE_ADDRESS_FLAG", request->fields ? PERF_SAMPLE_ADDR : 0);
    int program = loader_routine(self->loader, request->label, BPF_PROG_TYPE_PERF_EVENT,
                                 "profile_take_sample", error);
    return program >= 0 && sampler_attach(self->sampler, (int)index, program, error);
}

static bool follow(struct kernel_capture *self, const GArray *processes, GError **error)
{
    struct program_kind kind = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, pid_t, i);
        self->control->followed[pid / 64] |= UINT64_C(1) << pid % 64;
    }
    int program =
        loader_routine(self->loader, "following processes", kind.type, "profile_note_fork", error);
    if (program < 0 ||
        !loader_attach_tracepoint(self->loader, "sched_process_fork", kind, program, error))
        return false;
    for (guint i = 0; i < processes->len; i++)
        unwinder_prepare(self->unwinder, g_array_index(processes, pid_t, i));
    return true;
}

static bool start(struct capture *capture, const struct capture_request *request, GError **error)
{
    struct kernel_capture *self = (struct kernel_capture *)capture;
    struct linker *linker = loader_linker(self->loader);
    uint64_t rate = 0;
    self->plan = request->plan;
    self->cpu_limit = os_cpu_limit(error);
    if (self->cpu_limit < 0 || !add_channels(self, &rate, error) || !create_maps(self, rate, error))
        return false;
    linker_define_number(linker, "OWN_NAMESPACE", os_pid_namespace());
    linker_define_number(linker, "PROFILE_FOLLOWS_ALL", !request->processes);
    if (!process_layout_define(self->types, linker, error))
        return false;
    define_sample_layout(self);
    self->unwinder =
        unwinder_start(self->loader, request->spaces, kernel_types_btf(self->types, NULL), error);
    if (!self->unwinder || !sampler_open(self->sampler, (void *)(self->control + 1), error))
        return false;
    for (unsigned i = 0; i < self->plan->channel_count; i++)
        if (!attach_channel(self, i, error))
            return false;
    capture->failure_fd = sampler_failure_fd(self->sampler);
    return (!request->processes || follow(self, request->processes, error)) &&
           sampler_start(self->sampler, error);
}

/* Returns whether it got through all the samples. */
static bool take_turn(struct kernel_capture *self, struct recorder *recorder)
{
    self->recorder = recorder;
    self->samples_this_turn = 0;
    bool is_empty = ring_buffer__consume(self->records) != TURN_IS_OVER;
    for (unsigned i = 0; i < self->plan->channel_count; i++)
        recorder_set_lost(recorder, &self->plan->channels[i], self->control->lost_periods[i]);
    return is_empty;
}

static void read_samples(struct capture *capture, struct recorder *recorder)
{
    take_turn((struct kernel_capture *)capture, recorder);
}

static bool stop(struct capture *capture, struct recorder *recorder, GError **error)
{
    struct kernel_capture *self = (struct kernel_capture *)capture;
    bool has_sampled = sampler_stop(self->sampler, error);
    while (!take_turn(self, recorder))
        continue;
    g_autoptr(GPtrArray) notices = sampler_notices(self->sampler);
    FOR_EACH(const char, notice, notices)
        recorder_note(recorder, "%s", notice);
    for (char *warning; (warning = unwinder_next_warning(self->unwinder)); g_free(warning))
        recorder_note(recorder, "%s", warning);
    return has_sampled;
}

static void free_capture(struct capture *capture)
{
    struct kernel_capture *self = (struct kernel_capture *)capture;
    sampler_free(self->sampler);
    unwinder_free(self->unwinder);
    ring_buffer__free(self->records);
    loader_free(self->loader);
    kernel_types_free(self->types);
    arena_free(self->arena);
    g_free(self);
}

struct capture *kernel_capture_new(void)
{
    struct arena *arena = arena_new();
    struct kernel_capture self = {
        .capture = {"stacks unwound in the kernel", -1, -1, start, read_samples, stop,
                    free_capture},
        .arena = arena,
        .types = kernel_types_new(arena),
        .loader = loader_new(arena),
        .sampler = sampler_new(),
    };
    return g_memdup2(&self, sizeof self);
}
