/* Running a command that ptrace holds at its exec, up to a point in its start-up. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * Runs it until the dynamic linker has mapped its libraries, and no constructor has run. It is then
 * held as before. `has_ended` is set if it has exited instead, and been waited for.
 */
bool startup_map_libraries(pid_t pid, bool *has_ended, GError **error);
