/* Functions that are entered and left in every way. `calls CASE COUNT` runs one case. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum { THREADS = 3 };

static const char synopsis[] = "calls CASE COUNT";
static volatile long sink;

NAMED long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return a + b + c + d + e + f + g + h + i + j;
}

NAMED long leaf(long n)
{
    __asm__ volatile(""); /* or clang makes one call of two */
    return n + 1;
}
long leaf_alias(long n) __attribute__((alias("leaf")));

NAMED long branch(long n)
{
    sink = leaf(n);
    sink = leaf(n);
    return n;
}

NAMED long descend(long depth)
{
    if (depth)
        sink = descend(depth - 1);
    return depth;
}

NAMED __attribute__((cold)) void complain(void)
{
    sink++;
}

/* GCC moves the first return into rarely.cold. */
NAMED long rarely(long n)
{
    if (n % 4 == 0) {
        complain();
        sink += n;
        complain();
        return -1;
    }
    sink = leaf(n);
    return n;
}

NAMED long choose(long n)
{
    switch (n % 8) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 5;
    case 2:
        return leaf(n);
    case 3:
        return sink ^ 9;
    case 4:
        return sink - n;
    case 5:
        return sink << 2;
    default:
        return 0;
    }
}

NAMED long through(long (*function)(long), long n)
{
    return function(n);
}

long (*hook)(long) = leaf;

NAMED long through_memory(long n)
{
    return hook(n);
}

static jmp_buf way_out;

NAMED void escape(long n)
{
    if (n % 2)
        longjmp(way_out, 1);
}

NAMED void catcher(long n)
{
    if (!setjmp(way_out))
        escape(n);
    sink++;
}

static long pick_one(long n)
{
    return n + 1;
}

static long pick_other(long n)
{
    return n + 2;
}

NAMED static long (*resolve_picked(void))(long)
{
    return sink ? pick_one : pick_other;
}
long picked(long n) __attribute__((ifunc("resolve_picked")));

/* What compilers emit only when they choose to. The first three leave for leaf() if n is small. */
long if_below_3(long n), if_zero(long n), if_even(long n), count_down(long n);
void nothing(void), refused(void), atomic(long *word);

#define FUNCTION(name, body)                                                        \
    __asm__(".text; .globl " #name "; .type " #name ", %function; " #name ": " body \
            "; .size " #name ", . - " #name)
#ifdef __x86_64__
FUNCTION(if_below_3, "cmp $3, %rdi; jl leaf; mov $100, %eax; ret");
FUNCTION(if_zero, "test %rdi, %rdi; jz leaf; mov $100, %eax; ret");
FUNCTION(if_even, "bt $0, %rdi; jnc leaf; mov $100, %eax; ret");
FUNCTION(count_down, "1: dec %rdi; jg 1b; ret");
FUNCTION(atomic, "nop; lock incq (%rdi); nop; ret");
FUNCTION(refused, "nop; ret; mov %eax, %ss; ret");
#else
FUNCTION(if_below_3, "cmp x0, 3; b.lt leaf; mov x0, 100; ret");
FUNCTION(if_zero, "cbz x0, leaf; mov x0, 100; ret");
FUNCTION(if_even, "tbz x0, 0, leaf; mov x0, 100; ret");
FUNCTION(count_down, "1: subs x0, x0, 1; b.gt 1b; ret");
FUNCTION(atomic, "nop; 1: ldxr x1, [x0]; add x1, x1, 1; stxr w2, x1, [x0]; cbnz w2, 1b; ret");
FUNCTION(refused, "nop; ret; yield; ret");
#endif
FUNCTION(nothing, "ret");

static void run_each_function(long count)
{
    long word = 0;
    const char *volatile text = "text";
    for (long n = 0; n < count; n++) {
        sink = ten(1, 2, 3, 4, 5, 6, 7, 8, 9, -10) + branch(n) + rarely(n) + choose(n);
        sink = through(leaf, n) + through_memory(n) + picked(n) + (long)strlen(text);
        sink = if_below_3(n) + if_zero(n) + if_even(n) + count_down(5);
        catcher(n);
        nothing();
        refused();
        atomic(&word);
    }
    printf("word=%ld\n", word);
}

static void *call_leaf(void *count)
{
    for (long n = 0; n < *(long *)count; n++)
        sink = leaf(n);
    return NULL;
}

static void wait_for_input(void)
{
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0)
        exit(1);
}

