/*
 * Does one thing that fires a probe, over and over, for some CPU time. Prints how often, and the
 * CPU time of the loop.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "../../tests/workloads/workload.h"

enum { CALLS_PER_CLOCK_READ = 200, NS_PER_MS = 1000000, PAGE = 4096, DEEP_FRAMES = 30 };

static const char synopsis[] = "firings KIND MILLISECONDS";
static char *page;
static int there[2], back[2];

static unsigned long cpu_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

NAMED static void call_getppid(void)
{
    getppid();
    __asm__ volatile("");
}

NAMED static void descend(int frames)
{
    frames ? descend(frames - 1) : call_getppid();
    __asm__ volatile("");
}

static void call_from_deep(void)
{
    descend(DEEP_FRAMES);
}

static void pass_marker(void)
{
    DTRACE_PROBE(firings, marker);
}

static void fault(void)
{
    *(volatile char *)page = 1;
    madvise(page, PAGE, MADV_DONTNEED);
}

static void rename_self(void)
{
    prctl(PR_SET_NAME, "firings");
}

static void send_signal(void)
{
    raise(SIGUSR1);
}

static void take_signal(int number)
{
    (void)number;
}

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

/* On one CPU, two context switches. */
static void hand_over(void)
{
    char byte = 0;
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        abort();
}

static const struct kind {
    const char *name;
    void (*fire)(void);
} kinds[] = {
    {"getppid", call_getppid}, {"deep", call_from_deep}, {"marker", pass_marker}, {"fault", fault},
    {"rename", rename_self},   {"signal", send_signal},  {"switch", hand_over},   {NULL, NULL},
};

int main(int argc, char **argv)
{
    const struct kind *kind = kinds;
    while (argc == 3 && kind->name && strcmp(kind->name, argv[1]) != 0)
        kind++;
    if (argc != 3 || !kind->name)
        usage(synopsis);
    unsigned long limit = parse_count(argv[2], synopsis) * NS_PER_MS;
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, take_signal);
    pthread_t partner;
    if (kind->fire == hand_over &&
        (pipe(there) || pipe(back) || pthread_create(&partner, NULL, echo, NULL)))
        return 1;

    unsigned long calls = 0, start = cpu_ns();
    for (; cpu_ns() - start < limit; calls += CALLS_PER_CLOCK_READ)
        for (int i = 0; i < CALLS_PER_CLOCK_READ; i++)
            kind->fire();
    unsigned long end = cpu_ns();
    printf("calls=%lu loop_ns=%lu cpu_ns=%lu\n", calls, end - start, end);
    return 0;
}
