/* Starting a command with the agent in it. Both the agent and the results live in memory files. */
#pragma once

#include "funcs/measures.h"
#include "trace/target.h"

struct launch {
    struct target *target;       /* held, with its libraries mapped */
    struct agent_shared *shared; /* NULL if the command runs without the agent */
    const char *obstacle;        /* and then why */
};

/* Clear it even after a failure. */
bool launch_command(struct launch *launch, char **command, const struct measures *measures,
                    GError **error);
void launch_clear(struct launch *launch);

bool launch_is_agent(const char *mapped_path);
