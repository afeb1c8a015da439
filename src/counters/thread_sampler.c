#include "counters/thread_sampler.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/arena.h"
#include "counters/inherit.h"
#include "counters/ring.h"
#include "counters/setup.h"
#include "os/os.h"

enum {
    /* A sample takes this much of the buffer whatever it holds, and faults come in bursts. */
    COPIED_BYTES = 32768,
    COPIED_BYTES_FOR_SOFTWARE = 16384,
    LARGEST_RING = 16 << 20,
    SMALLEST_RING = 4 * COPIED_BYTES,
};

struct stream {
    int index;
    struct sampler_request request;
    GArray *setups;
    uint64_t sample_type, period, throttlings;
    GPtrArray *descriptors; /* an array of them for each CPU */
};

struct outlet {
    int cpu, fd;
    struct ring *ring;
};

struct thread_sampler {
    GPtrArray *streams;
    GPtrArray *outlets;
    GHashTable *by_id;
    size_t ring_bytes;
    int epoll_fd;
};

#define FOR_EACH_DESCRIPTOR(fd, stream)          \
    FOR_EACH(GArray, fds, (stream)->descriptors) \
        for (const int *fd = (int *)fds->data; fd < (int *)fds->data + fds->len; fd++)

static int try_on_this_thread(enum event_mode mode)
{
    struct encoding clock = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_CPU_CLOCK}};
    return perf_try(perf_attr(&clock, mode), PERF_THIS_THREAD);
}

enum event_mode thread_sampler_allowed_modes(GError **error)
{
    if (!try_on_this_thread(EVENT_MODE_ALL))
        return EVENT_MODE_ALL;
    int cause = try_on_this_thread(EVENT_MODE_USER);
    if (!cause)
        return EVENT_MODE_USER;
    int64_t paranoid = os_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
    if (paranoid > 2)
        fail(error,
             "no permission to sample: kernel.perf_event_paranoid is %ld; run as root, or "
             "have it set to 2 or less",
             paranoid);
    else
        fail_errno(error, cause,
                   "cannot sample: a container or security policy may withhold "
                   "perf_event_open");
    return 0;
}

static void free_stream(void *pointer)
{
    struct stream *stream = pointer;
    event_unref(stream->request.event);
    g_array_unref(stream->setups);
    g_ptr_array_unref(stream->descriptors);
    g_free(stream);
}

static void free_outlet(void *pointer)
{
    struct outlet *outlet = pointer;
    g_clear_pointer(&outlet->ring, ring_free);
    os.close(outlet->fd);
    g_free(outlet);
}

struct thread_sampler *thread_sampler_new(void)
{
    struct thread_sampler sampler = {
        .streams = g_ptr_array_new_with_free_func(free_stream),
        .outlets = g_ptr_array_new_with_free_func(free_outlet),
        .by_id = g_hash_table_new(NULL, NULL),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
    };
    return g_memdup2(&sampler, sizeof sampler);
}

void thread_sampler_free(struct thread_sampler *sampler)
{
    g_ptr_array_unref(sampler->streams);
    g_ptr_array_unref(sampler->outlets);
    g_hash_table_unref(sampler->by_id);
    close(sampler->epoll_fd);
    g_free(sampler);
}

bool thread_sampler_add(struct thread_sampler *sampler, const struct sampler_request *request,
                        GError **error)
{
    struct stream stream = {.index = (int)sampler->streams->len, .request = *request};
    stream.request.is_per_thread = true;
    stream.setups = setup_find(&stream.request, error);
    if (!stream.setups)
        return false;
    event_ref(request->event);
    for (guint i = 0; i < stream.setups->len; i++)
        stream.period =
            MAX(stream.period, request->count * g_array_index(stream.setups, struct setup, i).step);
    stream.sample_type = g_array_index(stream.setups, struct setup, 0).attr.sample_type |
                         PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                         PERF_SAMPLE_TIME;
    if (request->takes_stacks)
        stream.sample_type |=
            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    stream.descriptors = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_ptr_array_add(sampler->streams, g_memdup2(&stream, sizeof stream));
    return true;
}

static bool open_outlets(struct thread_sampler *sampler, const GArray *cpus)
{
    g_ptr_array_set_size(sampler->outlets, 0);
    for (guint i = 0; i < cpus->len; i++) {
        struct outlet outlet = {.cpu = g_array_index(cpus, int, i)};
        outlet.fd = inherit_open_outlet(outlet.cpu, sampler->ring_bytes / 8);
        if (outlet.fd < 0)
            return false;
        outlet.ring = ring_map(outlet.fd, sampler->ring_bytes / getpagesize());
        g_ptr_array_add(sampler->outlets, g_memdup2(&outlet, sizeof outlet));
        if (!outlet.ring || epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, outlet.fd,
                                      &(struct epoll_event){.events = EPOLLIN}) != 0)
            return false;
    }
    return true;
}

/* As large as the limits on locked memory allow. */
static bool open_largest_outlets(struct thread_sampler *sampler, GError **error)
{
    g_autoptr(GArray) cpus = os_online_cpus(error);
    if (!cpus)
        return false;
    for (sampler->ring_bytes = LARGEST_RING; !open_outlets(sampler, cpus); sampler->ring_bytes /= 2)
        if (sampler->ring_bytes == SMALLEST_RING || (errno != EPERM && errno != ENOMEM))
            return fail_errno(error, errno, "cannot make buffers for samples%s",
                              errno == EPERM ? " (raise `ulimit -l`)" : "");
    return true;
}

