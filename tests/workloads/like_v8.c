/* Has V8's names, and like V8 runs a copy of a builtin. */
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

enum { LONGEST_BUILTIN = 64 };

int isolate_new(void) __asm__("_ZN2v87Isolate3NewERKNS0_12CreateParamsE");
int builtin_double(int number) __asm__("Builtins_Double");

NAMED int builtin_double(int number)
{
    return 2 * number;
}

NAMED int isolate_new(void)
{
    char *copy = mmap(NULL, LONGEST_BUILTIN, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        exit(1);
    memcpy(copy, builtin_double, LONGEST_BUILTIN);
    __builtin___clear_cache(copy, copy + LONGEST_BUILTIN);
    return ((int (*)(int))copy)(21);
}

int main(void)
{
    printf("answer=%d\n", isolate_new());
    return 0;
}
