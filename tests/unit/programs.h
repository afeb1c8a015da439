/* Real programs for tests to look at, built in a scratch directory that is also the current one. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

#define SUBJECTS TESTS_DIR "/unit/subjects/"

/* A cmocka group's set-up and tear-down. */
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Fails the test unless the command succeeds. */
void shell(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Skips the test unless the command succeeds. */
void require(const char *command, const char *reason);

struct program {
    GPid pid;
    int input;
    FILE *output;
};

/* What subjects/subject.c shows. */
struct sighting {
    pid_t pid;
    uint64_t time, address;
};

struct program program_start(const char *command);
struct sighting program_next(struct program *program);

/* Ends its input and waits for it to exit. */
void program_finish(struct program *program);

/* Opens 1,500 copies of a file with bytes changed or cut off, the same ones each time. */
struct binary;
void for_each_damaged_copy(const char *path, void (*check)(struct binary *binary, void *data),
                           void *data);
