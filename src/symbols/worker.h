#pragma once

#include "base/error.h"
#include "base/thread.h"

/* A background thread that takes no signals, and a descriptor that wakes it from poll(). */
struct worker {
    pthread_t thread;
    bool is_started;
    int wake_fd, waker_fd; /* a pair of sockets */
    gint is_stopping;
};

bool worker_start(struct worker *worker, GThreadFunc run, void *data, GError **error);
void worker_wake(struct worker *worker);

/* For the thread: takes note of wake-ups so far, and tells whether to go on. */
bool worker_continues(struct worker *worker);

/* Waits for the thread to end. Does nothing to a zeroed worker, or one that failed to start. */
void worker_stop(struct worker *worker);
