/* descend() recurses ten deep and touches 100 new pages at each level. Of its three outermost
 * calls, the second is left by longjmp. */
#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum { DEPTH = 10, PAGES = 100, CALLS = 3 };

static jmp_buf escape;
static volatile char *next_page;
static size_t page_size;

NAMED static int descend(int depth, int escapes)
{
    for (int i = 0; i < PAGES; i++, next_page += page_size)
        *next_page = 1;
    if (depth == 1 && escapes)
        longjmp(escape, 1);
    volatile int below = depth > 1 ? descend(depth - 1, escapes) : 0;
    return below + 1;
}

int main(void)
{
    page_size = sysconf(_SC_PAGESIZE);
    size_t size = page_size * DEPTH * PAGES * CALLS;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    madvise(memory, size, MADV_NOHUGEPAGE);
    next_page = memory;
    descend(DEPTH, 0);
    if (setjmp(escape) == 0)
        descend(DEPTH, 1);
    return descend(DEPTH, 0) != DEPTH;
}
