#include "commands/commands.h"

#include <glib.h>
#include <stdio.h>

static const struct command {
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
    {"numatop", command_numatop, "show who uses remote memory, and what to do about it"},
    {"events", command_events, "list what can be counted"},
    {"doctor", command_doctor, "say what this machine lacks, and what to do about it"},
};

static const struct command *find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

bool commands_include(const char *name)
{
    return find(name);
}

static int run_named(int argc, char **argv)
{
    const struct command *command = argc > 1 ? find(argv[1]) : NULL;
    return command ? command->run(argc - 1, argv + 1) : command_trace(argc, argv);
}

int commands_dispatch(int argc, char **argv)
{
    if (argc > 1 && g_str_equal(argv[1], "help")) {
        char *for_command[] = {argv[0], argv[2], "--help", NULL};
        char *for_scripts[] = {argv[0], "--help", NULL};
        return argc > 2 ? run_named(3, for_command) : run_named(2, for_scripts);
    }
    return run_named(argc, argv);
}

void commands_print_summaries(void)
{
    puts("\nCommands that need no script, each with a --help of its own:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-12s %s\n", commands[i].name, commands[i].summary);
}