static void announce_and_wait(void)
{
    puts("ready");
    fflush(stdout);
    wait_for_input();
}

static pthread_barrier_t all_ready;

struct job {
    void *(*work)(void *count);
    long count;
};

static void *work_when_ready(void *job)
{
    pthread_barrier_wait(&all_ready);
    return ((struct job *)job)->work(&((struct job *)job)->count);
}

/* The main thread, threads from before the input came, and as many from after it. */
static void run_in_threads(struct job job)
{
    pthread_t threads[2 * THREADS];
    pthread_barrier_init(&all_ready, NULL, 2 * THREADS + 1);
    for (int i = 0; i < 2 * THREADS; i++) {
        if (i == THREADS)
            announce_and_wait();
        pthread_create(&threads[i], NULL, work_when_ready, &job);
    }
    work_when_ready(&job);
    for (int i = 0; i < 2 * THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *await_more_input(void *unused)
{
    wait_for_input();
    return unused;
}

static void outlive_first_thread(void)
{
    pthread_t thread;
    announce_and_wait();
    pthread_create(&thread, NULL, await_more_input, NULL);
    pthread_exit(NULL);
}

static void run_in_child_too(long count)
{
    int status = 1;
    pid_t child = fork();
    call_leaf(&count);
    if (child == 0)
        _exit(0);
    waitpid(child, &status, 0);
    printf("child=%d\n", status);
}

/* Sleeps, and moves to another CPU if there is one. */
static void wander(long turn)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(turn % 2, &one);
    sched_setaffinity(0, sizeof one, &one);
    nanosleep(&(struct timespec){0, 5000000}, NULL);
}

NAMED void touch_and_wander(volatile char *memory, long pages, long page_size)
{
    for (long page = 0; page < pages; page++) {
        memory[page * page_size] = 1;
        if (page % 500 == 499)
            wander(page / 500);
    }
}

/* A first round, of which no test takes notice, brings in the code and the stack. */
static void *touch_twice(void *count)
{
    long page_size = sysconf(_SC_PAGESIZE);
    for (long pages = 500; pages; pages = pages == *(long *)count ? 0 : *(long *)count) {
        char *memory = mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(memory, pages * page_size, MADV_NOHUGEPAGE);
        touch_and_wander(memory, pages, page_size);
    }
    return NULL;
}

/* Two instructions a turn. The nop keeps the loop away from the entry. */
NAMED void spin(long turns)
{
#ifdef __x86_64__
    __asm__ volatile("nop; 1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("nop; 1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

static void *call_spin(void *count)
{
    spin(*(long *)count);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage(synopsis);
    long count = (long)parse_count(argv[2], synopsis);
    if (strcmp(argv[1], "each") == 0)
        run_each_function(count);
    else if (strcmp(argv[1], "deep") == 0)
        printf("depth=%ld\n", descend(count));
    else if (strcmp(argv[1], "fork") == 0)
        run_in_child_too(count);
    else if (strcmp(argv[1], "orphan") == 0)
        outlive_first_thread();
    else if (strcmp(argv[1], "threads") == 0)
        run_in_threads((struct job){call_leaf, count});
    else if (strcmp(argv[1], "touch") == 0)
        run_in_threads((struct job){touch_twice, count});
    else if (strcmp(argv[1], "spin") == 0)
        run_in_threads((struct job){call_spin, count});
    else
        usage(synopsis);
    return 0;
}
