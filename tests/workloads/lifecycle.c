/* Makes and ends processes and threads, and handles signals, in known numbers. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum { THREADS = 8 };

static const char synopsis[] = "lifecycle crowds COUNT | lifecycle story";

static pthread_barrier_t all_started;

static void *wait_for_ever(void *unused)
{
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

/* All of its threads end at once. */
static void be_crowd(void)
{
    pthread_t thread;

    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 1; i < THREADS; i++)
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    pthread_barrier_wait(&all_started);
}

static void try_execs(void)
{
    char missing[] = "/no/such/program", shell[] = "/bin/sh";

    execl(missing, missing, NULL);
    execl(shell, shell, "-c", "exit 3", NULL);
}

static void be_terminated(void)
{
    kill(getpid(), SIGTERM);
}

static void in_child(void (*work)(void))
{
    if (fork() == 0) {
        work();
        _exit(0);
    }
    wait(NULL);
}

NAMED static void on_signal(int number)
{
    (void)number;
}

/* SIGUSR1 is handled, SIGHUP ignored, SIGUSR2 waited for, and SIGTERM kills a child. */
static void take_signals(void)
{
    sigset_t awaited;

    signal(SIGUSR1, on_signal);
    signal(SIGHUP, SIG_IGN);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR2);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGHUP);
    kill(getpid(), SIGUSR2);
    sigwaitinfo(&awaited, NULL);
    in_child(be_terminated);
    printf("handler=%lu\n", (unsigned long)on_signal);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "crowds") == 0) {
        for (unsigned long i = parse_count(argv[2], synopsis); i > 0; i--)
            in_child(be_crowd);
    } else if (argc == 2 && strcmp(argv[1], "story") == 0) {
        in_child(try_execs);
        take_signals();
    } else {
        usage(synopsis);
    }
    return 0;
}
