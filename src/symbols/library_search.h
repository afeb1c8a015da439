/* Libraries that a process has not loaded, but might. */
#pragma once

#include <sys/types.h>

#include "symbols/code_reader.h"

/*
 * The file that the process would likeliest load under a name that `accepts` takes, or NULL. It is
 * looked for where the command line, LD_LIBRARY_PATH and the program's run path point; then in the
 * working directory, beside the program, and beside the libraries that are mapped.
 */
struct binary *library_search(pid_t pid, const struct code_reader *program,
                              bool (*accepts)(const char *name, const void *data),
                              const void *data);
