/* The clock of a command that reports at intervals, until a signal comes or its target ends. */
#pragma once

#include <stdint.h>

#include "trace/target.h"

#define SECOND_NS UINT64_C(1000000000)

struct pace {
    struct target *target; /* or NULL */
    int signal_fd;
    uint64_t started_at;
    bool is_interrupted, has_target_ended;
};

enum pace_news { PACE_DUE, PACE_OVER, PACE_READABLE };

/* Starts the command in `words`, held; or watches `pid`; or with neither has no target. */
bool pace_init(struct pace *pace, char **words, pid_t pid, GError **error);

/* Says so if the target failed. Ends a command that is still running. */
void pace_clear(struct pace *pace);

/* Sets the clock to 0, and lets the command run. */
bool pace_start(struct pace *pace, GError **error);

uint64_t pace_now(const struct pace *pace);

/* The next time that is a whole number of intervals after `due` and has not passed. */
uint64_t pace_next(const struct pace *pace, uint64_t due, uint64_t interval);

/* Waits for a time, which may be UINT64_MAX, and for `fd` unless it is -1. */
enum pace_news pace_wait(struct pace *pace, uint64_t due, int fd);

/* Takes [INTERVAL [COUNT]], and leaves what is not given as it is. */
bool pace_parse_operands(char **operands, uint64_t *interval, uint64_t *count, GError **error);
