#include "trace/target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/os.h"
#include "trace/startup.h"

enum { GRACE_MS = 1000, DYING_MS = 200 };

struct target {
    pid_t pid;
    int fd;
    bool is_child; /* and not yet waited for */
    bool is_held;
    bool is_reaped_early; /* by startup.c, whose error says so */
    int status;           /* from waitpid */
};

/* What the child tells its parent, if it cannot become the command. */
struct mishap {
    bool in_exec;
    int cause;
};

struct target *target_watch(pid_t pid, GError **error)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0) {
        if (errno == ESRCH)
            fail(error, "there is no process %d", pid);
        else if (errno == EINVAL || errno == ENOENT)
            fail(error, "%d is a thread, not a process; give its process's id, and test tid", pid);
        else
            fail_errno(error, errno, "cannot watch process %d", pid);
        return NULL;
    }
    struct target *target = g_new(struct target, 1);
    *target = (struct target){.pid = pid, .fd = fd};
    return target;
}

static _Noreturn void become(char **argv, int report)
{
    struct mishap mishap = {.in_exec = ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0};
    if (mishap.in_exec)
        execvp(argv[0], argv);
    mishap.cause = errno;
    _exit(write(report, &mishap, sizeof mishap) < 0 ? 126 : 127);
}

/* Signals that come before the exec are passed on. */
static bool wait_for_exec(pid_t pid, int report, const char *name, GError **error)
{
    int status = 0;
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        if (WSTOPSIG(status) == SIGTRAP)
            return ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL) == 0 ||
                   fail_errno(error, errno, "cannot hold %s", name);
        ptrace(PTRACE_CONT, pid, NULL, WSTOPSIG(status));
    }
    struct mishap mishap = {true, ESRCH};
    if (read(report, &mishap, sizeof mishap) < 0)
        mishap.cause = errno;
    return fail_errno(error, mishap.cause,
                      mishap.in_exec ? "cannot run %s"
                                     : "cannot hold %s until tracing starts, which needs ptrace",
                      name);
}

static pid_t start_held(char **argv, GError **error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return fail_errno(error, errno, "cannot run %s", argv[0]);
    /* An inherited SIG_IGN would have the kernel reap the command unseen. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0)
        become(argv, report[1]);
    int cause = errno;
    close(report[1]);
    bool is_held = pid > 0 ? wait_for_exec(pid, report[0], argv[0], error)
                           : fail_errno(error, cause, "cannot run %s", argv[0]);
    close(report[0]);
    return is_held ? pid : 0;
}

struct target *target_launch(const char *command, GError **error)
{
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(command, NULL, &argv, error)) {
        g_prefix_error(error, "cannot understand the command '%s': ", command);
        return NULL;
    }
    return target_launch_argv(argv, error);
}

struct target *target_launch_argv(char **argv, GError **error)
{
    pid_t pid = start_held(argv, error);
    struct target *target = pid ? target_watch(pid, error) : NULL;
    if (target) {
        target->is_child = target->is_held = true;
    } else if (pid) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return target;
}

void target_free(struct target *target)
{
    if (target->is_child) {
        if (!target->is_held) {
            kill(target->pid, SIGTERM);
            kill(target->pid, SIGCONT);
            poll(&(struct pollfd){target->fd, POLLIN, 0}, 1, GRACE_MS);
        }
        kill(target->pid, SIGKILL);
        waitpid(target->pid, NULL, 0);
    }
    close(target->fd);
    g_free(target);
}

pid_t target_pid(const struct target *target)
{
    return target->pid;
}

bool target_map_libraries(struct target *target, GError **error)
{
    bool has_ended = false;
    bool has_mapped = startup_map_libraries(target->pid, &has_ended, error);
    target->is_child = target->is_held = !has_ended;
    target->is_reaped_early = has_ended;
    return has_mapped;
}

bool target_release(struct target *target, GError **error)
{
    if (!os_check_trials(error))
        return false;
    if (target->is_held && ptrace(PTRACE_DETACH, target->pid, NULL, NULL) != 0 && errno != ESRCH)
        return fail_errno(error, errno, "cannot let process %d run", target->pid);
    target->is_held = false;
    return true;
}

int target_fd(const struct target *target)
{
    return target->fd;
}

int target_wait(struct target *target)
{
    if (target->is_child)
        waitpid(target->pid, &target->status, 0);
    target->is_child = false;
    return WIFSIGNALED(target->status) ? 128 + WTERMSIG(target->status)
                                       : WEXITSTATUS(target->status);
}

char *target_describe_end(struct target *target, bool *is_signal)
{
    target_wait(target);
    int status = target->status;
    *is_signal = WIFSIGNALED(status);
    if (*is_signal)
        return g_strdup_printf("pid %d was killed by signal %d (%s)", target->pid, WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        return g_strdup_printf("pid %d exited with status %d", target->pid, WEXITSTATUS(status));
    return g_strdup_printf("pid %d has exited", target->pid);
}

void target_blame(struct target *target, GError **error)
{
    /* A process loses its memory a little before it is seen to have ended. */
    bool is_dying = (*error)->code == ESRCH;
    if (target->is_reaped_early ||
        poll(&(struct pollfd){target->fd, POLLIN, 0}, 1, is_dying ? DYING_MS : 0) <= 0)
        return;
    bool is_signal;
    g_autofree char *end = target_describe_end(target, &is_signal);
    g_clear_error(error);
    fail(error, "%s before measuring could begin", end);
}
