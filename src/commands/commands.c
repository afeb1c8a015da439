#include "commands/commands.h"

#include <glib.h>
#include <stdio.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"cpustat", command_cpustat, "count events on each CPU"},
    {"cputrack", command_cputrack, "count events in each thread of a process"},
    {"trapstat", command_trapstat, "count TLB misses, faults and interrupts on each CPU"},
    {"collect", command_collect, "sample events, with their stacks, into an experiment"},
    {"report", command_report, "show an experiment by function, line or instruction"},
    {"funcstat", command_funcstat, "count events exactly, for each function"},
    {"events", command_events, "list what can be counted"},
    {"doctor", command_doctor, "say what this machine lacks, and what to do about it"},
};

int commands_dispatch(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    return command_trace(argc, argv);
}

void commands_print_summaries(void)
{
    puts("\nCommands, each with a --help of its own: cpctrace COMMAND [OPTION]...");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-12s %s\n", commands[i].name, commands[i].summary);
}
