/* cpctrace numatop: who uses remote memory, from which function, and what to do about it. */
#include <errno.h>
#include <unistd.h>

#include "commands/arguments.h"
#include "commands/commands.h"
#include "commands/numatop.h"
#include "numa/report.h"

/* In the order of their enums. */
#define PRECISIONS "normal|high|low"
#define ORDERS "remote|local|ratio|cpi|cpu|away"

static const char usage[] =
    "usage: cpctrace numatop [OPTION]... [COMMAND... | -p PID]\n"
    "\n"
    "Shows who uses remote memory, from which function, and what to do about it.\n"
    "On a terminal it takes the whole screen, where ? lists the keys.\n"
    "\n"
    "  --batch      measure for the time that -t gives, or else for one interval or until\n"
    "               the command ends, and then print all views\n"
    "  -p PID       only this process and its descendants\n"
    "  -t SECONDS   end after this time\n"
    "  -i SECONDS   the interval between refreshes; 5 unless given\n"
    "  -s " PRECISIONS "\n"
    "               how often to sample\n"
    "  --sort=" ORDERS "\n"
    "               the order of processes and threads; cpu unless given\n"
    "  -d FILE      append each view that is shown to FILE, as text\n"
    "  -o FILE      write to FILE; implies --batch\n"
    "  --format=" TABLE_FORMATS "\n"
    "               implies --batch\n"
    "\n"
    "Examples:\n"
    "  # Which processes are badly placed, and what would mend that?\n"
    "  cpctrace numatop --batch -t 1\n"
    "  # Which of a program's functions and areas take remote accesses?\n"
    "  cpctrace numatop --batch ./program\n";

enum { OPTION_BATCH = FIRST_LONG_OPTION, OPTION_SORT };

#define LONGEST_WINDOW_NS (300 * SECOND_NS)
#define SHORTEST_INTERVAL_NS (SECOND_NS / 10)

/* Early looks, for a command that ends soon, and so that suspects' stacks are taken in time. */
static uint64_t next_look(uint64_t now)
{
    return now + CLAMP(now, SECOND_NS / 5, SECOND_NS);
}

static bool measure(struct survey *survey, struct pace *pace, uint64_t end, GError **error)
{
    for (uint64_t due = MIN(next_look(0), end);;) {
        enum pace_news news = pace_wait(pace, due, survey->sources->epoll_fd);
        if (news == PACE_READABLE) {
            sources_read(survey->sources);
            continue;
        }
        if (news == PACE_OVER || due == end)
            return survey_close_interval(survey, error);
        if (!survey_look(survey, error))
            return false;
        due = MIN(next_look(pace_now(pace)), end);
    }
}

static bool dump_report(struct survey *survey, enum order order, struct output *dump,
                        GError **error)
{
    numa_report_text(survey, order, dump->text);
    return output_flush(dump, error);
}

static bool run_batch(const struct numatop_request *request, const struct print_options *print,
                      struct output *dump, GError **error)
{
    struct printer *printer = printer_open(print, error);
    if (!printer)
        return false;
    uint64_t end = request->duration_ns ? request->duration_ns
                   : request->command   ? UINT64_MAX
                                        : request->interval_ns;
    struct pace pace;
    struct survey *survey = NULL;
    if (pace_init(&pace, request->command, request->pid, error))
        survey =
            survey_start(&(struct survey_request){.root = pace.target ? target_pid(pace.target) : 0,
                                                  .precision = request->precision,
                                                  .window_ns = LONGEST_WINDOW_NS,
                                                  .patience_ns = LONGEST_WINDOW_NS,
                                                  .inspects_suspects = true},
                         error);
    bool has_measured = survey && pace_start(&pace, error) && measure(survey, &pace, end, error);
    if (has_measured) {
        survey_reread_outdated(survey);
        numa_report(survey, request->order, printer, print);
    }
    has_measured = has_measured && (!dump || dump_report(survey, request->order, dump, error));
    has_measured &= printer_close(printer, has_measured ? error : NULL);
    g_clear_pointer(&survey, survey_free);
    pace_clear(&pace);
    return has_measured;
}

static bool run_request(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const struct numatop_request *request = data;
    struct output *dump = request->dump_path ? output_open(request->dump_path, error) : NULL;
    if (request->dump_path && !dump)
        return false;
    bool is_batch = request->is_batch || print->format || print->path || !isatty(STDIN_FILENO) ||
                    !isatty(STDOUT_FILENO);
    bool has_run =
        is_batch ? run_batch(request, print, dump, error) : numatop_on_screen(request, dump, error);
    if (dump)
        (has_run ? output_free : output_abandon)(dump);
    return has_run;
}

/* The word's place among "a|b|c", or -1. */
static int parse_choice(const char *option, const char *choices, const char *word, GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return i;
    fail(error, "%s takes %s, not '%s'", option, choices, word);
    return -1;
}

static bool parse_time(const char *text, const char *what, uint64_t *ns, GError **error)
{
    return arguments_parse_seconds(text, what, ns, error) &&
           (*ns >= SHORTEST_INTERVAL_NS ||
            fail(error, "%s must be at least 0.1 s: the kernel counts CPU time in ticks", what));
}

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct numatop_request *request = data;
    switch (option) {
    case 'p':
        return arguments_parse_pid(argument, &request->pid, error);
    case 't':
        return parse_time(argument, "the duration", &request->duration_ns, error);
    case 'i':
        return parse_time(argument, "the interval", &request->interval_ns, error);
    case 's':
        return (int)(request->precision = parse_choice("-s", PRECISIONS, argument, error)) >= 0;
    case OPTION_SORT:
        return (int)(request->order = parse_choice("--sort", ORDERS, argument, error)) >= 0;
    case 'd':
        request->dump_path = argument;
        return true;
    default:
        return request->is_batch = true;
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct numatop_request *request = data;
    request->command = *operands ? operands : NULL;
    return !request->command || !request->pid || fail(error, "give a command or -p PID, not both");
}

int command_numatop(int argc, char **argv)
{
    static const struct option long_options[] = {{"batch", no_argument, NULL, OPTION_BATCH},
                                                 {"sort", required_argument, NULL, OPTION_SORT},
                                                 {0}};
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = "+p:t:i:s:d:",
                                         .long_options = long_options,
                                         .formats = TABLE_FORMATS,
                                         .apply = apply,
                                         .finish = finish,
                                         .run = run_request};
    struct numatop_request request = {.interval_ns = 5 * SECOND_NS, .order = ORDER_CPU};
    return arguments_run(&syntax, &request, argc, argv);
}
