/* outer() runs 2,000 instructions of its own in a loop, and calls inner(), which runs 20,000. */
#include "workload.h"

#ifdef __x86_64__
#define SPIN(turns) \
    __asm__ volatile("mov $" #turns ", %%ecx; 1: dec %%ecx; jnz 1b" : : : "rcx", "cc")
#else
#define SPIN(turns) \
    __asm__ volatile("mov x9, " #turns "; 1: subs x9, x9, 1; b.ne 1b" : : : "x9", "cc")
#endif

NAMED static void inner(void)
{
    SPIN(10000);
}

NAMED static void outer(void)
{
    inner();
    SPIN(1000);
}

int main(int argc, char **argv)
{
    unsigned long calls = parse_count(argc == 2 ? argv[1] : "", "nested_loops CALLS");
    for (unsigned long i = 0; i < calls; i++)
        outer();
    return 0;
}
