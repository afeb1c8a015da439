/*
 * Each command takes its own arguments, with its name as argv[0], and returns the exit status.
 * To add one, declare it here and give it a row in commands.c.
 */
#pragma once

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

/* Runs the command that argv[1] names, or else a D script. */
int commands_dispatch(int argc, char **argv);

bool commands_include(const char *name);

/* Prints a line for each command, for --help. */
void commands_print_summaries(void);

int command_trace(int argc, char **argv);

int command_cpustat(int argc, char **argv);
int command_cputrack(int argc, char **argv);
int command_trapstat(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_collect(int argc, char **argv);
int command_report(int argc, char **argv);

int command_events(int argc, char **argv);
int command_funcstat(int argc, char **argv);
int command_numatop(int argc, char **argv);
