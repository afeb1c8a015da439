/* cpctrace collect: sample events, with their stacks, into an experiment. */
#include "commands/arguments.h"
#include "commands/commands.h"
#include "profile/collector.h"
#include "profile/plan.h"

static const char usage[] =
    "usage: cpctrace collect [OPTION]... {COMMAND [ARGUMENT]... | -P PID | -a [COMMAND...]}\n"
    "\n"
    "Samples events, with their stacks, into an experiment that `cpctrace report` shows.\n"
    "\n"
    "  -p on|hi|lo|off|MS  sample the clock every 10, 1 or 100 ms; on, unless -h is given\n"
    "  -h EVENT,RATE[,EVENT,RATE]...\n"
    "                      sample events. RATE is a count, lo, on, hi, or auto to follow -p.\n"
    "                      EVENT is one of `cpctrace events`, perhaps with -user or -kernel, or\n"
    "                      insts, dcm, icm, l2dm, l3m, llm, dtlbm or itlbm\n"
    "  -o NAME.er          the experiment, which must not exist; else test.1.er, test.2.er...\n"
    "  -P PID              follow a running process, with its threads and descendants\n"
    "  -a                  sample the whole machine, which needs root\n"
    "  -t SECONDS          stop after that long\n"
    "\n"
    "Examples:\n"
    "  # Where does a program spend its time, and miss the TLB?\n"
    "  cpctrace collect -p on -h dtlbm,hi -o tlb.er ./program\n"
    "  cpctrace report tlb.er\n"
    "  # What does a running process do in the next half second?\n"
    "  cpctrace collect -p hi -P 1234 -t 0.5\n";

struct command_line {
    struct collect_request request;
    bool has_interval;
};

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct command_line *line = data;
    struct collect_request *request = &line->request;
    switch (option) {
    case 'p':
        line->has_interval = true;
        return plan_parse_interval(argument, &request->interval_ns, error);
    case 'h':
        return plan_parse_wishes(argument, request->wishes, error);
    case 'o':
        request->path = argument;
        return true;
    case 'P':
        return arguments_parse_pid(argument, &request->pid, error);
    case 'a':
        return request->is_whole_machine = true;
    default:
        return arguments_parse_seconds(argument, "-t", &request->duration_ns, error) &&
               (request->duration_ns || fail(error, "-t must be more than 0"));
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct command_line *line = data;
    struct collect_request *request = &line->request;
    request->command = *operands ? operands : NULL;
    if (request->pid && (request->command || request->is_whole_machine))
        return fail(error, "-P goes with neither a command nor -a");
    if (!request->pid && !request->command && !request->is_whole_machine)
        return fail(error, "there is nothing to sample: give a command, -P PID or -a");
    if (!line->has_interval && !request->wishes->len)
        return plan_parse_interval("on", &request->interval_ns, error);
    return request->interval_ns || request->wishes->len ||
           fail(error, "with -p off, give some events with -h");
}

static bool run(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)print, (void)status;
    return collector_run(&((struct command_line *)data)->request, error);
}

int command_collect(int argc, char **argv)
{
    static const struct syntax syntax = {
        .usage = usage,
        .short_options = "+p:h:o:P:at:",
        .apply = apply,
        .finish = finish,
        .run = run,
    };
    g_autoptr(GArray) wishes = plan_new_wishes();
    struct command_line line = {.request.wishes = wishes};
    return arguments_run(&syntax, &line, argc, argv);
}
