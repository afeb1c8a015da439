/* Why a process uses remote memory, and the command that would mend it. Nothing here runs one. */
#pragma once

#include <glib.h>

#define LEAST_REMOTE_SHARE 0.25

struct process;
struct survey;

enum cause { CAUSE_AWAY, CAUSE_SHARED, CAUSE_TOO_LARGE };

struct advice {
    enum cause cause;
    char *evidence;
    char *remedy;          /* in words */
    char *command;         /* for the running process; NULL if only a new start helps */
    char *restart_command; /* with the process's own arguments */
    double remote_share;
};

/* NULL for a process that is well placed, idle or small. */
struct advice *advice_for(const struct survey *survey, const struct process *process);
void advice_free(struct advice *advice);

const char *cause_name(enum cause cause);
const char *cause_description(enum cause cause);