static bool open_stream(struct thread_sampler *sampler, struct stream *stream,
                        const struct outlet *outlet, const GArray *threads, GError **error)
{
    const struct setup *setup = setup_on_cpu(stream->setups, outlet->cpu);
    if (!setup)
        return true;
    struct perf_event_attr attr = setup->attr;
    attr.sample_period = stream->period;
    attr.sample_type = stream->sample_type;
    attr.read_format |= PERF_FORMAT_LOST;
    attr.watermark = attr.exclude_callchain_user = true;
    attr.exclude_callchain_kernel = attr.exclude_kernel;
    bool is_software = stream->request.event->kind == EVENT_SOFTWARE;
    if (stream->request.takes_stacks)
        sample_ask_for_stack(&attr, is_software ? COPIED_BYTES_FOR_SOFTWARE : COPIED_BYTES);
    GArray *fds = inherit_open(attr, threads, outlet->cpu, outlet->fd, error);
    if (!fds)
        return false;
    g_ptr_array_add(stream->descriptors, fds);
    for (guint i = 0; i < fds->len; i++) {
        uint64_t id = 0;
        if (os.ioctl(g_array_index(fds, int, i), PERF_EVENT_IOC_ID, (uintptr_t)&id) != 0)
            return fail_errno(error, errno, "cannot sample %s", stream->request.label);
        g_hash_table_insert(sampler->by_id, GSIZE_TO_POINTER(id), stream);
    }
    return true;
}

static bool command_all(const struct thread_sampler *sampler, unsigned long command)
{
    FOR_EACH(struct stream, stream, sampler->streams)
        FOR_EACH_DESCRIPTOR(fd, stream)
            if (os.ioctl(*fd, command, 0) != 0)
                return false;
    return true;
}

/* A pinned event that does not fit opens without complaint, so they are tried on this thread. */
static bool check_fit(const struct thread_sampler *sampler, guint from, GError **error)
{
    if (from == sampler->streams->len)
        return true;
    const struct stream *stream = sampler->streams->pdata[from];
    struct perf_event_attr attr = g_array_index(stream->setups, struct setup, 0).attr;
    attr.disabled = false;
    int fd = event_is_hardware(stream->request.event) ? os.perf_event_open(&attr, 0, -1, -1) : -1;
    struct perf_reading reading;
    bool fits = fd < 0 || perf_read(fd, &reading)
                    ? check_fit(sampler, from + 1, error)
                    : fail(error,
                           "%s does not fit: no counter is left for it; use fewer events, or "
                           "stop what else holds counters",
                           stream->request.label);
    if (fd >= 0)
        os.close(fd);
    return fits;
}

bool thread_sampler_start(struct thread_sampler *sampler, const GArray *threads, GError **error)
{
    if (!check_fit(sampler, 0, error) || !open_largest_outlets(sampler, error))
        return false;
    FOR_EACH(struct stream, stream, sampler->streams)
        FOR_EACH(struct outlet, outlet, sampler->outlets)
            if (!open_stream(sampler, stream, outlet, threads, error))
                return false;
    return command_all(sampler, PERF_EVENT_IOC_ENABLE) ||
           fail_errno(error, errno, "cannot start sampling");
}

void thread_sampler_stop(struct thread_sampler *sampler)
{
    command_all(sampler, PERF_EVENT_IOC_DISABLE);
}

int thread_sampler_fd(const struct thread_sampler *sampler)
{
    return sampler->epoll_fd;
}

bool thread_sampler_read(struct thread_sampler *sampler,
                         void (*take)(int index, const struct perf_sample *sample, void *data),
                         void *data)
{
    bool is_whole = true;
    FOR_EACH(struct outlet, outlet, sampler->outlets) {
        const struct perf_event_header *record;
        for (size_t taken = 0; taken < sampler->ring_bytes && (record = ring_next(outlet->ring));
             taken += record->size) {
            const uint64_t *words = (const uint64_t *)(record + 1);
            is_whole &= record->type != PERF_RECORD_LOST;
            bool is_throttling = record->type == PERF_RECORD_THROTTLE;
            if (!is_throttling && record->type != PERF_RECORD_SAMPLE)
                continue;
            struct stream *stream =
                g_hash_table_lookup(sampler->by_id, GSIZE_TO_POINTER(words[is_throttling]));
            stream->throttlings += is_throttling;
            struct perf_sample sample;
            if (!is_throttling && sample_decode(stream->sample_type, record, &sample))
                take(stream->index, &sample, data);
        }
    }
    return is_whole;
}

struct thread_account thread_sampler_account(const struct thread_sampler *sampler, int index)
{
    const struct stream *stream = sampler->streams->pdata[index];
    struct thread_account account = {.period = stream->period,
                                     .precision = setup_precision(stream->setups),
                                     .throttlings = stream->throttlings};
    FOR_EACH_DESCRIPTOR(fd, stream) {
        struct {
            struct perf_reading counted;
            uint64_t lost;
        } reading = {0};
        account.lacked_counter |= os.read(*fd, &reading, sizeof reading) != sizeof reading;
        account.events += reading.counted.count;
        account.lost_samples += reading.lost;
    }
    return account;
}

void thread_sampler_remark(const struct thread_sampler *sampler, int index, GString *line)
{
    const struct stream *stream = sampler->streams->pdata[index];
    setup_remark_on_coverage(line, stream->request.event, stream->setups);
}
