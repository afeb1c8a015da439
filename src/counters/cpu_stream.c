#include "counters/cpu_stream.h"

#include <errno.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "base/arena.h"
#include "counters/figure.h"
#include "counters/ring.h"
#include "counters/setup.h"
#include "os/os.h"

enum {
    RING_BYTES = 64 << 10,
    RING_BYTES_FOR_STACKS = 1 << 20,
    COPIED_BYTES = 16384,
    HIGHEST_RATE_WITH_STACKS = 250,
    PACING_NS = 1000000000,
};

#define LONGEST_PERIOD (UINT64_C(1) << 40)

struct tap {
    int cpu, fd, leader_fd;
    struct ring *ring;
    uint64_t period, shortest_period;
    struct perf_reading sampled, reviewed;
    uint64_t reviewed_at;
    uint64_t paced_at, samples_since_paced;
};

struct cpu_stream {
    struct stream_request request;
    GArray *setups;
    GPtrArray *taps;
    bool takes_stacks;
    uint64_t sample_type;
    struct stream_account account;
};

static void tap_free(void *data)
{
    struct tap *tap = data;
    g_clear_pointer(&tap->ring, ring_free);
    os.close(tap->fd);
    if (tap->leader_fd >= 0)
        os.close(tap->leader_fd);
    g_free(tap);
}

static size_t ring_bytes(const struct cpu_stream *stream)
{
    return stream->takes_stacks ? RING_BYTES_FOR_STACKS : RING_BYTES;
}

static struct setup adapted(const struct cpu_stream *stream, struct setup setup)
{
    struct perf_event_attr *attr = &setup.attr;
    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->sample_type |=
        stream->request.fields ? PERF_SAMPLE_PERIOD | PERF_SAMPLE_PHYS_ADDR : PERF_SAMPLE_READ;
    if (stream->takes_stacks)
        sample_ask_for_stack(attr, COPIED_BYTES);
    attr->watermark = true;
    attr->wakeup_watermark = ring_bytes(stream) / 2;
    /* This clock also keeps Intel's precise samples from being batched, and timed late. */
    attr->use_clockid = setup.leader.use_clockid = true;
    attr->clockid = setup.leader.clockid = CLOCK_MONOTONIC;
    attr->pinned = setup.leader.pinned = false;
    return setup;
}

static bool open_tap(struct cpu_stream *stream, int cpu, GError **error)
{
    const struct setup *found = setup_on_cpu(stream->setups, cpu);
    if (!found)
        return true;
    const struct event *event = stream->request.event;
    struct setup setup = adapted(stream, *found);
    struct tap opened = {.cpu = cpu, .shortest_period = stream->request.period * setup.step};
    opened.period = opened.shortest_period;
    opened.fd = setup_open(&setup, opened.period, cpu, &opened.leader_fd);
    if (opened.fd < 0)
        return errno == ENODEV || perf_fail_open(event, &setup.attr, cpu, errno, error);
    stream->sample_type = setup.attr.sample_type;
    struct tap *tap = g_memdup2(&opened, sizeof opened);
    tap->ring = ring_map(tap->fd, MAX(ring_bytes(stream) / getpagesize(), 1));
    if (!tap->ring ||
        epoll_ctl(stream->request.epoll_fd, EPOLL_CTL_ADD, tap->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) != 0 ||
        os.ioctl(setup.has_leader ? tap->leader_fd : tap->fd, PERF_EVENT_IOC_ENABLE, 0) != 0) {
        fail_errno(error, errno, "cannot set up a buffer for samples of %s", event->name);
        tap_free(tap);
        return false;
    }
    tap->reviewed_at = tap->paced_at = os_now();
    g_ptr_array_add(stream->taps, tap);
    return true;
}

static bool open_missing(struct cpu_stream *stream, GError **error)
{
    g_autoptr(GArray) online = os_online_cpus(error);
    g_autoptr(GHashTable) tapped = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct tap, tap, stream->taps)
        g_hash_table_add(tapped, GINT_TO_POINTER(tap->cpu));
    for (guint i = 0; online && i < online->len; i++) {
        int cpu = g_array_index(online, int, i);
        if (!g_hash_table_contains(tapped, GINT_TO_POINTER(cpu)) && !open_tap(stream, cpu, error))
            return false;
    }
    return online;
}

