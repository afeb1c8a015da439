/* A library, or a program, whose one function calls getppid(). -DNAME= names it. */
#include <unistd.h>

#include "workload.h"

#ifndef NAME
#define NAME work
#endif

void NAME(unsigned long calls);

NAMED void NAME(unsigned long calls)
{
    while (calls--)
        getppid(); /* the line of the call */
}

void (*const plugin_entry)(unsigned long calls) = NAME;

int main(void)
{
    NAME(100);
    return 0;
}
