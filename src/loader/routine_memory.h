/* The state and the record buffer of programs that are routines of src/bpf, and not scripts. */
#pragma once

#include <bpf/libbpf.h>

#include "loader/loader.h"

struct routine_memory_shape {
    uint64_t state_bytes;
    /* Powers of two. */
    uint64_t longest_copy, buffer_bytes, wake_mark;
    ring_buffer_sample_fn take_record;
    void *data;
};

struct routine_memory {
    void *state;
    struct ring_buffer *records; /* the caller's to free */
    int records_fd;
};

/* Defines what at() and records_submit() link against. */
bool routine_memory_create(struct loader *loader, const struct routine_memory_shape *shape,
                           struct routine_memory *memory, GError **error);
