#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake_machine.h"

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
    (void)argc, (void)argv;
    /* No input may lead to a server. */
    g_unsetenv("DEBUGINFOD_URLS");
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return 0;
}

bool is_explained(bool succeeded, GError **error)
{
    g_assert_true(succeeded == !*error);
    g_assert_true(succeeded || *(*error)->message);
    g_clear_error(error);
    return succeeded;
}

const char *file_holding(const void *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    g_assert_true(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return path;
}

static void remove_machine(void)
{
    fake_machine_remove(NULL);
}

void use_machine(const char *name)
{
    static const char *current;
    if (!current)
        atexit(remove_machine);
    if (g_strcmp0(name, current) != 0)
        fake_machine_use(name);
    current = name;
}
