/*
 * perf's rings: samples, and the sideband's records of mappings, forks and execs. Only the kernel
 * writes a ring, so each record is laid out as linux/perf_event.h says. The input chooses the
 * kinds, sizes and values, and where the ring wraps. What is read must be what was written.
 */
#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/unwind_walk.h"
#include "counters/sample.h"
#include "counters/thread_sampler.h"
#include "harness.h"
#include "os/os.h"
#include "symbols/history.h"
#include "symbols/sideband.h"

enum { LARGEST_MAPPING = 300 << 10, MOST_FDS = 128, MOST_RECORDS = 64, PIDS = 4 };

static struct {
    const uint8_t *at, *end;
} input;

/* Zeros once the input is used up. */
static uint64_t take(size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && input.at < input.end; i++)
        value |= (uint64_t)*input.at++ << 8 * i;
    return value;
}

/* The kernel's side. An event's id is its descriptor. */
static struct kernel_event {
    struct perf_event_attr attr;
    int cpu;
    struct perf_event_mmap_page *ring;
    size_t ring_size;
    struct kernel_event *outlet;
} events[MOST_FDS];

static int open_event(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    (void)pid, (void)group_fd;
    int fd = eventfd(0, 0);
    events[fd] = (struct kernel_event){*attr, cpu, .outlet = &events[fd]};
    return fd;
}

static int close_event(int fd)
{
    events[fd] = (struct kernel_event){0};
    return close(fd);
}

static int control_event(int fd, unsigned long request, uintptr_t argument)
{
    if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)argument = fd; // NOLINT(*-no-int-to-ptr)
    if (request == PERF_EVENT_IOC_SET_OUTPUT)
        events[fd].outlet = &events[argument];
    return 0;
}

static ssize_t read_event(int fd, void *buffer, size_t size)
{
    if (!events[fd].outlet)
        return read(fd, buffer, size);
    memset(buffer, 0, size);
    return (ssize_t)size;
}

static void *map_ring(int fd, size_t size, off_t offset)
{
    (void)offset;
    errno = EPERM;
    if (size > LARGEST_MAPPING)
        return NULL;
    struct perf_event_mmap_page *ring = events[fd].ring = g_malloc(size);
    events[fd].ring_size = size - getpagesize();
    ring->data_head = ring->data_tail = events[fd].ring_size - 8 * take(1);
    return ring;
}

static int unmap_ring(void *address, size_t size)
{
    (void)size;
    g_free(address);
    return 0;
}

static uint64_t put(GByteArray *body, uint64_t word)
{
    g_byte_array_append(body, (const uint8_t *)&word, sizeof word);
    return word;
}

/* False if the ring has no room. */
static bool write_record(const struct kernel_event *event, uint32_t type, uint16_t misc,
                         GByteArray *body)
{
    struct perf_event_header header = {type, misc, sizeof header + body->len};
    g_byte_array_prepend(body, (const uint8_t *)&header, sizeof header);
    struct perf_event_mmap_page *ring = event->outlet->ring;
    size_t size = event->outlet->ring_size;
    if (ring->data_head - ring->data_tail + body->len >= size)
        return false;
    for (guint i = 0; i < body->len; i += 8, ring->data_head += 8)
        memcpy((char *)ring + getpagesize() + ring->data_head % size, body->data + i, 8);
    return true;
}

static const struct kernel_event *pick_event(bool (*suits)(const struct kernel_event *event))
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (int fd = 0; fd < MOST_FDS; fd++)
        if (events[fd].outlet && suits(&events[fd]))
            g_ptr_array_add(found, &events[fd]);
    return found->pdata[take(1) % found->len];
}

static bool takes_samples(const struct kernel_event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_IDENTIFIER;
}

/* What is compared of a sample. */
struct digest {
    uint64_t pc, ids, time, data_address, page_size, kernel_depth, last_frame, user_pc, user_sp;
    uint64_t stack_size, stack_end;
};

