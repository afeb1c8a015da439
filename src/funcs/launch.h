/* Starting a command with the agent in it. Both the agent and the results live in memory files. */
#pragma once

#include "funcs/measures.h"
#include "trace/target.h"

#define GLIBC_LINKER_PREFIX "/ld-linux"
#define ASAN_LIBRARY "libasan.so"

/* Why a program gets no agent. */
#define OBSTACLE_ASAN "AddressSanitizer lets no library be loaded before it"
#define OBSTACLE_NO_GLIBC "the program is static, or does not use glibc"
#define OBSTACLE_NO_PRELOAD "the program takes no preloaded library"

struct launch {
    struct target *target;       /* held, with its libraries mapped */
    struct agent_shared *shared; /* NULL if the command runs without the agent */
    const char *obstacle;        /* and then why */
    int fds[2];                  /* with `shared`: of the agent and of that, for later programs */
};

/* Clear it even after a failure. */
bool launch_command(struct launch *launch, char **command, const struct measures *measures,
                    GError **error);
void launch_clear(struct launch *launch);

bool launch_is_agent(const char *mapped_path);
