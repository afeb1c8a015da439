/* Makes system calls with known arguments, in a way that no loader or library does. */
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

enum { MOST_THREADS = 64 };

static const char synopsis[] = "system_calls seek COUNT THREADS | system_calls chdir PATH...";

static unsigned long seeks;

/* lseek(-1, N, thread) for N from 0 up; each fails with EBADF. */
static void *seek(void *thread)
{
    for (unsigned long i = 0; i < seeks; i++)
        syscall(SYS_lseek, -1L, i, thread, 4L, 5L, 6L);
    return NULL;
}

static void seek_in_threads(unsigned long count)
{
    pthread_t threads[MOST_THREADS];
    for (unsigned long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, seek, (void *)i);
    for (unsigned long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "seek") == 0) {
        seeks = parse_count(argv[2], synopsis);
        unsigned long threads = parse_count(argv[3], synopsis);
        if (threads > MOST_THREADS)
            usage(synopsis);
        seek_in_threads(threads);
    } else if (argc > 2 && strcmp(argv[1], "chdir") == 0) {
        for (int i = 2; i < argc; i++)
            syscall(SYS_chdir, argv[i]);
    } else {
        usage(synopsis);
    }
    return 0;
}
