/* Preloaded, it holds up whoever lists /proc, as a busy machine would. */
#include <dirent.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

DIR *opendir(const char *name)
{
    if (strcmp(name, "/proc") == 0)
        usleep(500000);
    return ((__typeof__(opendir) *)dlsym(RTLD_NEXT, "opendir"))(name);
}
