/*
 * Carries out its arguments in turn. A step that shows an address prints "PID TIME ADDRESS", the
 * pid being the one under /proc.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME alpha
#endif

int NAME(int x);
int NAME(int x)
{
    return x * 3 + 1; /* the line of NAME */
}

static void show(const void *address)
{
    char pid[16] = "";
    struct timespec now;
    if (readlink("/proc/self", pid, sizeof pid - 1) < 0)
        exit(1);
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(STDOUT_FILENO, "%s %lld %p\n", pid, now.tv_sec * 1000000000LL + now.tv_nsec, address);
}

static void *await_input(void *unused)
{
    getchar();
    return unused;
}

int main(int argc, char **argv)
{
    void *library = NULL;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (strcmp(step, "self") == 0) {
            show((const char *)NAME + 1);
        } else if (strcmp(step, "open") == 0) {
            library = dlopen(argv[++i], RTLD_NOW);
        } else if (strcmp(step, "symbol") == 0) {
            show(dlsym(library, argv[++i]));
        } else if (strcmp(step, "close") == 0 && library) {
            dlclose(library);
        } else if (strcmp(step, "fork") == 0) {
            if (fork() > 0)
                return wait(NULL) < 0;
        } else if (strcmp(step, "exec") == 0) {
            return execv(argv[i + 1], argv + i + 1);
        } else if (strcmp(step, "wait") == 0) {
            await_input(NULL);
        } else if (strcmp(step, "leave-a-thread") == 0) {
            pthread_t thread;
            pthread_create(&thread, NULL, await_input, NULL);
            pthread_exit(NULL);
        } else if (strcmp(step, "cover") == 0) {
            void *page = mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
            show(page);
            show(mmap(page, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
        } else if (strcmp(step, "storm") == 0) {
            for (int n = 0; n < 20000; n++)
                munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
        } else if (strcmp(step, "children") == 0) {
            for (int n = 0; n < 2000; n++)
                if (fork() == 0 || wait(NULL) < 0)
                    _exit(0);
        }
    }
    return 0;
}