static void put_stacks(GByteArray *body, const struct perf_event_attr *attr, struct digest *digest)
{
    digest->kernel_depth = take(1) % 128;
    put(body, digest->kernel_depth ? digest->kernel_depth + 1 : 0);
    if (digest->kernel_depth)
        put(body, PERF_CONTEXT_KERNEL);
    for (uint64_t i = 0; i < digest->kernel_depth; i++)
        digest->last_frame = put(body, take(1) << 56 | i);

#ifdef __x86_64__
    enum { PC = PERF_REG_X86_IP, SP = PERF_REG_X86_SP };
#else
    enum { PC = PERF_REG_ARM64_PC, SP = PERF_REG_ARM64_SP };
#endif
    uint64_t abi = put(body, take(1) % 3), first = take(2);
    for (int number = 0; abi && number < 64; number++)
        if (attr->sample_regs_user >> number & 1)
            put(body, first + number);
    if (abi == PERF_SAMPLE_REGS_ABI_64) {
        digest->user_pc = first + PC;
        digest->user_sp = first + SP;
    }

    uint64_t room = put(body, abi ? take(2) % attr->sample_stack_user / 8 * 8 : 0);
    digest->stack_size = take(2) % (room + 1);
    g_byte_array_set_size(body, body->len + room);
    memset(body->data + body->len - room, 0, room);
    if (digest->stack_size)
        digest->stack_end = body->data[body->len - room + digest->stack_size - 1] = take(1);
    if (room)
        put(body, digest->stack_size);
}

static void write_sample(const struct kernel_event *event, GArray *expected)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    struct digest digest = {0};
    put(body, event - events);
    digest.pc = put(body, take(8));
    digest.ids = put(body, take(8));
    digest.time = put(body, take(8));
    if (event->attr.sample_type & PERF_SAMPLE_ADDR)
        digest.data_address = put(body, take(8));
    if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        put_stacks(body, &event->attr, &digest);
    if (event->attr.sample_type & PERF_SAMPLE_DATA_PAGE_SIZE)
        digest.page_size = put(body, take(4));
    if (write_record(event, PERF_RECORD_SAMPLE, 0, body))
        g_array_append_val(expected, digest);
}

static void digest_sample(int index, const struct perf_sample *sample, void *digests)
{
    (void)index;
    size_t depth = sample->kernel_depth, size = sample->stack_size;
    struct digest digest = {
        sample->pc,
        (uint64_t)(uint32_t)sample->tid << 32 | (uint32_t)sample->pid,
        sample->time,
        sample->data_address,
        sample->page_size,
        depth,
        depth ? sample->kernel_frames[depth - 1] : 0,
        sample->has_registers ? sample->registers[UNWIND_PC] : 0,
        sample->has_registers ? sample->registers[UNWIND_SP] : 0,
        size,
        size ? ((const uint8_t *)sample->stack)[size - 1] : 0,
    };
    g_array_append_val(digests, digest);
}

/* Returns how many throttlings were among them. */
static uint64_t exchange_samples(struct thread_sampler *sampler)
{
    static const uint32_t others[] = {PERF_RECORD_THROTTLE, PERF_RECORD_UNTHROTTLE,
                                      PERF_RECORD_LOST, PERF_RECORD_LOST_SAMPLES};
    g_autoptr(GArray) expected = g_array_new(false, false, sizeof(struct digest));
    g_autoptr(GArray) later = g_array_new(false, false, sizeof(struct digest));
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(struct digest));
    uint64_t throttlings = 0;
    bool is_whole = true;
    for (uint64_t left = take(1) % MOST_RECORDS; left > 0; left--) {
        const struct kernel_event *event = pick_event(takes_samples);
        uint64_t kind = take(1) % 16;
        if (kind >= G_N_ELEMENTS(others)) {
            write_sample(event, event->cpu == 0 ? expected : later);
            continue;
        }
        g_autoptr(GByteArray) body = g_byte_array_new();
        put(body, take(8));
        put(body, event - events);
        bool is_written = write_record(event, others[kind], 0, body);
        throttlings += is_written && others[kind] == PERF_RECORD_THROTTLE;
        is_whole &= !is_written || others[kind] != PERF_RECORD_LOST;
    }
    g_array_append_vals(expected, later->data, later->len);
    g_assert_true(thread_sampler_read(sampler, digest_sample, seen) == is_whole);
    g_assert_cmpmem(seen->data, seen->len * sizeof(struct digest), expected->data,
                    expected->len * sizeof(struct digest));
    return throttlings;
}

