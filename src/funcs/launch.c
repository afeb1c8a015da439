#include "funcs/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "counters/encoding.h"
#include "symbols/procfs.h"

#define AGENT_NAME "cpctrace-agent"

EMBED(agent_library, "libagent.so");

bool launch_is_agent(const char *mapped_path)
{
    return g_str_has_prefix(mapped_path, "/memfd:" AGENT_NAME);
}

static bool make_files(struct launch *launch, const int fds[2], GError **error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *launch->shared)
        return fail(error, "funcstat shares a sparse memory file of %zu MB; raise `ulimit -f`",
                    sizeof *launch->shared >> 20);
    ssize_t size = agent_library_end - agent_library;
    void *shared = MAP_FAILED;
    if (fds[0] >= 0 && fds[1] >= 0 && write(fds[0], agent_library, size) == size &&
        ftruncate(fds[1], sizeof *launch->shared) == 0)
        shared = mmap(NULL, sizeof *launch->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0);
    if (shared == MAP_FAILED)
        return fail_errno(error, errno, "cannot make the memory to share with the command");
    launch->shared = shared;
    return true;
}

static struct agent_file describe_file(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return (struct agent_file){fd, status.st_dev, status.st_ino};
}

static void describe(struct agent_shared *shared, const int fds[2], const struct measures *measures)
{
    shared->library = describe_file(fds[0]);
    shared->memory = describe_file(fds[1]);
    shared->server = getpid();
    shared->event_count = measures->count - 1;
    for (unsigned i = 1; i < measures->count; i++) {
        shared->events[i - 1] = measures->attrs[i];
        shared->has_hardware_events |= event_is_hardware(measures->specs[i].event);
    }
}

/* Two entries are appended, which the agent removes. The dynamic linker takes the last LD_PRELOAD.
 */
static struct target *start_with_agent(char **command, const int fds[2], GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *preloaded = g_getenv("LD_PRELOAD");
    g_autofree char *preload = g_strdup_printf("LD_PRELOAD=%s:/proc/self" AGENT_PATH_MIDDLE "%d",
                                               preloaded ? preloaded : "", fds[0]);
    g_autofree char *descriptors = g_strdup_printf(AGENT_VARIABLE "%d,%d", fds[0], fds[1]);
    g_strv_builder_addv(builder, (const char **)environ);
    g_strv_builder_add_many(builder, preload, descriptors, NULL);
    g_auto(GStrv) extended = g_strv_builder_end(builder);
    char **own = environ;
    environ = extended;
    struct target *target = target_launch_argv(command, error);
    environ = own;
    return target;
}

/* Nothing of the program has run yet. */
static const char *find_obstacle(pid_t pid)
{
    g_autoptr(GArray) mappings = procfs_mappings(pid, NULL);
    bool has_agent = false, has_glibc = false;
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const char *path = g_array_index(mappings, struct code_mapping, i).path;
        if (path && strstr(path, "/" ASAN_LIBRARY))
            return OBSTACLE_ASAN;
        has_agent |= path && launch_is_agent(path);
        has_glibc |= path && strstr(path, GLIBC_LINKER_PREFIX);
    }
    if (!has_glibc)
        return OBSTACLE_NO_GLIBC;
    return has_agent ? NULL : OBSTACLE_NO_PRELOAD;
}

bool launch_command(struct launch *launch, char **command, const struct measures *measures,
                    GError **error)
{
    int *fds = launch->fds;
    fds[0] = memfd_create(AGENT_NAME, 0);
    fds[1] = memfd_create("cpctrace-counts", 0);
    if (!make_files(launch, fds, error)) {
        close(fds[0]);
        close(fds[1]);
        return false;
    }
    describe(launch->shared, fds, measures);
    launch->target = start_with_agent(command, fds, error);
    if (!launch->target || !target_map_libraries(launch->target, error))
        return false;
    launch->shared->target = target_pid(launch->target);
    const char *obstacle = find_obstacle(launch->shared->target);
    if (!obstacle)
        return true;
    /* With no agent to tidy up, the program would see our variables and descriptors. */
    launch_clear(launch);
    *launch = (struct launch){.target = target_launch_argv(command, error), .obstacle = obstacle};
    return launch->target && target_map_libraries(launch->target, error);
}

void launch_clear(struct launch *launch)
{
    g_clear_pointer(&launch->target, target_free);
    if (!launch->shared)
        return;
    munmap(g_steal_pointer(&launch->shared), sizeof *launch->shared);
    close(launch->fds[0]);
    close(launch->fds[1]);
}
