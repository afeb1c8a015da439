/*
 * The maps of a running script. Unless options say otherwise, each is sized from how fast the
 * script's probes can fill it, so that a light script starts quickly and a heavy one loses nothing.
 */
#pragma once

#include "codegen/image.h"

struct buffers {
    const struct image *image;
    uint8_t *state;
    volatile struct control *control;
    uint8_t *aggregations; /* NULL if the script has none */
    uint64_t half_size;
    int records_fd;
};

bool buffers_create(struct buffers *buffers, const struct image *image, struct loader *loader,
                    GError **error);

/* Returns when every firing that had started before the call has ended. */
void buffers_wait_for_firings(const struct buffers *buffers);

void buffers_set_wall_clock(const struct buffers *buffers);
