/*
 * A file can be opened only until it is deleted or its container is gone, so we want each record at
 * once. But every wake-up costs the process an interrupt. So each CPU has two events: a log, which
 * seldom wakes us, and a bell with a tiny ring, which always does. When records keep coming we read
 * the logs in batches and leave the bells to fill up, which silences them.
 */
#include "symbols/sideband.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "counters/inherit.h"
#include "counters/ring.h"
#include "os/os.h"

/* Room for about 2,000 records on each CPU. */
#define RING_BYTES ((size_t)256 * 1024)
#define LONGEST_RECORD (PATH_MAX + 256)

enum { BURST_WAKE_UPS = 100, BATCH_MS = 2, BATCH_NS = BATCH_MS * 1000000 };

/* The layouts that linux/perf_event.h gives in comments. Each is followed by its time. */
struct map_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
    char name[];
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
};

struct source {
    int fd;
    struct ring *ring;
    GArray *feeds; /* the descriptors of single threads' events, which write to the ring */
};

struct cpu {
    struct source bell, log;
    uint64_t latest; /* the time of the last record read */
    uint64_t lost;
};

struct sideband {
    const GArray *threads; /* only while it is being opened */
    bool wants_data;
    GArray *cpus;
    GPtrArray *records; /* taken from the logs, but not yet due */
    gint has_been_busy;
    bool is_batching;
    uint64_t paid_until; /* each wake-up by a bell moves it on by BATCH_NS */
};

static bool open_source(const struct sideband *sideband, struct source *source, int cpu,
                        size_t pages, uint32_t wake_up_bytes, GError **error)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_LOST,
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .mmap_data = sideband->wants_data,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = wake_up_bytes,
    };
    source->fd = sideband->threads ? inherit_open_outlet(cpu, wake_up_bytes)
                                   : os.perf_event_open(&attr, -1, cpu, -1);
    if (source->fd < 0)
        return fail_errno(error, errno, "cannot follow the mappings of processes%s",
                          errno == EACCES ? " (that takes root or CAP_PERFMON)" : "");
    source->ring = ring_map(source->fd, pages);
    if (!source->ring)
        return fail_errno(error, errno, "cannot lock memory for records of mappings");
    if (!sideband->threads)
        return true;
    attr.exclude_kernel = attr.exclude_hv = true;
    source->feeds = inherit_open(attr, sideband->threads, cpu, source->fd, error);
    return source->feeds;
}

static void close_source(const struct source *source)
{
    if (source->feeds)
        g_array_unref(source->feeds);
    if (source->ring)
        ring_free(source->ring);
    if (source->fd >= 0)
        os.close(source->fd);
}

static struct cpu *cpu_at(const struct sideband *sideband, guint index)
{
    return &g_array_index(sideband->cpus, struct cpu, index);
}

struct sideband *sideband_open(const GArray *threads, bool wants_data, GError **error)
{
    g_autoptr(GArray) numbers = os_online_cpus(error);
    if (!numbers)
        return NULL;
    struct sideband *sideband = g_new0(struct sideband, 1);
    sideband->threads = threads;
    sideband->wants_data = wants_data;
    sideband->cpus = g_array_new(false, false, sizeof(struct cpu));
    sideband->records = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < numbers->len; i++) {
        int number = g_array_index(numbers, int, i);
        struct cpu cpu = {.log.fd = -1};
        /* The kernel writes to the newest event first, so the bell rings last. */
        bool is_open = open_source(sideband, &cpu.bell, number, 1, 1, error) &&
                       open_source(sideband, &cpu.log, number, RING_BYTES / getpagesize(),
                                   RING_BYTES / 4, error);
        g_array_append_val(sideband->cpus, cpu);
        if (!is_open) {
            sideband_close(sideband);
            return NULL;
        }
    }
    return sideband;
}

void sideband_close(struct sideband *sideband)
{
    for (guint i = 0; i < sideband->cpus->len; i++) {
        close_source(&cpu_at(sideband, i)->bell);
        close_source(&cpu_at(sideband, i)->log);
    }
    g_array_unref(sideband->cpus);
    g_ptr_array_unref(sideband->records);
    g_free(sideband);
}

static void sleep_on_rings(const struct sideband *sideband, int stop_fd)
{
    guint count = sideband->cpus->len;
    g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);
    for (guint i = 0; i < count; i++) {
        const struct cpu *cpu = cpu_at(sideband, i);
        fds[i] = (struct pollfd){sideband->is_batching ? cpu->log.fd : cpu->bell.fd, POLLIN, 0};
    }
    fds[count] = (struct pollfd){stop_fd, POLLIN, 0};
    poll(fds, count + 1, sideband->is_batching ? BATCH_MS : -1);
}

