/* Requests to cpctrace, from one process at a time. */
#include <errno.h>
#include <linux/futex.h>
#include <time.h>

#include "agent/agent.h"

enum { PATIENCE_NS = 100000000, LOCK_WAIT_NS = 200000 };

static bool is_gone(int pid)
{
    return SYSTEM(kill, pid, 0) == -ESRCH;
}

static bool is_served(void)
{
    return !agent.shared->is_closed && !is_gone(agent.shared->server);
}

bool mailbox_take(struct agent_mailbox *mailbox)
{
    int pid = SYSTEM(getpid, 0);
    while (is_served()) {
        int owner = __atomic_load_n(&mailbox->owner, __ATOMIC_RELAXED);
        if ((!owner || (is_gone(owner) && !mailbox->request)) &&
            __atomic_compare_exchange_n(&mailbox->owner, &owner, pid, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
        SYSTEM(nanosleep, (long)&(struct timespec){0, LOCK_WAIT_NS});
    }
    return false;
}

bool mailbox_ask(struct agent_mailbox *mailbox, enum agent_request request)
{
    __atomic_store_n(&mailbox->request, request, __ATOMIC_RELEASE);
    SYSTEM(futex, (long)&mailbox->request, FUTEX_WAKE, 1);
    while (__atomic_load_n(&mailbox->request, __ATOMIC_ACQUIRE) == request) {
        if (!is_served())
            return false;
        SYSTEM(futex, (long)&mailbox->request, FUTEX_WAIT, request,
               (long)&(struct timespec){0, PATIENCE_NS});
    }
    return true;
}

void mailbox_give_back(struct agent_mailbox *mailbox)
{
    __atomic_store_n(&mailbox->owner, 0, __ATOMIC_RELEASE);
}
