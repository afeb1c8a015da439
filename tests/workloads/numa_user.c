/*
 * Puts MIB mebibytes on the node HOME, prints "ready", and then reads them for ever from a thread
 * on each CPU in CPUS, such as 0 or 01. Each thread has its own part, or the first to run after a
 * scan would take all hint faults. They rest for nine tenths of the time, since an emulated CPU is
 * slow.
 *
 * POLICY is `none`, for a first touch there; `bind`, which takes no hint faults; or `watched`,
 * which binds the pages and yet lets the kernel sample them. In the guest, a CPU's number is its
 * node's.
 */
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define SYNOPSIS "numa_user MIB HOME CPUS POLICY [NAME]"

enum { PAGE = 4096, BURST_NS = 5000000, REST_US = 45000 };

static volatile char *memory;
static unsigned long size;
static const char *cpus;

static void move_to(unsigned long cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0)
        usage(SYNOPSIS);
}

static long cpu_time(void)
{
    return (long)clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

NAMED static void read_pages(const volatile char *pages, unsigned long bytes)
{
    for (unsigned long at = 0; at < bytes; at += PAGE / 8)
        (void)pages[at]; /* the access */
}

NAMED static void *scan(void *cpu)
{
    move_to(*(const char *)cpu - '0');
    unsigned long part = size / strlen(cpus);
    for (;;) {
        for (long began = cpu_time(); cpu_time() - began < BURST_NS;)
            read_pages(memory + ((const char *)cpu - cpus) * part, part); /* the call */
        usleep(REST_US);
    }
    return NULL;
}

static void bind_to(unsigned long node, const char *policy)
{
    unsigned long nodes = 1UL << node;
    int mode = MPOL_BIND | (strcmp(policy, "watched") == 0 ? MPOL_F_NUMA_BALANCING : 0);
    if (strcmp(policy, "none") != 0 && syscall(SYS_set_mempolicy, mode, &nodes, 64) != 0)
        usage(SYNOPSIS);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        usage(SYNOPSIS);
    if (argc > 5)
        prctl(PR_SET_NAME, argv[5]);
    size = parse_count(argv[1], SYNOPSIS) << 20;
    cpus = argv[3];
    unsigned long home = parse_count(argv[2], SYNOPSIS), first_cpu = *cpus - '0';
    move_to(strcmp(argv[4], "none") == 0 ? home : first_cpu);
    bind_to(home, argv[4]);
    /* Guard pages keep the area from merging with its neighbours. */
    char *reserved = mmap(NULL, size + 2UL * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory = reserved + PAGE;
    if (mprotect(reserved + PAGE, size, PROT_READ | PROT_WRITE) != 0)
        usage(SYNOPSIS);
    madvise(reserved + PAGE, size, size > 256 << 20 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (unsigned long at = 0; at < size; at += PAGE)
        memory[at] = 1;

    move_to(first_cpu);
    for (char *cpu = argv[3]; *cpu; cpu++) {
        pthread_t thread;
        pthread_create(&thread, NULL, scan, cpu);
    }
    printf("ready area=%lu\n", (unsigned long)memory);
    fflush(stdout);
    pause();
}
