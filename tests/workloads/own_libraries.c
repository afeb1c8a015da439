/* Opens pipes, and counts the libraries whose names, as the dynamic linker lists them, lead to one.
 */
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

enum { PIPES = 20 };

static int count_if_pipe(struct dl_phdr_info *library, size_t size, void *count)
{
    struct stat status;
    (void)size;
    *(int *)count += stat(library->dlpi_name, &status) == 0 && S_ISFIFO(status.st_mode);
    return 0;
}

int main(void)
{
    int count = 0;
    for (int i = 0; i < PIPES; i++)
        if (pipe((int[2]){0}) != 0)
            return 1;
    dl_iterate_phdr(count_if_pipe, &count);
    printf("pipes=%d\n", count);
    return 0;
}
