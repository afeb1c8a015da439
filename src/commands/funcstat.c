/* cpctrace funcstat: exact counts for each function. */
#include "funcs/funcstat.h"

#include "commands/arguments.h"
#include "commands/commands.h"

enum { OPTION_BY = FIRST_LONG_OPTION, OPTION_NO_PROBES };

static const char usage[] =
    "usage: cpctrace funcstat [OPTION]... {-- COMMAND [ARGUMENT]... | -p PID}\n"
    "\n"
    "Reads counters at each entry and return of a program's functions, without sampling.\n"
    "\n"
    "  -e EVENT,...   what to count: time, or EVENT[-MODE[-MASK]], by default in user mode\n"
    "                 (default: time, cycles, instructions, cache_references, cache_misses)\n"
    "  -f GLOB        measure only these functions; may be repeated\n"
    "  -m MODULE      measure in this library instead of the program (a.out); may be repeated\n"
    "  -p PID         measure a running process with kernel probes, until it ends or Ctrl-C\n"
    "  --by=function|thread|caller\n"
    "                 a row for each function (the default), or also by thread or by caller\n"
    "  --no-probes    list what cannot be patched, instead of using the kernel's slow probes\n"
    "  --format=text|csv|json\n"
    "  -o FILE        write the table to FILE\n"
    "\n"
    "Examples:\n"
    "  # What is the cache hit rate of each of my functions?\n"
    "  cpctrace funcstat -e cache_references,cache_misses -- ./program\n"
    "  # Who calls malloc, and how long does it take for each caller?\n"
    "  cpctrace funcstat -e time -m a.out -m libc -f main -f malloc --by=caller -- ./program\n";

static bool add_events(GPtrArray *events, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    if (!*names || g_strv_contains((const char **)names, ""))
        return fail(error, "-e takes event names with commas between, not '%s'", list);
    for (char **name = names; *name; name++)
        g_ptr_array_add(events, g_strdup(*name));
    return true;
}

static bool set_breakdown(struct funcstat_request *request, const char *word, GError **error)
{
    static const char *const words[] = {
        [BY_FUNCTION] = "function", [BY_THREAD] = "thread", [BY_CALLER] = "caller"};
    for (request->breakdown = 0; request->breakdown < G_N_ELEMENTS(words); request->breakdown++)
        if (g_str_equal(word, words[request->breakdown]))
            return true;
    return fail(error, "--by takes function, thread or caller, not '%s'", word);
}

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct funcstat_request *request = data;
    switch (option) {
    case 'e':
        return add_events(request->events, argument, error);
    case 'p':
        return arguments_parse_pid(argument, &request->pid, error);
    case OPTION_BY:
        return set_breakdown(request, argument, error);
    case OPTION_NO_PROBES:
        return request->avoids_probes = true;
    default:
        g_ptr_array_add(option == 'f' ? request->function_globs : request->module_globs,
                        (char *)argument);
        return true;
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct funcstat_request *request = data;
    request->command = *operands ? operands : NULL;
    if (!request->command == !request->pid)
        return fail(error, "give either a command after --, or a process with -p");
    return !(request->pid && request->avoids_probes) ||
           fail(error, "-p works only with the kernel's probes, so not with --no-probes");
}

static bool run(void *request, const struct print_options *print, int *status, GError **error)
{
    return funcstat_run(request, print, status, error);
}

int command_funcstat(int argc, char **argv)
{
    static const struct option long_options[] = {{"by", required_argument, NULL, OPTION_BY},
                                                 {"no-probes", no_argument, NULL, OPTION_NO_PROBES},
                                                 {0}};
    static const struct syntax syntax = {
        .usage = usage,
        .short_options = "+e:f:m:p:",
        .long_options = long_options,
        .formats = "text|csv|json",
        .apply = apply,
        .finish = finish,
        .run = run,
    };
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) function_globs = g_ptr_array_new();
    g_autoptr(GPtrArray) module_globs = g_ptr_array_new();
    struct funcstat_request request = {
        .events = events, .function_globs = function_globs, .module_globs = module_globs};
    return arguments_run(&syntax, &request, argc, argv);
}
