/* A thread's own group of counters. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/agent.h"

enum { HIGHEST_LIMIT = 4096 };

/* What read() gives for PERF_FORMAT_GROUP | PERF_FORMAT_ID. */
struct group_reading {
    uint64_t count;
    struct {
        uint64_t value, id;
    } events[AGENT_MOST_EVENTS];
};

/* Out of the way of the numbers that the program expects to get. */
static int move_high(int fd)
{
    struct rlimit limit = {0};
    SYSTEM(prlimit64, 0, RLIMIT_NOFILE, 0, (long)&limit);
    long top = limit.rlim_cur < HIGHEST_LIMIT ? (long)limit.rlim_cur : HIGHEST_LIMIT;
    long high = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, top / 2);
    SYSTEM(close, fd);
    return high;
}

/* A mapping keeps its event alive, so only the leader needs a descriptor. */
static int open_group(struct counters *counters)
{
    for (unsigned i = 0; i < agent.event_count; i++) {
        int fd = SYSTEM(perf_event_open, (long)&agent.shared->events[i], 0, -1, counters->fd,
                        PERF_FLAG_FD_CLOEXEC);
        if (fd < 0)
            return -fd;
        counters->pages[i] = system_map(0, agent.page_size, PROT_READ, MAP_SHARED, fd);
        if (i > 0)
            SYSTEM(close, fd);
        else if ((fd = move_high(fd)) < 0)
            return -fd;
        else
            SYSTEM(ioctl, counters->fd = fd, PERF_EVENT_IOC_ID, (long)&counters->id);
        if (!counters->pages[i])
            return ENOMEM;
    }
    return agent.event_count ? -SYSTEM(ioctl, counters->fd, PERF_EVENT_IOC_ENABLE) : 0;
}

void counters_open(struct thread *thread)
{
    thread->account->trouble = open_group(&thread->counters);
    if (agent.event_count)
        counters_read(thread, thread->counters.last);
}

/* The program may have closed the descriptor, and opened something else under its number. */
void counters_close(struct counters *counters, bool is_mapped)
{
    uint64_t id = 0;
    if (SYSTEM(ioctl, counters->fd, PERF_EVENT_IOC_ID, (long)&id) == 0 && id == counters->id)
        SYSTEM(close, counters->fd);
    counters->fd = -1;
    for (unsigned i = 0; i < agent.event_count; i++) {
        if (is_mapped)
            system_free((void *)counters->pages[i], agent.page_size);
        counters->pages[i] = NULL;
    }
}

static inline uint64_t read_register(uint32_t number)
{
#ifdef __x86_64__
    return __builtin_ia32_rdpmc(number);
#else
    enum { CYCLE_COUNTER = 31 };
    uint64_t value;
    if (number == CYCLE_COUNTER)
        __asm__ volatile("isb; isb; mrs %0, pmccntr_el0" : "=r"(value));
    else
        __asm__ volatile("msr pmselr_el0, %1; isb; mrs %0, pmxevcntr_el0"
                         : "=r"(value)
                         : "r"((uint64_t)number));
    return value;
#endif
}

static inline bool read_in_user_space(const volatile struct perf_event_mmap_page *page,
                                      uint64_t *value)
{
    uint32_t sequence;
    do {
        sequence = page->lock;
        uint32_t index = page->index;
        if (!index || !page->cap_user_rdpmc)
            return false;
        unsigned unused = 64 - page->pmc_width;
        *value = page->offset + ((int64_t)(read_register(index - 1) << unused) >> unused);
    } while (page->lock != sequence);
    return true;
}

/* Returns 0 or an errno. */
static int read_group(const struct counters *counters, uint64_t *values)
{
    struct group_reading reading;
    /* If this is new stack, the fault is taken in user mode, as the program would have taken it. */
    reading.count = reading.events[0].id = 0;
    long size = sizeof reading.count + agent.event_count * sizeof *reading.events;
    long result = SYSTEM(read, counters->fd, (long)&reading, size);
    if (result != size || reading.events[0].id != counters->id)
        return result == 0 ? EBUSY : EBADF;
    for (unsigned i = 0; i < agent.event_count; i++)
        values[i] = reading.events[i].value; // NOLINT(clang-analyzer-core.*): read() set it
    return 0;
}

/* Programs close all descriptors, as daemons do. A pinned group that was evicted is a failure. */
static void recover(struct thread *thread, int cause)
{
    struct counters *counters = &thread->counters;
    /* What the child of a vfork closes is still open in the parent, whose state this is. */
    if (SYSTEM(getpid, 0) != thread->pid)
        return;
    if (cause == EBADF) {
        agent.shared->has_reopened = true;
        counters_close(counters, true);
        cause = open_group(counters);
    }
    thread->account->trouble = cause ? cause : read_group(counters, counters->last);
}

void counters_read(struct thread *thread, uint64_t *values)
{
    unsigned done = 0;
    if (!thread->account->trouble) {
        while (done < agent.event_count &&
               read_in_user_space(thread->counters.pages[done], &values[done]))
            done++;
        int cause = done < agent.event_count ? read_group(&thread->counters, values) : 0;
        if (!cause)
            return;
        recover(thread, cause);
    }
    for (unsigned i = 0; i < agent.event_count; i++)
        values[i] = thread->counters.last[i];
}
