#include "symbols/sideband.h"

#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "counters/ring.h"
#include "os/os.h"

/* Room for about 2,000 records on each CPU. */
#define RING_BYTES ((size_t)256 * 1024)
#define LONGEST_RECORD (PATH_MAX + 256)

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

struct cpu {
    int fd;
    struct ring *ring;
    uint64_t latest; /* the time of the last record read */
    uint64_t lost;
};

struct sideband {
    GArray *cpus;
    GPtrArray *records; /* taken from the rings, but not yet due */
};

static bool explain_refusal(GError **error, int cause)
{
    const char *remedy =
        cause == EACCES || cause == EPERM ? " (that takes root or CAP_PERFMON)" : "";
    return fail_errno(error, cause, "cannot follow the mappings of processes%s", remedy);
}

static bool open_ring(struct sideband *sideband, int number, GError **error)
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
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* At once: a file can be opened only until it is deleted or its container is gone. */
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    struct cpu cpu = {.fd = os.perf_event_open(&attr, -1, number, -1)};
    if (cpu.fd < 0)
        return explain_refusal(error, errno);
    cpu.ring = ring_map(cpu.fd, RING_BYTES / getpagesize());
    int cause = errno;
    g_array_append_val(sideband->cpus, cpu);
    return cpu.ring || fail_errno(error, cause, "cannot lock memory for records of mappings");
}

struct sideband *sideband_open(GError **error)
{
    g_autoptr(GArray) cpus = os_online_cpus(error);
    if (!cpus)
        return NULL;
    struct sideband *sideband = g_new0(struct sideband, 1);
    sideband->cpus = g_array_new(false, false, sizeof(struct cpu));
    sideband->records = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < cpus->len; i++) {
        if (!open_ring(sideband, g_array_index(cpus, int, i), error)) {
            sideband_close(sideband);
            return NULL;
        }
    }
    return sideband;
}

void sideband_close(struct sideband *sideband)
{
    for (guint i = 0; i < sideband->cpus->len; i++) {
        struct cpu *cpu = &g_array_index(sideband->cpus, struct cpu, i);
        if (cpu->ring)
            ring_free(cpu->ring);
        os.close(cpu->fd);
    }
    g_array_unref(sideband->cpus);
    g_ptr_array_unref(sideband->records);
    g_free(sideband);
}

void sideband_wait(struct sideband *sideband, int stop_fd)
{
    guint count = sideband->cpus->len;
    g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);
    for (guint i = 0; i < count; i++)
        fds[i] = (struct pollfd){g_array_index(sideband->cpus, struct cpu, i).fd, POLLIN, 0};
    fds[count] = (struct pollfd){stop_fd, POLLIN, 0};
    poll(fds, count + 1, -1);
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
    struct {
        uint64_t value, lost;
    } reading;
    if (os.read(cpu->fd, &reading, sizeof reading) != sizeof reading)
        return 0;
    uint64_t count = reading.lost - cpu->lost;
    cpu->lost = reading.lost;
    return count;
}

static void take_records(struct cpu *cpu, GPtrArray *records, struct change *loss)
{
    size_t taken = 0;
    uint64_t whole_until = cpu->latest;
    bool has_notice = false;
    for (const struct perf_event_header *record; (record = ring_next(cpu->ring));) {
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
        take_records(&g_array_index(sideband->cpus, struct cpu, i), records, &loss);
    loss.time = os_now(); /* a ring drops records until room is made in it */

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