static void check_samples(const GArray *threads)
{
    enum { STREAMS = 2 };
    struct thread_sampler *sampler = thread_sampler_new();
    struct event *faults = event_resolve("minor_faults", NULL, NULL);
    for (int i = 0; i < STREAMS; i++) {
        uint64_t choice = take(1);
        struct sampler_request request = {"faults",
                                          faults,
                                          EVENT_MODE_ALL,
                                          1,
                                          .fields = choice &
                                                    (EVENT_FIELD_ADDRESS | EVENT_FIELD_PAGE_SIZE),
                                          .takes_stacks = choice & 4};
        g_assert_true(thread_sampler_add(sampler, &request, NULL));
    }
    g_assert_true(thread_sampler_start(sampler, threads, NULL));
    uint64_t throttlings = 0;
    for (int round = 0; round < 4 && input.at < input.end; round++)
        throttlings += exchange_samples(sampler);
    for (int i = 0; i < STREAMS; i++)
        throttlings -= thread_sampler_account(sampler, i).throttlings;
    g_assert_cmpuint(throttlings, ==, 0);
    thread_sampler_free(sampler);
    event_unref(faults);
}

/* A small world, in which records arrive in order of time: for each, who had which page. */
enum { PAGES = 16, PAGE = 4096 };
static struct world {
    uint64_t file_pages[PIDS + 1][PAGES]; /* one more than the page of the file; 0 if unmapped */
} worlds[MOST_RECORDS + 1];

static struct module module = {.name = "file"};

static bool is_log(const struct kernel_event *event)
{
    return event->attr.mmap2 && event->outlet->ring_size > (size_t)getpagesize();
}

static void put_mapping(GByteArray *body, uint64_t *file_pages)
{
    uint64_t first = take(1) % PAGES, count = 1 + take(1) % (PAGES - first), from = take(4);
    for (uint64_t i = 0; i < count; i++)
        file_pages[first + i] = from + i + 1;
    put(body, first * PAGE);
    put(body, count * PAGE);
    put(body, from * PAGE);
    for (int i = 0; i < 3; i++) /* a device and an inode, or a build id */
        put(body, take(2));
    put(body, take(1) & PROT_EXEC);
    for (uint64_t words = take(1) % 4; words > 0; words--)
        put(body, take(8));
    put(body, take(7));
}

static void write_change(uint64_t time)
{
    struct world *world = &worlds[time];
    *world = world[-1];
    g_autoptr(GByteArray) body = g_byte_array_new();
    uint32_t type = (const uint32_t[]){PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK,
                                       PERF_RECORD_EXIT, PERF_RECORD_LOST}[take(1) % 5];
    uint16_t misc = take(2);
    uint64_t pid = take(1) % (PIDS + 1), other = (pid + 1 + take(1) % PIDS) % (PIDS + 1);
    uint64_t tid = take(1) % 4 ? pid : other;
    if (type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM) {
        put(body, tid << 32 | pid);
    } else {
        put(body, other << 32 | pid);
        put(body, other << 32 | tid);
    }
    if (type == PERF_RECORD_MMAP2)
        put_mapping(body, world->file_pages[pid]);
    if (type == PERF_RECORD_COMM && misc & PERF_RECORD_MISC_COMM_EXEC)
        memset(world->file_pages[pid], 0, sizeof world->file_pages[pid]);
    if (type == PERF_RECORD_FORK && tid == pid)
        memcpy(world->file_pages[pid], world->file_pages[other], sizeof world->file_pages[pid]);
    memset(world->file_pages[0], 0, sizeof world->file_pages[0]); /* outside our namespace */
    put(body, time);
    g_assert_true(write_record(pick_event(is_log), type, misc, body));
}

