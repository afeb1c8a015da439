/* A library whose constructor calls plugin_work() once. */
#include <sys/sdt.h>

#include "workload.h"

NAMED long plugin_work(long n)
{
    DTRACE_PROBE1(plugin, work, n);
    return n + 1;
}

__attribute__((constructor)) static void start(void)
{
    plugin_work(0);
}
