/* What a tool that swaps return addresses must survive. Each case prints what it computed. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

enum { PAGE = 4096, STACK = 1 << 16, THREADS = 4 };

typedef double pair __attribute__((vector_size(16)));

static volatile long sink, handled;
static jmp_buf landing;
static sigjmp_buf signal_landing;
static ucontext_t scheduler, coroutine;

NAMED static long leaf(long value)
{
    return sink += value;
}

__attribute__((always_inline)) static inline void touch_here(long pages)
{
    volatile char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * PAGE] = 1;
}

NAMED static void touch(long pages)
{
    touch_here(pages);
}

NAMED static long descend(long depth, long pages)
{
    if (depth)
        descend(depth - 1, pages);
    else if (pages)
        touch(pages);
    return sink++;
}

static void case_deep(void)
{
    printf("%ld\n", descend(20000, 0));
}

static void case_recursion(void)
{
    descend(5, 100);
    touch(50);
}

NAMED static void leap(int depth)
{
    if (depth == 0)
        longjmp(landing, 1);
    if (depth > 0)
        leap(depth - 1);
    sink++;
}

static void case_longjmp(void)
{
    for (volatile int i = 0; i < 100; i++)
        if (!setjmp(landing))
            leap(4);
    touch_here(100);
    printf("%ld\n", leaf(1));
}

static long is_odd(long number);

NAMED static long is_even(long number)
{
    sink++;
    return number ? is_odd(number - 1) : 1;
}

NAMED static long is_odd(long number)
{
    sink++;
    return number ? is_even(number - 1) : 0;
}

static void case_tail(void)
{
    printf("%ld\n", is_even(20000));
}

NAMED static double weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                          long j, pair x, float y, long double z)
{
    return (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j) +
           x[0] * x[1] + y + (double)z;
}

NAMED static long double halve(long double value)
{
    return value / 2;
}

/* The compiler sees which registers this leaves alone, and its caller keeps values in them. */
__attribute__((noinline)) static long modest(long value)
{
    return value * 3 + sink;
}

static void case_arguments(void)
{
    long a = leaf(1), b = leaf(2), c = leaf(3), d = leaf(4), e = leaf(5), f = leaf(6), g = leaf(7);
    for (int i = 0; i < 10; i++)
        a += b ^ modest(c), b += c ^ d, c += d ^ e, d += e ^ f, e += f ^ g, f += g ^ a, g += i;
    printf("%f\n", weigh(a, b, c, d, e, f, g, 8, 9, 10, (pair){1.5, 2.5}, 0.25F, halve(7)));
}

NAMED static void on_signal(int number)
{
    leaf(number);
    handled++;
}

NAMED static void escape_signal(int number)
{
    handled++;
    siglongjmp(signal_landing, number);
}

NAMED static void provoke(void)
{
    raise(SIGUSR1);
    sink++;
}

static void case_signal_stack(void)
{
    char stack[STACK];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 10; i++)
        provoke();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    printf("%ld\n", handled);
}

/* Most of these signals arrive in the midst of an entry or return. */
static void case_storm(void)
{
    long calls = 0;
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 97}, {0, 97}}, NULL);
    for (; handled < 100; calls++)
        leaf(1);
    signal(SIGALRM, SIG_IGN);
    fprintf(stderr, "handled=%ld leaf=%ld\n", handled, calls + handled);
}

static void case_escape(void)
{
    signal(SIGALRM, escape_signal);
    sigsetjmp(signal_landing, 1);
    if (handled < 100) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20 + handled}}, NULL);
        for (;;)
            descend(3, 0);
    }
    touch(10);
    sink = 0;
    printf("%ld\n", handled);
}

NAMED static void yield(void)
{
    swapcontext(&coroutine, &scheduler);
    sink++;
}

NAMED static void produce(void)
{
    for (int i = 0; i < 10; i++)
        yield();
}

NAMED static void resume(void)
{
    swapcontext(&scheduler, &coroutine);
    sink++;
}

static void run_coroutine(char *stack)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, produce, 0);
    for (int i = 0; i <= 10; i++)
        resume();
    printf("%ld\n", sink);
}

static void case_coroutine(void)
{
    static char stack[STACK];
    run_coroutine(stack);
}

static void case_coroutine_in_frame(void)
{
    char stack[STACK];
    run_coroutine(stack);
}

NAMED static void quit(void *value)
{
    pthread_exit(value);
}

NAMED static void *work(void *pages)
{
    touch((long)pages);
    quit(pages);
    return NULL;
}

static void case_threads(void)
{
    for (int round = 0; round < 2; round++) {
        pthread_t threads[THREADS];
        for (long i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, work, (void *)(10 * (i + 1)));
        for (int i = 0; i < THREADS; i++) {
            void *result;
            pthread_join(threads[i], &result);
            printf("%ld\n", (long)result);
        }
    }
}

NAMED static int split(void)
{
    touch(1); /* binds the functions that it calls */
    int child = fork();
    touch(child ? 10 : 200);
    return child + (int)sink;
}

static void case_fork(void)
{
    int status;
    if (!split()) {
        execl("/bin/sh", "sh", "-c", "echo child; exit 3", NULL);
        _exit(1);
    }
    wait(&status);
    if (!vfork())            // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        _exit((int)leaf(4)); // NOLINT(clang-analyzer-unix.Vfork)
    printf("%d\n", WEXITSTATUS(status));
    wait(&status);
    exit(WEXITSTATUS(status));
}

static void print_place(void *address)
{
    Dl_info info;
    if (dladdr(address, &info))
        printf("%s+%tx\n", info.dli_fname, (char *)address - (char *)info.dli_fbase);
}

NAMED static void who_called(void)
{
    print_place(__builtin_return_address(0));
    sink++;
}

NAMED static void trace_back(int depth)
{
    void *frames[16];
    if (depth)
        trace_back(depth - 1);
    for (int i = 0, count = depth ? 0 : backtrace(frames, 16); i < count; i++)
        print_place(frames[i]);
    sink++;
}

static void case_backtrace(void)
{
    trace_back(3);
    who_called();
    print_place(dlsym(RTLD_NEXT, "puts"));
}

static void case_surroundings(void)
{
    char **entry = environ;
    while (*entry)
        puts(*entry++);
    const unsigned long *vector = (const unsigned long *)(entry + 1);
    while (*vector && *vector != AT_PAGESZ)
        vector += 2;
    printf("%lu\n", vector[1]);
    for (int i = 0; i < 8; i++)
        printf("%d\n", open("/dev/null", O_RDONLY));
    closefrom(3);
    leaf(1);
    touch(100);
}

NAMED static void die(void)
{
    touch(100);
    kill(getpid(), SIGKILL);
}

#define CASE(name)         \
    {                      \
#name, case_##name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(deep),      CASE(recursion),          CASE(longjmp), CASE(tail),
                 CASE(arguments), CASE(signal_stack),       CASE(storm),   CASE(escape),
                 CASE(coroutine), CASE(coroutine_in_frame), CASE(threads), CASE(fork),
                 CASE(backtrace), CASE(surroundings),       {"kill", die}};
    for (int next = 1; next < argc; next++) {
        size_t i = 0;
        while (strcmp(argv[next], cases[i].name) != 0)
            if (++i == sizeof cases / sizeof *cases)
                usage("contortions CASE...");
        cases[i].run();
    }
    return 0;
}
