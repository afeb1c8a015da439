/*
 * Runs a command, and interferes with the Nth of some system calls by any of its threads: fails it
 * with an errno (with ERRNO+, all later ones too), or first runs shell text, which finds the
 * command's process in $VICTIM. Calls by its children, and by its dynamic linker, are left alone.
 *
 * Ends by saying how many such calls there were, and whether a process outlived the command.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char synopsis[] = "saboteur CALL[,CALL]... N {ERRNO | ERRNO+ | TEXT} COMMAND...";

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"perf_event_open", SYS_perf_event_open},
    {"bpf", SYS_bpf},
    {"mmap", SYS_mmap},
    {"write", SYS_write},
    {"openat", SYS_openat},
    {"ioctl", SYS_ioctl},
    {"ptrace", SYS_ptrace},
    {"clone3", SYS_clone3},
};

/* The dynamic linker makes this call once it has mapped the libraries. */
enum { STARTING_CALL = SYS_set_robust_list, PATIENCE_MS = 5000 };

static void check(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(125);
    }
}

static int install_filter(const char *names)
{
    struct sock_filter code[2 * COUNT(calls) + 4] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (size_t i = 0; i <= COUNT(calls); i++) {
        if (i < COUNT(calls) && !strstr(names, calls[i].name))
            continue;
        unsigned number = i < COUNT(calls) ? calls[i].number : STARTING_CALL;
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){length, code});
}

/* The child waits until its parent has taken the listener. */
static pid_t start(const char *names, char **command, int *process, int *listener)
{
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    pid_t pid = fork();
    if (pid == 0) {
        int fd = install_filter(names);
        check(fd >= 0 && send(ends[0], &fd, sizeof fd, 0) > 0 &&
                  recv(ends[0], &fd, sizeof fd, 0) > 0,
              "seccomp");
        execvp(*command, command);
        check(false, *command);
    }
    close(ends[0]);
    int fd = -1;
    *process = (int)syscall(SYS_pidfd_open, pid, 0);
    check(recv(ends[1], &fd, sizeof fd, 0) > 0, "recv");
    *listener = (int)syscall(SYS_pidfd_getfd, *process, fd, 0);
    check(*listener >= 0 && send(ends[1], &fd, sizeof fd, 0) > 0, "pidfd_getfd");
    return pid;
}

struct plot {
    pid_t victim;
    unsigned long nth, seen;
    const char *deed;
    bool has_started;
};

/* Returns the errno for the call, or 0 to let it be. */
static int judge(struct plot *plot, const struct seccomp_notif *call)
{
    if (syscall(SYS_tgkill, plot->victim, call->pid, 0) != 0)
        return 0;
    plot->has_started |= call->data.nr == STARTING_CALL;
    if (!plot->has_started || call->data.nr == STARTING_CALL || ++plot->seen < plot->nth)
        return 0;
    char *rest;
    int cause = (int)strtol(plot->deed, &rest, 10);
    if (!cause && plot->seen == plot->nth)
        check(system(plot->deed) == 0, plot->deed); // NOLINT(cert-env33-c)
    return plot->nth && (plot->seen == plot->nth || *rest == '+') ? cause : 0;
}

static void answer(int listener, struct plot *plot)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    int cause = judge(plot, &call);
    struct seccomp_notif_resp reply = {
        .id = call.id, .error = -cause, .flags = cause ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

/* One that the kernel is killing gets a moment to die. */
static bool has_orphans(void)
{
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        pid_t pid = waitpid(-1, NULL, WNOHANG);
        if (pid < 0)
            return false;
        if (pid == 0)
            usleep(1000);
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        usage(synopsis);
    check(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");
    struct pollfd watched[] = {{.events = POLLIN}, {.events = POLLIN}};
    struct plot plot = {.nth = parse_count(argv[2], synopsis), .deed = argv[3]};
    plot.victim = start(argv[1], argv + 4, &watched[0].fd, &watched[1].fd);
    char number[16];
    snprintf(number, sizeof number, "%d", plot.victim);
    setenv("VICTIM", number, true);
    while (poll(watched, COUNT(watched), -1) < 0 || !watched[0].revents)
        if (watched[1].revents & POLLIN)
            answer(watched[1].fd, &plot);
    int status;
    waitpid(plot.victim, &status, 0);
    fprintf(stderr, "saboteur: calls=%lu orphans=%d\n", plot.seen, has_orphans());
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
