/* Calls getppid from call_getppid(), a number of times or for some CPU time. Prints the calls, the
 * CPU time of the loop and of the whole process, and the loop's real time. */
#include <string.h>
#include <unistd.h>

#include "workload.h"

enum { CALLS_PER_CLOCK_READ = 1000, NS_PER_MS = 1000000 };

static const char synopsis[] = "getppid_loop calls COUNT | getppid_loop ms MILLISECONDS";

/* The thread's clock, because the process's advances only in ticks while a CPU timer is armed. */
static unsigned long cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

NAMED static unsigned long call_getppid(unsigned long calls)
{
    for (unsigned long i = 0; i < calls; i++)
        getppid();
    return calls;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage(synopsis);
    unsigned long amount = parse_count(argv[2], synopsis);
    unsigned long calls = 0;
    unsigned long real_start = clock_ns(CLOCK_MONOTONIC), start = cpu_ns();

    if (strcmp(argv[1], "calls") == 0) {
        calls = call_getppid(amount);
    } else if (strcmp(argv[1], "ms") == 0) {
        while (cpu_ns() - start < amount * NS_PER_MS)
            calls += call_getppid(CALLS_PER_CLOCK_READ);
    } else {
        usage(synopsis);
    }
    unsigned long end = cpu_ns(), real = clock_ns(CLOCK_MONOTONIC) - real_start;
    printf("calls=%lu loop_ns=%lu cpu_ns=%lu real_ns=%lu\n", calls, end - start, end, real);
    return 0;
}
