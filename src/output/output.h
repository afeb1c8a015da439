/* Where results go: standard output or a file, a batch at a time. */
#pragma once

#include "base/error.h"

struct output {
    GString *text; /* not yet written */
    int fd, first_fd;
    int failure; /* the errno of the first write that failed */
};

/* A NULL path is standard output. A file is appended to. */
struct output *output_open(const char *path, GError **error);
void output_free(struct output *output);

/* Once a write has failed, this fails for good; `error` may be NULL until then. */
bool output_flush(struct output *output, GError **error);
void output_flush_if_long(struct output *output);

/* The empty path goes back to the first destination. */
bool output_redirect(struct output *output, const char *path, GError **error);
bool output_truncate(struct output *output, GError **error);
