/* The two ways to get samples with stacks. Each is a struct that starts with this one. */
#pragma once

#include "profile/recorder.h"

struct capture_request {
    struct plan *plan; /* with its channels, which get their periods and precisions */
    struct spaces *spaces;
    const GArray *processes, *threads; /* of pid_t; NULL for the whole machine */
};

struct capture {
    const char *method;
    int samples_fd; /* readable when it is time to read */
    int failure_fd; /* or -1 */

    /* After a failure of `start`, only `free` is left. */
    bool (*start)(struct capture *capture, const struct capture_request *request, GError **error);
    void (*read)(struct capture *capture, struct recorder *recorder);

    /* Reads the rest, and gives the account. False if sampling failed on the way. */
    bool (*stop)(struct capture *capture, struct recorder *recorder, GError **error);
    void (*free)(struct capture *capture);
};

/* The sampler's events on every CPU, with BPF programs that unwind in the kernel. */
bool kernel_capture_is_allowed(void);
struct capture *kernel_capture_new(void);

/* Without privilege: events that follow threads, and copies of their stacks. */
struct capture *copy_capture_new(void);
