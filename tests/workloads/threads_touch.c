/* Starts THREADS threads, of which the Nth takes N * PAGES faults, between two pauses of MS. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static const char synopsis[] = "threads_touch THREADS PAGES MS";
static unsigned long pause_ms;

static void *touch(void *pages)
{
    size_t page_size = sysconf(_SC_PAGESIZE);
    size_t size = *(size_t *)pages * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    usleep(pause_ms * 1000);
    for (size_t offset = 0; memory != MAP_FAILED && offset < size; offset += page_size)
        ((volatile char *)memory)[offset] = 1;
    usleep(pause_ms * 1000);
    return NULL;
}

int main(int argc, char **argv)
{
    enum { MOST_THREADS = 1000 };
    static pthread_t threads[MOST_THREADS];
    static size_t pages[MOST_THREADS];
    if (argc != 4 || parse_count(argv[1], synopsis) > MOST_THREADS)
        usage(synopsis);
    size_t count = parse_count(argv[1], synopsis);
    pause_ms = parse_count(argv[3], synopsis);
    for (size_t i = 0; i < count; i++) {
        pages[i] = (i + 1) * parse_count(argv[2], synopsis);
        if (pthread_create(&threads[i], NULL, touch, &pages[i]))
            return 1;
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
