/* Known answers for collect and report. Tests find lines by the comments at their ends. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static const char synopsis[] =
    "profiled {faults|family|variable|loops|reads|spin|deep|flood|generated} NUMBER";

enum { PAGE = 4096, TABLE_PAGES = 500 };

static volatile char table[TABLE_PAGES * PAGE] __attribute__((aligned(PAGE)));

static volatile char *fresh_pages(size_t count)
{
    char *memory =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * PAGE, MADV_NOHUGEPAGE);
    return memory;
}

static inline __attribute__((always_inline)) void poke(volatile char *byte)
{
    *byte = 3; /* inlined */
}

NAMED static void scan(volatile char *memory, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memory[i * PAGE] = 1; /* once */
    for (size_t i = count; i < 3 * count; i++)
        memory[i * PAGE] = 2; /* twice */
    for (size_t i = 3 * count; i < 3 * count + 100; i++)
        poke(&memory[i * PAGE]); /* call */
}

NAMED static void *faults(void *count)
{
    (void)*(const volatile char *)scan;
    scan(fresh_pages(3 * (size_t)count + 100), (size_t)count);
    __asm__ volatile(""); /* no tail call */
    return NULL;
}

/* In a thread, and in a grandchild whose parent has gone. */
static void family(size_t count)
{
    pthread_t thread;
    int done[2];
    if (pipe(done) != 0)
        exit(1);
    if (fork() == 0) {
        pid_t parent = getpid();
        if (fork() == 0) {
            while (getppid() == parent)
                usleep(1000);
            faults((void *)count);
        }
        _exit(0);
    }
    close(done[1]);
    pthread_create(&thread, NULL, faults, (void *)count);
    pthread_join(thread, NULL);
    if (read(done[0], done, 1) != 0)
        exit(1);
}

#if defined(__x86_64__)
#define LOOP(turns) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc")
static const unsigned char generated_loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
#define LOOP(turns) __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc")
static const unsigned generated_loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

NAMED static void short_loop(unsigned long turns)
{
    LOOP(turns);
}

NAMED static void long_loop(unsigned long turns)
{
    LOOP(turns);
}

NAMED static void spin(void (*loop)(unsigned long), unsigned long milliseconds)
{
    while (clock() < (clock_t)milliseconds * (CLOCKS_PER_SEC / 1000))
        loop(1000000);
}

NAMED static void reads(unsigned long count)
{
    static char buffer[65536];
    int fd = open("/dev/zero", O_RDONLY);
    while (count-- && read(fd, buffer, sizeof buffer) > 0)
        continue;
}

NAMED static void deep(unsigned long levels, size_t count)
{
    if (levels)
        deep(levels - 1, count);
    else
        faults((void *)count);
    __asm__ volatile("");
}

/* Its name would do harm in a page, a terminal or a spreadsheet. */
static void generated(unsigned long milliseconds)
{
    char path[64], *code = (char *)fresh_pages(1);
    memcpy(code, generated_loop, sizeof generated_loop);
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + PAGE);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx =jit;\033[2J</script><img src=x onerror=alert(1)>\n", (unsigned long)code,
            sizeof generated_loop);
    fclose(map);
    printf("pid=%d\n", getpid());
    spin((void (*)(unsigned long))code, milliseconds);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage(synopsis);
    unsigned long number = parse_count(argv[2], synopsis);
    if (strcmp(argv[1], "faults") == 0) {
        faults((void *)number);
    } else if (strcmp(argv[1], "family") == 0) {
        family(number);
    } else if (strcmp(argv[1], "variable") == 0) {
        madvise((void *)table, sizeof table, MADV_NOHUGEPAGE);
        for (size_t i = 0; i < number && i < TABLE_PAGES; i++)
            table[i * PAGE] = 1;
    } else if (strcmp(argv[1], "loops") == 0) { /* NUMBER and three times NUMBER instructions */
        short_loop(number / 2);
        long_loop(3 * number / 2);
    } else if (strcmp(argv[1], "reads") == 0) {
        reads(number);
    } else if (strcmp(argv[1], "spin") == 0) {
        spin(long_loop, number);
    } else if (strcmp(argv[1], "deep") == 0) {
        deep(number, 10);
    } else if (strcmp(argv[1], "flood") == 0) { /* large samples, while the collector is stopped */
        kill(getppid(), SIGSTOP);
        deep(500, number);
        kill(getppid(), SIGCONT);
    } else if (strcmp(argv[1], "generated") == 0) {
        generated(number);
    } else {
        usage(synopsis);
    }
    return 0;
}