struct cpu_stream *cpu_stream_open(const struct stream_request *request, GError **error)
{
    GArray *setups = setup_find(&(struct sampler_request){.event = request->event,
                                                          .mode = EVENT_MODE_ALL,
                                                          .count = request->period,
                                                          .fields = request->fields},
                                error);
    if (!setups)
        return NULL;
    struct cpu_stream *stream = g_new(struct cpu_stream, 1);
    *stream = (struct cpu_stream){
        .request = *request, .setups = setups, .taps = g_ptr_array_new_with_free_func(tap_free)};
    event_ref(request->event);
    os_raise_file_limit();
    if (!open_missing(stream, error))
        g_clear_pointer(&stream, cpu_stream_free);
    return stream;
}

void cpu_stream_free(struct cpu_stream *stream)
{
    if (!stream)
        return;
    g_ptr_array_unref(stream->taps);
    g_array_unref(stream->setups);
    event_unref(stream->request.event);
    g_free(stream);
}

static struct figure advance(struct perf_reading *last, struct perf_reading now)
{
    struct perf_reading step = {now.count - MIN(now.count, last->count),
                                now.enabled_ns - MIN(now.enabled_ns, last->enabled_ns),
                                now.running_ns - MIN(now.running_ns, last->running_ns)};
    *last = now;
    return figure_of(step, 1);
}

static void take_record(struct cpu_stream *stream, struct tap *tap,
                        const struct perf_event_header *record)
{
    struct perf_sample sample;
    const uint64_t *words = (const uint64_t *)record;
    if (record->type == PERF_RECORD_LOST && record->size >= 3 * sizeof *words)
        stream->account.lost_samples += words[2];
    stream->account.throttlings += record->type == PERF_RECORD_THROTTLE;
    if (record->type != PERF_RECORD_SAMPLE || !sample_decode(stream->sample_type, record, &sample))
        return;
    tap->samples_since_paced++;
    stream->account.has_moved = true;
    double weight = stream->request.fields ? (double)sample.period / (double)tap->shortest_period
                                           : advance(&tap->sampled, sample.reading).value;
    stream->request.take(&sample, tap->cpu, weight, stream->request.data);
}

/* Periods double and halve, so they stay multiples of what the hardware takes. */
static void pace(const struct cpu_stream *stream, struct tap *tap, uint64_t now)
{
    double rate = MIN(stream->request.rate, stream->takes_stacks ? HIGHEST_RATE_WITH_STACKS : 1e9);
    uint64_t elapsed = MAX(now - tap->paced_at, 1), period = tap->period;
    if (elapsed < PACING_NS && (double)tap->samples_since_paced < rate)
        return;
    double excess = (double)tap->samples_since_paced * PACING_NS / (double)elapsed / rate;
    int doublings = (int)lround(log2(CLAMP(excess, 1.0 / 8, 64)));
    if (doublings > 0 && period < LONGEST_PERIOD)
        period <<= doublings;
    else if (doublings < -1)
        period = MAX(period >> (-doublings - 1), tap->shortest_period);
    if (period != tap->period && os.ioctl(tap->fd, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period) == 0)
        tap->period = period;
    tap->paced_at = now;
    tap->samples_since_paced = 0;
}

void cpu_stream_read(struct cpu_stream *stream)
{
    FOR_EACH(struct tap, tap, stream->taps) {
        const struct perf_event_header *record;
        for (size_t taken = 0; taken < ring_bytes(stream) && (record = ring_next(tap->ring));
             taken += record->size)
            take_record(stream, tap, record);
        pace(stream, tap, os_now());
    }
}

bool cpu_stream_take_stacks(struct cpu_stream *stream, bool takes_stacks, GError **error)
{
    if (stream->takes_stacks == takes_stacks)
        return true;
    cpu_stream_read(stream);
    g_ptr_array_set_size(stream->taps, 0);
    stream->takes_stacks = takes_stacks;
    return open_missing(stream, error);
}

bool cpu_stream_review(struct cpu_stream *stream, struct stream_account *account, GError **error)
{
    cpu_stream_read(stream);
    stream->account.share = 1;
    for (guint i = stream->taps->len; i-- > 0;) {
        struct tap *tap = stream->taps->pdata[i];
        struct perf_reading reading = tap->reviewed;
        uint64_t elapsed = os_now() - tap->reviewed_at;
        perf_read(tap->fd, &reading);
        tap->reviewed_at = os_now();
        struct figure figure = advance(&tap->reviewed, reading);
        stream->account.has_moved |= reading.count > 0;
        stream->account.share = MIN(stream->account.share, figure_share(figure));
        if (perf_has_stopped(elapsed, figure.enabled_ns))
            g_ptr_array_remove_index(stream->taps, i);
    }
    *account = stream->account;
    stream->account = (struct stream_account){.has_moved = account->has_moved};
    return open_missing(stream, error);
}
