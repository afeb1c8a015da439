/* Runs before every other constructor, the C library's too, and removes the traces of its coming.
 */
#include <elf.h>

#include "agent/agent.h"

#define FAR (UINT64_C(64) << 30)

struct agent agent;

static int take_number(const char **text)
{
    int number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + **text - '0';
    ++*text;
    return number;
}

/*
 * The last two entries are cpctrace's. Some run-times find the auxiliary vector by walking past the
 * environment, so the gap becomes an entry of that.
 */
static void restore_environment(char **end)
{
    for (char **entry = end - 2; entry < end; entry++)
        for (char *next = *entry; *next; next++)
            *next = 0;
    end[-2] = NULL;
    end[-1] = (char *)AT_IGNORE;
}

static uintptr_t find_page_size(const Elf64_auxv_t *entry)
{
    while (entry->a_type != AT_PAGESZ)
        entry++;
    return entry->a_un.a_val;
}

__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    char **end = environment;
    while (*end)
        end++;
    const char *descriptors = end - environment >= 2 ? after_prefix(end[-1], AGENT_VARIABLE) : NULL;
    if (!descriptors)
        return;
    SYSTEM(close, take_number(&descriptors));
    int fd = take_number(&descriptors);
    restore_environment(end);
    modules_rename_agent();
    agent.page_size = find_page_size((const Elf64_auxv_t *)(end + 1));
    agent.far_end = ((uintptr_t)&agent - FAR) & -agent.page_size;
    agent.shared = system_map(far_away(sizeof *agent.shared), sizeof *agent.shared,
                              PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    SYSTEM(close, fd);
    agent.pid = allocate(sizeof *agent.pid);
    if (!agent.shared || !agent.pid)
        return;
    SYSTEM(madvise, (long)agent.shared, sizeof *agent.shared, MADV_DONTDUMP);
    SYSTEM(madvise, (long)agent.pid, sizeof *agent.pid, MADV_WIPEONFORK);
    agent.event_count = agent.shared->event_count;
    agent.reads_twice = agent.shared->has_hardware_events;
    agent.shared->is_started = true;
    if (SYSTEM(getpid, 0) == agent.shared->target) {
        agent.shared->target_has_execed = false;
        agent.shared->first_target_chunk = agent.shared->chunk_count;
    }
    calibrate();
    modules_update();
}