void sideband_wait(struct sideband *sideband, int stop_fd)
{
    if (sideband->is_batching &&
        !g_atomic_int_compare_and_exchange(&sideband->has_been_busy, true, false)) {
        sideband->is_batching = false; /* and the caller reads once more, after the bells are set */
    } else {
        sleep_on_rings(sideband, stop_fd);
        if (sideband->is_batching)
            return;
        uint64_t now = os_now();
        sideband->paid_until = MAX(sideband->paid_until, now) + BATCH_NS;
        sideband->is_batching = sideband->paid_until > now + (uint64_t)BURST_WAKE_UPS * BATCH_NS;
    }
    for (guint i = 0; i < sideband->cpus->len; i++)
        while (ring_next(cpu_at(sideband, i)->bell.ring))
            continue;
}

static uint64_t time_of(const struct perf_event_header *record)
{
    uint64_t time;
    memcpy(&time, (const char *)record + record->size - sizeof time, sizeof time);
    return time;
}

/*
 * The kernel's own notice of a loss comes only with the next record on that CPU, which may be
 * never. So it is asked whenever the ring has been close to full.
 */
static uint64_t count_new_losses(struct cpu *cpu)
{
    const GArray *feeds = cpu->log.feeds;
    uint64_t lost = 0;
    for (guint i = 0; i < (feeds ? feeds->len : 1); i++) {
        struct {
            uint64_t value, lost;
        } reading;
        int fd = feeds ? g_array_index(feeds, int, i) : cpu->log.fd;
        if (os.read(fd, &reading, sizeof reading) != sizeof reading)
            return 0;
        lost += reading.lost;
    }
    uint64_t count = lost - cpu->lost;
    cpu->lost = lost;
    return count;
}

static void take_records(struct cpu *cpu, GPtrArray *records, struct change *loss)
{
    size_t taken = 0;
    uint64_t whole_until = cpu->latest;
    bool has_notice = false;
    for (const struct perf_event_header *record; (record = ring_next(cpu->log.ring));) {
        has_notice |= record->type == PERF_RECORD_LOST;
        cpu->latest = time_of(record);
        if (!has_notice)
            whole_until = cpu->latest;
        taken += record->size;
        g_ptr_array_add(records, g_memdup2(record, record->size));
    }
    uint64_t lost = has_notice || taken > RING_BYTES - LONGEST_RECORD ? count_new_losses(cpu) : 0;
    if (lost) {
        loss->lost_count += lost;
        loss->lost_since = MIN(loss->lost_since, whole_until);
    }
}

static void decode_map(struct map_record *record, struct change *change)
{
    change->kind = CHANGE_MAP;
    change->pid = (pid_t)record->pid;
    struct code_mapping *mapping = &change->mapping;
    *mapping = (struct code_mapping){
        .start = record->start,
        .end = record->start + record->length,
        .offset = record->offset,
        .task = procfs_task(change->pid, (pid_t)record->tid),
        .mapped_at = change->time,
        .is_data = !(record->protection & PROT_EXEC),
    };
    code_mapping_set_name(mapping, record->name);
    if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mapping->build_id.size = MIN(record->build_id_size, sizeof record->build_id);
        memcpy(mapping->build_id.bytes, record->build_id, mapping->build_id.size);
    } else {
        mapping->inode = record->inode;
        mapping->generation = (uint32_t)record->generation;
    }
}

/* False for what changes no address space: threads that come and go, or are renamed. */
static bool decode(struct perf_event_header *record, struct change *change)
{
    *change = (struct change){.time = time_of(record)};
    const struct task_record *task = (const void *)record;
    switch (record->type) {
    case PERF_RECORD_MMAP2:
        decode_map((struct map_record *)record, change);
        return true;
    case PERF_RECORD_COMM:
        change->kind = CHANGE_EXEC;
        change->pid = (pid_t)((const struct comm_record *)record)->pid;
        return record->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
        change->pid = (pid_t)task->pid;
        change->parent = (pid_t)task->parent_pid;
        return task->pid == task->tid;
    default:
        return false;
    }
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = time_of(*(void *const *)left), b = time_of(*(void *const *)right);
    return (a > b) - (a < b);
}

void sideband_read(struct sideband *sideband, uint64_t now,
                   void (*apply)(const struct change *change, void *data), void *data)
{
    GPtrArray *records = sideband->records;
    struct change loss = {.kind = CHANGE_LOST, .lost_since = now}, change;
    for (guint i = 0; i < sideband->cpus->len; i++)
        take_records(cpu_at(sideband, i), records, &loss);
    loss.time = os_now(); /* a ring drops records until room is made in it */
    if (records->len)
        g_atomic_int_set(&sideband->has_been_busy, true);

    /* What led to a later record may have been written to a ring after we looked there. */
    g_ptr_array_sort(records, compare_times);
    guint due = 0;
    for (; due < records->len && time_of(records->pdata[due]) <= now; due++)
        if (decode(records->pdata[due], &change) && change.pid > 0) /* 0: outside our namespace */
            apply(&change, data);
    g_ptr_array_remove_range(records, 0, due);
    if (loss.lost_count)
        apply(&loss, data);
}