static void apply_change(const struct change *change, void *history)
{
    const struct code_mapping *mapping = &change->mapping;
    g_assert_true(!mapping->path || strlen(mapping->path) < 4 * sizeof(uint64_t));
    g_assert_true(mapping->build_id.size <= sizeof mapping->build_id.bytes);
    if (change->kind == CHANGE_MAP)
        history_map(
            history, change->pid, change->time,
            (struct region){mapping->start, mapping->end, mapping->offset, .module = &module});
    else if (change->kind == CHANGE_EXEC)
        history_exec(history, change->pid, change->time);
    else if (change->kind == CHANGE_FORK)
        history_fork(history, change->pid, change->time, change->parent);
}

static void check_world(const struct history *history, uint64_t time)
{
    for (pid_t pid = 1; pid <= PIDS; pid++) {
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct region *region = history_find(history, pid, time, page * PAGE);
            uint64_t found = region ? (region->offset - region->start) / PAGE + page + 1 : 0;
            g_assert_cmpuint((uint32_t)found, ==, (uint32_t)worlds[time].file_pages[pid][page]);
        }
    }
}

static void check_sideband(const GArray *threads)
{
    struct sideband *sideband = sideband_open(take(1) % 2 ? threads : NULL, true, NULL);
    struct history *history = history_new();
    uint64_t time = 0;
    while (time < MOST_RECORDS && input.at < input.end) {
        write_change(++time);
        uint64_t lag = take(1);
        if (lag < time)
            sideband_read(sideband, time - lag, apply_change, history);
    }
    sideband_read(sideband, time, apply_change, history);
    for (; time > 0; time--)
        check_world(history, time);
    history_free(history);
    g_assert_cmpuint(module.users, ==, 0);
    sideband_close(sideband);
}

/* The decoder alone must also survive a record that is not laid out as its type says. */
static void check_any_record(void)
{
    uint64_t sample_type = take(4);
    struct perf_event_header header = {
        PERF_RECORD_SAMPLE, .size = sizeof header + (input.end - input.at) % 4096 / 8 * 8};
    g_autofree char *record = g_malloc(header.size);
    memcpy(record, &header, sizeof header);
    memcpy(record + sizeof header, input.at, header.size - sizeof header);
    struct perf_sample sample;
    if (!sample_decode(sample_type, (const void *)record, &sample))
        return;
    const char *end = record + header.size;
    g_assert_cmpuint(sample.kernel_depth, <=, (end - (const char *)sample.kernel_frames) / 8);
    g_assert_cmpuint(sample.stack_size, <=, end - (const char *)sample.stack);
    g_assert_true(sample_data_source(&sample) == SOURCE_OTHER ||
                  sample_type & PERF_SAMPLE_DATA_SRC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    use_machine("no-pmu");
    struct os before = os;
    os.perf_event_open = open_event;
    os.close = close_event;
    os.ioctl = control_event;
    os.read = read_event;
    os.mmap = map_ring;
    os.munmap = unmap_ring;
    input.at = data;
    input.end = data + size;
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(pid_t));
    g_array_append_vals(threads, &(pid_t){getpid()}, 1);
    uint64_t part = take(1) % 3;
    if (part == 0 && size > 0)
        check_any_record();
    else
        (part == 1 ? check_samples : check_sideband)(threads);
    os = before;
    return 0;
}
