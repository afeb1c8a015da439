/* Says "ready", and calls work() until SIGUSR1. Then it runs itself anew, to nap and to exit. */
#include <signal.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "workload.h"

static volatile sig_atomic_t has_turned;

static void turn(int number)
{
    has_turned = number;
}

NAMED static void work(void)
{
    DTRACE_PROBE(coat, worn);
    usleep(2000);
}

int main(int argc, char **argv)
{
    (void)signal(SIGUSR1, argc > 1 ? SIG_IGN : turn);
    puts(argc > 1 ? "turned" : "ready");
    fflush(stdout);
    if (argc > 1)
        return usleep(200000);
    while (!has_turned)
        work();
    (void)signal(SIGUSR1, SIG_IGN);
    return execl(argv[0], argv[0], "again", NULL);
}
