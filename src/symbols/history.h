/* Which file each process had where, and when. Pure bookkeeping: changes arrive in order of time.
 */
#pragma once

#include "symbols/modules.h"

struct region {
    uint64_t start, end;
    uint64_t offset; /* in the file */
    struct module *module;
    uint64_t since, until; /* set by the history */
};

struct history;

struct history *history_new(void);
void history_free(struct history *history);

void history_map(struct history *history, pid_t pid, uint64_t time, struct region region);
void history_exec(struct history *history, pid_t pid, uint64_t time);
void history_fork(struct history *history, pid_t pid, uint64_t time, pid_t parent);
void history_exit(struct history *history, pid_t pid);

/* Anything may have happened between these times, to any process. */
void history_gap(struct history *history, uint64_t from, uint64_t to);

/* Whether the changes so far tell all about a process. If not, it takes a snapshot. */
bool history_is_complete(const struct history *history, pid_t pid);

/*
 * Adds the regions that a process was seen to have at some time after the last gap. All changes up
 * to the end of that look must be in already.
 */
void history_snapshot(struct history *history, pid_t pid, const GArray *regions);

/* Valid until the next change. */
const struct region *history_find(const struct history *history, pid_t pid, uint64_t time,
                                  uint64_t address);

/* The nearest code at or below `address` that has a binary; with a `name`, the nearest of that. */
const struct region *history_find_code_near(const struct history *history, pid_t pid, uint64_t time,
                                            uint64_t address, const char *name);

/* The lowest code that has a file, which is where the kernel puts the program. */
const struct region *history_find_program(const struct history *history, pid_t pid, uint64_t time);

void history_forget_before(struct history *history, uint64_t time);
