/* A library, or a program, whose one function calls getppid(). -DNAME= names it. */
#include <unistd.h>

#include "workload.h"

#ifndef NAME
#define NAME work
#endif

void NAME(unsigned long calls);

NAMED void NAME(unsigned long calls)
{
#pragma GCC unroll 1
    while (calls--)
        getppid(); /* the line of the call */
}

void (*const plugin_entry)(unsigned long calls) = NAME;

/* With an argument it lingers, so that its file can be opened through its own view of the mounts.
 */
int main(int argc, char **argv)
{
    (void)argv;
    NAME(100);
    if (argc > 1)
        usleep(300000);
    return 0;
}
