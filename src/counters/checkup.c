#include "counters/checkup.h"

#include <unistd.h>

#include "counters/perf.h"
#include "os/os.h"

enum { MOST_COUNTERS = 64, TRIAL_PERIOD = 1 << 20, ARM_USER_READ = 1 << 1 };

/* Pinned to a thread, it takes no counter from another pinned event. */
static int open_running(struct perf_event_attr attr)
{
    attr.pinned = true;
    attr.disabled = false;
    return os.perf_event_open(&attr, 0, -1, -1);
}

unsigned checkup_free_counters(const struct encoding *encoding)
{
    struct perf_visit visit = perf_visit(encoding);
    int fds[MOST_COUNTERS];
    unsigned opened = 0, running = 0;
    while (running == opened && opened < MOST_COUNTERS &&
           (fds[opened] = open_running(perf_attr(encoding, EVENT_MODE_USER))) >= 0) {
        opened++;
        /* The newest is not always the one that is left out. */
        running = 0;
        for (unsigned i = 0; i < opened; i++)
            running += perf_read(fds[i], &(struct perf_reading){0});
    }
    while (opened > 0)
        os.close(fds[--opened]);
    perf_leave(&visit);
    return running;
}

bool checkup_reads_in_user_space(const struct encoding *encoding)
{
    struct perf_visit visit = perf_visit(encoding);
    struct perf_event_attr attr = perf_attr(encoding, EVENT_MODE_USER);
    attr.config1 |= pmu_cpu_vendor() == VENDOR_ARM ? ARM_USER_READ : 0;
    size_t size = sysconf(_SC_PAGESIZE);
    int fd = open_running(attr);
    struct perf_event_mmap_page *page = fd >= 0 ? os.mmap(fd, size, 0) : NULL;
    bool can_read = page && page->cap_user_rdpmc && page->index;
    if (page)
        os.munmap(page, size);
    if (fd >= 0)
        os.close(fd);
    perf_leave(&visit);
    return can_read;
}

unsigned checkup_precision(const struct encoding *encoding)
{
    /* Arm's driver takes any precision, and ignores it. */
    if (pmu_cpu_vendor() == VENDOR_ARM)
        return 0;
    /* AMD's precise events cannot leave out a mode. */
    bool is_privileged = perf_allows_cpus();
    struct perf_event_attr attr =
        perf_attr(encoding, is_privileged ? EVENT_MODE_ALL : EVENT_MODE_USER);
    attr.sample_period = TRIAL_PERIOD;
    attr.precise_ip = 3;
    while (attr.precise_ip &&
           perf_try(attr, is_privileged ? perf_pick_cpu(encoding) : PERF_THIS_THREAD))
        attr.precise_ip--;
    return attr.precise_ip;
}
