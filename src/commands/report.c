/* cpctrace report: show an experiment. */
#include "commands/arguments.h"
#include "commands/commands.h"
#include "profile/reporter.h"

static const char usage[] =
    "usage: cpctrace report [VIEW] [OPTION]... NAME.er\n"
    "\n"
    "Shows an experiment that `cpctrace collect` recorded.\n"
    "\n"
    "  -functions          a row for each function (the default)\n"
    "  -lines              a row for each source line\n"
    "  -pcs                a row for each instruction\n"
    "  -processes          a row for each process\n"
    "  -programs           a row for each program, whichever processes ran it\n"
    "  -callers-callees    each function among its callers and callees\n"
    "  -source F           the source file of function F, or the file F\n"
    "  -disasm F           the instructions of function F\n"
    "  -data               a row for each variable, mapping and page size\n"
    "\n"
    "  -process P          only the process with the id P, or those of the program P\n"
    "  -sort M             by EVENT.excl, EVENT.incl or name; also picks the event of folded\n"
    "  -limit N            only the first N rows after the total\n"
    "  --diff BASE.er      what has changed since BASE.er, and whether sampling explains it\n"
    "  --format=text|csv|json|folded|pprof|html\n"
    "                      the last three show whole stacks, and take no view\n"
    "  -o FILE             write to FILE\n"
    "\n"
    "Examples:\n"
    "  # Which source lines take the most page faults?\n"
    "  cpctrace collect -p on -h page_faults,hi -o faults.er ./program\n"
    "  cpctrace report -lines -sort page_faults -limit 10 faults.er\n"
    "  # Through which calls? As a flame graph, in one page:\n"
    "  cpctrace report --format=html -o faults.html faults.er\n";

enum { OPTION_SORT = FIRST_LONG_OPTION, OPTION_LIMIT, OPTION_DIFF, OPTION_PROCESS, FIRST_VIEW };

struct command_line {
    struct report_request request;
    bool has_view;
};

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct command_line *line = data;
    struct report_request *request = &line->request;
    switch (option) {
    case OPTION_SORT:
        request->sort = argument;
        return true;
    case OPTION_LIMIT:
        return arguments_parse_count(argument, "-limit", &request->limit, error);
    case OPTION_PROCESS:
        request->process = argument;
        return true;
    case OPTION_DIFF:
        request->base_path = argument;
        return true;
    default:
        if (line->has_view)
            return fail(error, "a report has only one view, such as -functions or -lines");
        request->view = option - FIRST_VIEW;
        request->subject = argument;
        return line->has_view = true;
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct report_request *request = &((struct command_line *)data)->request;
    request->path = operands[0];
    if (request->base_path && (request->view > VIEW_DATA || request->view == VIEW_PROCESSES))
        return fail(error, "--diff goes with -functions, -lines, -pcs, -programs or -data");
    return g_strv_length(operands) == 1 || fail(error, "give one experiment, such as test.1.er");
}

static bool run(void *data, const struct print_options *print, int *status, GError **error)
{
    const struct report_request *request = &((struct command_line *)data)->request;
    if (!report_is_of_stacks(print) || (request->view == VIEW_FUNCTIONS && !request->base_path))
        return reporter_run(request, print, error);
    diagnose("--format=%s shows the whole stacks of one experiment, so it takes no view and no "
             "--diff\nSee cpctrace report --help.",
             print->format);
    *status = EXIT_USAGE;
    return true;
}

int command_report(int argc, char **argv)
{
    static const struct option options[] = {
        {"functions", no_argument, NULL, FIRST_VIEW + VIEW_FUNCTIONS},
        {"lines", no_argument, NULL, FIRST_VIEW + VIEW_LINES},
        {"pcs", no_argument, NULL, FIRST_VIEW + VIEW_PCS},
        {"pc", no_argument, NULL, FIRST_VIEW + VIEW_PCS},
        {"processes", no_argument, NULL, FIRST_VIEW + VIEW_PROCESSES},
        {"programs", no_argument, NULL, FIRST_VIEW + VIEW_PROGRAMS},
        {"process", required_argument, NULL, OPTION_PROCESS},
        {"data", no_argument, NULL, FIRST_VIEW + VIEW_DATA},
        {"callers-callees", no_argument, NULL, FIRST_VIEW + VIEW_CALLERS},
        {"source", required_argument, NULL, FIRST_VIEW + VIEW_SOURCE},
        {"disasm", required_argument, NULL, FIRST_VIEW + VIEW_DISASSEMBLY},
        {"sort", required_argument, NULL, OPTION_SORT},
        {"limit", required_argument, NULL, OPTION_LIMIT},
        {"diff", required_argument, NULL, OPTION_DIFF},
        {0},
    };
    static const struct syntax syntax = {
        .usage = usage,
        .short_options = "",
        .long_options = options,
        .long_options_take_one_dash = true,
        .formats = "text|csv|json|folded|pprof|html",
        .apply = apply,
        .finish = finish,
        .run = run,
    };
    struct command_line line = {0};
    return arguments_run(&syntax, &line, argc, argv);
}
