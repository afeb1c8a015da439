/*
 * Takes the agent along into the program that a process executes, if cpctrace says so. This may be
 * the child of a vfork, so nothing is written but the stack and the shared memory.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"

#define PRELOAD_VARIABLE "LD_PRELOAD="

/* The copy of the environment is on the stack, of which posix_spawn's child has only 32 KiB. */
enum { MOST_VARIABLES = 1500, LONGEST_ENTRY = 2048, ROOM_FOR_OURS = 64, LONGEST_PID = 10 };

/* An argument of the hooked function, where agent_entry has saved it. */
static long argument(uintptr_t key, int index)
{
#ifdef __x86_64__
    return ((const long *)key)[-5 - index];
#else
    return ((const long *)key)[-20 + index];
#endif
}

static char *put_text(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

static char *put_number(char *to, int number)
{
    if (number >= 10)
        to = put_number(to, number / 10);
    return put_text(to, (char[]){(char)('0' + number % 10), 0});
}

/* A debugger that starts the program opens its libraries, and "self" would be the debugger. */
static char *put_own_number(char *to)
{
    long length = SYSTEM(readlinkat, AT_FDCWD, (long)"/proc/self", (long)to, LONGEST_PID);
    return length > 0 ? to + length : put_text(to, "self");
}

/* Under another /proc, or as another user, that name leads elsewhere or nowhere. */
static int open_servers_file(const struct agent_file *file, int flags)
{
    char path[ROOM_FOR_OURS];
    put_number(put_text(put_number(put_text(path, "/proc/"), agent.shared->server), "/fd/"),
               file->fd);
    struct stat status = {0};
    if (SYSTEM(newfstatat, AT_FDCWD, (long)path, (long)&status) != 0 ||
        status.st_dev != file->device || status.st_ino != file->inode)
        return -1;
    return (int)SYSTEM(openat, AT_FDCWD, (long)path, flags);
}

/* Returns only if it fails. The two last entries are as launch.c makes them. */
static void exec_with_agent(uintptr_t key, size_t count, const char *preloaded, const int fds[2])
{
    char preload[LONGEST_ENTRY + ROOM_FOR_OURS], descriptors[ROOM_FOR_OURS];
    char *end = put_text(put_text(put_text(preload, PRELOAD_VARIABLE), preloaded), ":/proc/");
    put_number(put_text(put_own_number(end), AGENT_PATH_MIDDLE), fds[0]);
    put_number(put_text(put_number(put_text(descriptors, AGENT_VARIABLE), fds[0]), ","), fds[1]);
    char *extended[count + 3];
    for (size_t i = 0; i < count; i++)
        extended[i] = ((char *const *)argument(key, 2))[i];
    extended[count] = preload;
    extended[count + 1] = descriptors;
    extended[count + 2] = NULL;
    SYSTEM(execve, argument(key, 0), argument(key, 1), (long)extended);
}

/* False if there is no room for a copy. */
static bool survey(char *const *environment, size_t *count, const char **preloaded)
{
    for (; environment && environment[*count]; ++*count) {
        const char *value = after_prefix(environment[*count], PRELOAD_VARIABLE);
        *preloaded = value ? value : *preloaded;
    }
    for (size_t i = 0; (*preloaded)[i]; i++)
        if (i == LONGEST_ENTRY)
            return false;
    return *count <= MOST_VARIABLES;
}

static bool may_follow(int program_fd, bool can_follow)
{
    struct agent_mailbox *mailbox = &agent.shared->mailbox;
    uint64_t mask = system_block_signals(UINT64_MAX);
    bool follows = false;
    if (mailbox_take(mailbox)) {
        mailbox->program_fd = program_fd;
        mailbox->follows = can_follow;
        follows = mailbox_ask(mailbox, REQUEST_EXEC) && mailbox->follows;
        mailbox_give_back(mailbox);
    } else {
        agent.shared->any_has_execed = true;
    }
    system_block_signals(mask);
    return follows;
}

void exec_follow(uintptr_t key)
{
    /* A search of PATH tries many names that the kernel will refuse. */
    if (SYSTEM(faccessat, AT_FDCWD, argument(key, 0), X_OK) != 0)
        return;
    int fds[] = {open_servers_file(&agent.shared->library, O_RDONLY),
                 open_servers_file(&agent.shared->memory, O_RDWR),
                 (int)SYSTEM(openat, AT_FDCWD, argument(key, 0), O_PATH | O_CLOEXEC)};
    size_t count = 0;
    const char *preloaded = "";
    bool can_follow =
        fds[0] >= 0 && fds[1] >= 0 && survey((char **)argument(key, 2), &count, &preloaded);
    if (may_follow(fds[2], can_follow) && can_follow)
        exec_with_agent(key, count, preloaded, fds);
    for (int i = 0; i < 3; i++)
        if (fds[i] >= 0)
            SYSTEM(close, fds[i]);
}
