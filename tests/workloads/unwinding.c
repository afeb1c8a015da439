/* Calls leaf() by a route that is hard to unwind. It is meant to be built without frame pointers.
 */
#include <alloca.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define SYNOPSIS "unwinding ROUTE CALLS"

/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static unsigned long calls;

NAMED static void leaf(void)
{
    for (; calls; calls--)
        getppid();
}

NAMED static int compare(const void *a, const void *b)
{
    leaf();
    return *(const int *)a - *(const int *)b;
}

NAMED static void by_qsort(void)
{
    int numbers[] = {3, 1, 4, 2};
    qsort(numbers, 4, sizeof *numbers, compare);
    STAY();
}

NAMED static void handler(int number)
{
    (void)number;
    leaf();
    STAY();
}

NAMED static void by_signal(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    STAY();
}

NAMED static void *thread_main(void *unused)
{
    leaf();
    STAY();
    return unused;
}

NAMED static void by_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

NAMED static void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    __asm__ volatile("" : : "r"(aligned), "r"(alloca(size)) : "memory");
    leaf();
    STAY();
}

NAMED static void by_odd_frames(void)
{
    char large[20000];
    __asm__ volatile("" : : "r"(large) : "memory");
    realigned(100);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

NAMED static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf();
    STAY();
}

NAMED static void by_recursion(void)
{
    descend(150);
    STAY();
}

/* Each calls its argument: the first with a frame pointer, the second with rubbish in its place. */
#ifdef __aarch64__
static const unsigned framed[] = {0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
static const unsigned frameless[] = {0xa9be7bfd, 0xd280001d, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
#else
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const unsigned char frameless[] = {0x55, 0x48, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3};
#endif

NAMED static void run_generated(const void *code, size_t size)
{
    char *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, size);
    __builtin___clear_cache(page, page + size);
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    ((void (*)(void (*)(void)))page)(leaf);
    STAY();
}

NAMED static void by_jit(void)
{
    run_generated(framed, sizeof framed);
    STAY();
}

/* As a JIT compiler does that never has memory both writable and executable. */
NAMED static void by_jit_files(void)
{
    for (unsigned long files = calls; files--; usleep(100)) {
        calls = 1;
        int fd = (int)syscall(SYS_memfd_create, "code", 0);
        if (write(fd, framed, sizeof framed) < 0)
            exit(1);
        void *page = mmap(NULL, sizeof framed, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
        __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
        ((void (*)(void (*)(void)))page)(leaf);
        close(fd);
    }
}

NAMED static void by_frameless_jit(void)
{
    run_generated(frameless, sizeof frameless);
    STAY();
}

static unsigned long file_offset(unsigned long address)
{
    const Elf64_Phdr *segment = (const Elf64_Phdr *)getauxval(AT_PHDR);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    return address - segment->p_vaddr + segment->p_offset;
}

/* Has the kernel replace the function's return address whenever this thread calls it. */
static void probe_return(void (*function)(void))
{
    extern const char __executable_start[];
    char type[16] = "";
    if (read(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY), type, sizeof type - 1) <
        0)
        exit(1);
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = strtoul(type, NULL, 10),
        .config = 1,
        .uprobe_path = (unsigned long)"/proc/self/exe",
        .probe_offset = file_offset((const char *)function - __executable_start),
    };
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
        exit(1);
}

NAMED static void by_return_probes(void)
{
    probe_return(leaf);
    probe_return(by_qsort);
    by_qsort();
    STAY();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } routes[] = {
        {"qsort", by_qsort},
        {"signal", by_signal},
        {"thread", by_thread},
        {"odd_frames", by_odd_frames},
        {"recursion", by_recursion},
        {"jit", by_jit},
        {"jit_files", by_jit_files},
        {"return_probes", by_return_probes},
        {"frameless_jit", by_frameless_jit},
    };
    for (size_t i = 0; argc == 3 && i < sizeof routes / sizeof *routes; i++) {
        if (strcmp(argv[1], routes[i].name) == 0) {
            calls = parse_count(argv[2], SYNOPSIS);
            routes[i].run();
            return 0;
        }
    }
    usage(SYNOPSIS);
}
