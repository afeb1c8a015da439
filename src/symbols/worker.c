#include "symbols/worker.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

bool worker_start(struct worker *worker, GThreadFunc run, void *data, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return fail_errno(error, errno, "cannot start a thread");
    worker->wake_fd = ends[0];
    worker->waker_fd = ends[1];
    int cause = thread_start(&worker->thread, run, data);
    if (cause) {
        close(ends[0]);
        close(ends[1]);
        return fail_errno(error, cause, "cannot start a thread");
    }
    worker->is_started = true;
    return true;
}

void worker_wake(struct worker *worker)
{
    /* If there is no room, the thread is due to wake anyway. */
    send(worker->waker_fd, "", 1, MSG_NOSIGNAL);
}

bool worker_continues(struct worker *worker)
{
    char wake_ups[256];
    recv(worker->wake_fd, wake_ups, sizeof wake_ups, 0);
    return !g_atomic_int_get(&worker->is_stopping);
}

void worker_stop(struct worker *worker)
{
    if (!worker->is_started)
        return;
    g_atomic_int_set(&worker->is_stopping, true);
    shutdown(worker->waker_fd, SHUT_WR); /* which, unlike a write, cannot fail */
    pthread_join(worker->thread, NULL);
    worker->is_started = false;
    close(worker->wake_fd);
    close(worker->waker_fd);
}
