/*
 * Between two calls of getppid, sleeps COUNT times for a millisecond, and yields as often to a
 * child that spins on the same CPU. Prints the kernel's own counts of its switches meanwhile.
 */
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static const char synopsis[] = "naps COUNT";

int main(int argc, char **argv)
{
    if (argc != 2)
        usage(synopsis);
    unsigned long count = parse_count(argv[1], synopsis);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pid_t rival = fork();
    if (rival == 0)
        for (;;)
            sched_yield();

    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    getppid();
    for (unsigned long i = 0; i < count; i++) {
        usleep(1000);
        sched_yield();
    }
    getppid();
    getrusage(RUSAGE_THREAD, &after);
    kill(rival, SIGKILL);
    wait(NULL);
    printf("voluntary=%ld involuntary=%ld\n", after.ru_nvcsw - before.ru_nvcsw,
           after.ru_nivcsw - before.ru_nivcsw);
    return 0;
}
