#include "symbols/worker.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool worker_start(struct worker *worker, GThreadFunc run, void *data, GError **error)
{
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wake_fd < 0)
        return fail_errno(error, errno, "cannot start a thread");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* Unnamed, so that its execname in a script is still cpctrace. */
    worker->thread = g_thread_try_new(NULL, run, data, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!worker->thread)
        close(worker->wake_fd);
    return worker->thread;
}

void worker_wake(struct worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
}

bool worker_continues(struct worker *worker)
{
    eventfd_t count;
    eventfd_read(worker->wake_fd, &count);
    return !g_atomic_int_get(&worker->is_stopping);
}

void worker_stop(struct worker *worker)
{
    if (!worker->thread)
        return;
    g_atomic_int_set(&worker->is_stopping, true);
    worker_wake(worker);
    g_thread_join(g_steal_pointer(&worker->thread));
    close(worker->wake_fd);
}
