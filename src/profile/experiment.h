/* Reading an experiment. Nothing in the file is trusted. */
#pragma once

#include "base/error.h"
#include "output/profile.h"

/*
 * Names and lines that it lacks are taken from files of the very same builds, where there are any.
 * Those of the kernel take seconds to read, so only on request.
 */
struct profile *experiment_load(const char *path, bool wants_kernel_lines, GError **error);
void experiment_free(struct profile *profile);
