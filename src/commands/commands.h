/* Each command takes its own arguments, with its name as argv[0], and returns the exit status. */
#pragma once

enum { EXIT_USAGE = 2 };

int command_trace(int argc, char **argv);
