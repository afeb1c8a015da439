/* Takes exactly PAGES user-mode page faults in touch_pages(). */
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static const char synopsis[] = "touch_pages PAGES";

NAMED static void touch_pages(volatile char *memory, size_t size, size_t page_size)
{
    for (size_t offset = 0; offset < size; offset += page_size)
        memory[offset] = 1;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage(synopsis);
    size_t page_size = sysconf(_SC_PAGESIZE);
    size_t size = parse_count(argv[1], synopsis) * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("touch_pages: mmap");
        return 1;
    }
    /* This fails only where there are no huge pages to avoid. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    /* The function's own code must not be what faults. */
    (void)*(const volatile char *)touch_pages;
    touch_pages(memory, size, page_size);
    return 0;
}
