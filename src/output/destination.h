/* One file, pipe or device that an output writes to. */
#pragma once

#include "output/output.h"

/* A NULL path is standard output. */
struct destination *destination_open(const char *path, enum output_mode mode, GError **error);
void destination_free(struct destination *self);
void destination_remove_if_unused(struct destination *self);

/* These return 0 or an errno. */
int destination_write(struct destination *self, const GString *batch);
int destination_truncate(struct destination *self);

/* Whether an earlier file, or none, is still there instead of ours. */
bool destination_is_pending(const struct destination *self);
