/* For each line of input, loads the library that it names, and calls plugin_work() ten times. */
#include <dlfcn.h>
#include <string.h>

#include "workload.h"

int main(void)
{
    char path[4096];
    long sum = 0;
    puts("ready");
    fflush(stdout);
    while (fgets(path, sizeof path, stdin)) {
        path[strcspn(path, "\n")] = '\0';
        void *library = dlopen(path, RTLD_NOW);
        if (!library)
            usage(dlerror());
        long (*work)(long) = dlsym(library, "plugin_work");
        for (int n = 0; n < 10; n++)
            sum += work(n);
    }
    printf("sum=%ld\n", sum);
    return 0;
}
