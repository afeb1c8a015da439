#include "base/thread.h"

#include <errno.h>
#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *data)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* Unnamed, so that its execname in a script is still cpctrace. */
    errno = 0;
    int cause = pthread_create(thread, NULL, run, data);
    /* The C library also says EAGAIN when it has no memory for the stack. */
    if (cause == EAGAIN && errno == ENOMEM)
        cause = ENOMEM;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}
