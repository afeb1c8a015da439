/* Narrowing a profile to some of its processes. */
#pragma once

#include "base/error.h"
#include "output/profile.h"

/* Fails for an experiment from before processes were told apart. */
bool tasks_check_recorded(const struct profile *profile, const char *path, GError **error);

/* `wanted` is a pid, or a glob for a program's name. Fails if that leaves no sample. */
bool tasks_keep_only(struct profile *profile, const char *wanted, GError **error);
