/*
 * Where results go: standard output or a file, a batch at a time. Paths obey os/trust.h. A write
 * that fails leaves no part of its batch in a file that was opened here.
 */
#pragma once

#include "base/error.h"

struct output {
    GString *text;    /* not yet written */
    int failure;      /* the errno of the first write that failed */
    bool was_refused; /* a redirection, by os/trust.h */
    struct destination *first, *current;
};

enum output_mode {
    OUTPUT_APPEND,
    OUTPUT_OVERWRITE,    /* an earlier file stays until the first batch has been written whole */
    OUTPUT_REPLACE_EACH, /* each batch takes the place of the last, atomically */
    OUTPUT_NEW_PRIVATE,  /* the error's code is EEXIST if the name is taken */
};

/* A NULL path is standard output. */
struct output *output_open_as(const char *path, enum output_mode mode, GError **error);
/* As OUTPUT_APPEND. */
struct output *output_open(const char *path, GError **error);

void output_free(struct output *output);
/* For a command that has failed: also removes a file that it made and never wrote to. */
void output_abandon(struct output *output);

/* Once a write has failed, this fails for good; `error` may be NULL until then. */
bool output_flush(struct output *output, GError **error);
void output_flush_if_long(struct output *output);
/* The last flush, which overwrites an earlier file even if there is nothing to write. */
bool output_finish(struct output *output, GError **error);

/* Appends to another file. The empty path goes back to the first destination. */
bool output_redirect(struct output *output, const char *path, GError **error);
bool output_truncate(struct output *output, GError **error);
