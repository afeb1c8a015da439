#include "counters/known_loop.h"

#include "os/os.h"

enum { PAGE = 4096, PAGES = 256, PASSES = 4 };

static void run_exact(void)
{
    unsigned long turns = KNOWN_LOOP_BRANCHES;
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

static void evict(const volatile char *address)
{
#if defined(__x86_64__)
    __asm__ volatile("clflush (%0); mfence" : : "r"(address) : "memory");
#else
    __asm__ volatile("dc civac, %0; dsb ish" : : "r"(address) : "memory");
#endif
}

static void run_varied(void)
{
    g_autofree char *pages = g_malloc0((size_t)PAGES * PAGE);
    uint32_t random = 1;
    for (int i = 0; i < PASSES * PAGES; i++) {
        random = random * 1664525 + 1013904223;
        volatile char *byte = pages + (size_t)(random >> 16) % PAGES * PAGE;
        *byte += 1;
        if (random >> 31)
            evict(byte);
    }
}

static bool count_here(const struct encoding *encoding, enum known_loop loop, uint64_t *count)
{
    struct perf_event_attr attr = perf_attr(encoding, EVENT_MODE_USER);
    attr.pinned = true;
    int fd = os.perf_event_open(&attr, 0, -1, -1);
    if (fd < 0)
        return false;
    os.ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    if (loop == LOOP_EXACT)
        run_exact();
    else
        run_varied();
    struct perf_reading reading = {0};
    bool has_run = perf_read(fd, &reading) && reading.running_ns;
    os.close(fd);
    *count = reading.count;
    return has_run;
}

bool known_loop_count(const struct encoding *encoding, enum known_loop loop, uint64_t *count)
{
    struct perf_visit visit = perf_visit(encoding);
    bool has_run = count_here(encoding, loop, count);
    perf_leave(&visit);
    return has_run;
}
