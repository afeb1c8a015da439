/* Opens, runs and closes each library in turn, and prints how many shared the first one's place. */
#include <dlfcn.h>

#include "workload.h"

int main(int argc, char **argv)
{
    void *first = NULL;
    int same_place = 0;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            usage("swap_plugins LIBRARY...");
        void (**entry)(unsigned long) = dlsym(library, "plugin_entry");
        first = first ? first : (void *)*entry;
        same_place += first == (void *)*entry;
        (*entry)(100 * i);
        dlclose(library);
    }
    printf("same_place=%d\n", same_place);
    return 0;
}
