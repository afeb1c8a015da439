/* Each of THREADS threads calls a tiny function CALLS times. Prints the longest CPU time taken. */
#include <pthread.h>

#include "workload.h"

enum { MOST_THREADS = 16 };

static const char synopsis[] = "call_loop THREADS CALLS";
static unsigned long calls;

NAMED static unsigned long tiny(unsigned long value)
{
    return value * 0x12345 + 0x6789a;
}

static void *loop(void *result)
{
    for (unsigned long i = 0, value = 0; i < calls; i++)
        value = tiny(value);
    *(long *)result = (long)clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    long times[MOST_THREADS], longest = 0;
    unsigned long count = argc == 3 ? parse_count(argv[1], synopsis) : 0;
    if (count == 0 || count > MOST_THREADS)
        usage(synopsis);
    calls = parse_count(argv[2], synopsis);
    for (unsigned long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, loop, &times[i]);
    for (unsigned long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        longest = times[i] > longest ? times[i] : longest;
    }
    printf("loop_ns=%ld\n", longest);
    return 0;
}
