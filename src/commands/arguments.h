/* What all commands' command lines share: --help, --format, -o, and how mistakes are reported. */
#pragma once

#include <getopt.h>

#include "output/printer.h"

/* The first value that a command's own long options may use. */
enum { FIRST_LONG_OPTION = 0x110 };

#define TABLE_FORMATS "text|csv|json|prometheus"

struct syntax {
    const char *usage;
    /* For getopt. A leading + ends the options at the first operand. Unless listed, -h is --help */
    const char *short_options;
    const struct option *long_options; /* or NULL */
    bool long_options_take_one_dash;
    const char *formats; /* such as "text|csv|json"; NULL if --format and -o are not for tables */

    /* Prints what -h shows after the usage, and --help does not; or NULL. */
    bool (*extend_help)(GError **error);

    /* Both fail only for wrong usage. `finish` gets the operands, which end with NULL. */
    bool (*apply)(void *request, int option, const char *argument, GError **error);
    bool (*finish)(void *request, char **operands, GError **error);

    /* Sets *status, which starts as 0, or fails. */
    bool (*run)(void *request, const struct print_options *print, int *status, GError **error);
};

/* Parses the arguments into `request` and runs it. Reports any error; returns the exit status. */
int arguments_run(const struct syntax *syntax, void *request, int argc, char **argv);

/* For getopt's results ':' and '?'. `spelling` is the argument that it last took. */
bool arguments_fail_option(int result, const char *spelling, GError **error);

/* Fails if what was printed to stdout did not all arrive. */
bool arguments_flush_help(GError **error);

bool arguments_parse_pid(const char *text, pid_t *pid, GError **error);

/* A time in seconds, perhaps with a fraction; 0 is allowed. `what` names it in a message. */
bool arguments_parse_seconds(const char *text, const char *what, uint64_t *ns, GError **error);

/* A whole number from 1 up. */
bool arguments_parse_count(const char *text, const char *what, uint64_t *count, GError **error);
