#include "symbols/worker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool worker_start(struct worker *worker, GThreadFunc run, void *data, GError **error)
{
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wake_fd < 0)
        return fail_errno(error, errno, "cannot start a thread");
    int cause = thread_start(&worker->thread, run, data);
    if (cause) {
        close(worker->wake_fd);
        return fail_errno(error, cause, "cannot start a thread");
    }
    worker->is_started = true;
    return true;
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
    if (!worker->is_started)
        return;
    g_atomic_int_set(&worker->is_stopping, true);
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
    worker->is_started = false;
    close(worker->wake_fd);
}
