/* The process that -c starts or -p names. Tracing ends when it does. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct target;

/*
 * Starts a command, and holds it before its first instruction. If cpctrace dies meanwhile, the
 * kernel kills it, so it is never left stopped.
 */
struct target *target_launch(const char *command, GError **error);
struct target *target_launch_argv(char **argv, GError **error);
struct target *target_watch(pid_t pid, GError **error);

/* Ends a launched command that is still running. */
void target_free(struct target *target);

pid_t target_pid(const struct target *target);

/* Runs a launched command until its libraries are mapped, and holds it again. */
bool target_map_libraries(struct target *target, GError **error);

/* Lets a launched command run. */
bool target_release(struct target *target, GError **error);

/* Becomes readable when the process has ended. */
int target_fd(const struct target *target);

/* Waits for a launched command. Returns its exit status, or 128 plus the signal that killed it. */
int target_wait(struct target *target);

/* How it ended, once it has. Free with g_free. `is_signal` says whether it was killed. */
char *target_describe_end(struct target *target, bool *is_signal);

/* If the process has ended, that is why attaching to it failed, so `error` is made to say so. */
void target_blame(struct target *target, GError **error);
