/*
 * Running a script: compile it, load and attach its programs, and consume what they record until
 * it exits, its target ends or a signal asks for the end.
 */
#pragma once

#include "lang/options.h"
#include "lang/tree.h"

/* One -s, -n, -f, -m or -P. */
struct script {
    const char *text; /* or a file's path */
    bool is_file;
    enum description_part last_part;
    bool is_generated;
};

enum session_goal { SESSION_RUN, SESSION_COMPILE, SESSION_LIST };

struct session_request {
    enum session_goal goal;
    GArray *scripts;
    GPtrArray *macro_arguments;    /* from $1 */
    GPtrArray *preprocessor_flags; /* NULL unless scripts are preprocessed */
    const char *command;           /* -c */
    pid_t pid;                     /* -p */
    struct target *target;         /* instead of those: one that stays the caller's */
    const char *output_path;
    bool is_verbose;
    struct options options;
};

/* `status` is what the script gave to exit(), or 0. */
bool session_run(struct session_request *request, int *status, GError **error);
