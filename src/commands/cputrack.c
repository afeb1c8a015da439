/* cpctrace cputrack: counts in each thread of a process. */
#include "base/arena.h"
#include "commands/arguments.h"
#include "commands/commands.h"
#include "commands/count_report.h"
#include "commands/events.h"
#include "commands/pace.h"
#include "counters/thread_tallies.h"

static const char usage[] =
    "usage: cpctrace cputrack [-c EVENTS]... [-M METRICS] [OPTION]... {COMMAND... | -p PID}\n"
    "\n"
    "Counts in each thread of a process, and ends with the whole process's total.\n"
    "\n" COUNT_OPTIONS_USAGE "  -p PID       count in a running process\n"
    "  -T INTERVAL  seconds between rows; 1 unless given, and 0 for just the total\n"
    "  -N COUNT     stop after COUNT intervals, and end the command\n"
    "  -f           count child processes too\n"
    "  -e           accepted; counting always goes on after an exec\n"
    "  -v           add rows for each thread's start and end, and for fork and exec\n"
    "\n"
    "Examples:\n"
    "  # How many of a program's cache references hit?\n"
    "  cpctrace cputrack -c EC_ref,EC_hit ./program\n"
    "  # Which threads of a running process take page faults?\n"
    "  cpctrace cputrack -c page_faults -T 0.25 -N 2 -p 1234\n";

/* Following threads that come and go takes at most one part in this many of a CPU. */
enum { REST_FACTOR = 10, BURST_CREDIT_NS = 100000000 };

struct request {
    struct count_options options;
    uint64_t interval, count;
    bool follows_forks, is_verbose, has_option_e;
    pid_t pid;
    char **command;
};

struct run {
    const struct request *request;
    struct count_report *report;
    struct pace pace;
    struct thread_tallies *tallies;
    uint64_t now;
};

static void add_columns(struct run *run)
{
    if (run->report->is_prometheus) {
        count_report_name_series(run->report, "process", (const char *[]){"pid", NULL});
        return;
    }
    struct sheet *sheet = run->report->sheet;
    sheet_add_column(sheet, TIME_COLUMN);
    sheet_add_column(
        sheet, (struct column){"pid", .width = 7,
                               .use = run->request->follows_forks ? SHOWN_ALWAYS : SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"lwp", .width = 7});
    sheet_add_column(sheet, (struct column){"event", .width = 10});
    count_report_add_columns(run->report);
}

static void add_row(struct run *run, pid_t pid, pid_t tid, const char *event, unsigned set,
                    const struct figure *figures)
{
    struct sheet *sheet = run->report->sheet;
    sheet_add_real(sheet, (double)run->now / SECOND_NS);
    sheet_add_count(sheet, pid);
    sheet_add_count(sheet, tid);
    sheet_add_text(sheet, event);
    count_report_add_figures(run->report, set, figures);
}

static void add_news(void *run, const struct thread_report *report)
{
    static const char *const words[] = {[THREAD_TICK] = "tick",
                                        [THREAD_STARTED] = "init_lwp",
                                        [THREAD_ENDED] = "fini_lwp",
                                        [THREAD_FORKED] = "fork",
                                        [THREAD_EXECED] = "exec"};
    if (!((struct run *)run)->report->is_prometheus)
        add_row(run, report->pid, report->tid, words[report->news], report->roster,
                report->figures);
}

static void add_warning(void *run, const char *warning)
{
    sheet_note(((struct run *)run)->report->sheet, "%s", warning);
}

static void add_totals(struct run *run)
{
    pid_t pid = target_pid(run->pace.target);
    g_autofree char *label = g_strdup_printf("%d", pid);
    FOR_EACH(struct event_set, set, run->report->sets) {
        struct thread_total total = thread_tallies_total(run->tallies, set_index);
        if (run->report->is_prometheus)
            count_report_add_series(run->report, set_index, (const char *[]){label}, total.whole,
                                    total.latest);
        else
            add_row(run, pid, pid, "exit", set_index, total.whole);
        if (!total.has_had_turn)
            sheet_note(run->report->sheet, "counting ended before %s had its turn", set->text);
    }
}

static bool publish(struct run *run, bool is_tick, GError **error)
{
    if (run->report->is_prometheus && is_tick && run->report->publishes_each_interval)
        add_totals(run);
    return !sheet_row_count(run->report->sheet) || count_report_flush(run->report, error);
}

static bool follow(struct run *run, GError **error)
{
    const struct request *request = run->request;
    uint64_t due = request->interval ? request->interval : UINT64_MAX, rested_at = 0;
    for (uint64_t done = 0; done < request->count;) {
        bool is_resting = pace_now(&run->pace) + BURST_CREDIT_NS < rested_at;
        enum pace_news news =
            pace_wait(&run->pace, is_resting ? MIN(due, rested_at - BURST_CREDIT_NS) : due,
                      is_resting ? -1 : thread_tallies_fd(run->tallies));
        run->now = pace_now(&run->pace);
        if (news == PACE_OVER)
            break;
        bool is_tick = run->now >= due;
        if (is_tick) {
            thread_tallies_tick(run->tallies);
            due = pace_next(&run->pace, due, request->interval);
            done++;
        } else if (news == PACE_READABLE) {
            thread_tallies_serve(run->tallies);
            /* Credit is saved up, so that a burst of new threads is met at once. */
            uint64_t cost = REST_FACTOR * (pace_now(&run->pace) - run->now);
            rested_at = MAX(rested_at, run->now) + cost;
        }
        if (!publish(run, is_tick, error))
            return false;
    }
    thread_tallies_finish(run->tallies);
    add_totals(run);
    return true;
}

static bool track(struct run *run, GError **error)
{
    const struct request *request = run->request;
    g_autoptr(GPtrArray) rosters = g_ptr_array_new();
    FOR_EACH(struct event_set, set, run->report->sets)
        g_ptr_array_add(rosters, set->roster);
    add_columns(run);
    bool has_rows = !run->report->is_prometheus;
    struct thread_request threads = {.pid = target_pid(run->pace.target),
                                     .rosters = rosters,
                                     .follows_forks = request->follows_forks,
                                     .has_ticks = has_rows && request->interval,
                                     .reports_lives = has_rows && request->is_verbose,
                                     .report = add_news,
                                     .warn = add_warning,
                                     .context = run};
    run->tallies = thread_tallies_new(&threads, error);
    bool has_counted = run->tallies && pace_start(&run->pace, error) && follow(run, error);
    g_clear_pointer(&run->tallies, thread_tallies_free);
    return has_counted;
}

static bool run_request(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const struct request *request = data;
    struct run run = {.request = request};
    run.report = count_report_open(&request->options, SCOPE_THREADS, print, "cputrack", error);
    if (!run.report)
        return false;
    bool has_counted =
        pace_init(&run.pace, request->command, request->pid, error) && track(&run, error);
    has_counted = count_report_close(run.report, has_counted, error);
    pace_clear(&run.pace);
    return has_counted;
}

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct request *request = data;
    switch (option) {
    case 'T':
        return arguments_parse_seconds(argument, "the interval", &request->interval, error);
    case 'N':
        return arguments_parse_count(argument, "the count", &request->count, error);
    case 'p':
        return arguments_parse_pid(argument, &request->pid, error);
    case 'f':
        return request->follows_forks = true;
    case 'v':
        return request->is_verbose = true;
    case 'e':
        return request->has_option_e = true;
    default:
        return count_options_apply(&request->options, option, argument, error);
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct request *request = data;
    request->command = *operands ? operands : NULL;
    if (!request->command == !request->pid)
        return fail(error, "give either a command or -p PID");
    /* perf and funcstat take their events after -e. */
    g_autofree char *program = *operands ? g_find_program_in_path(*operands) : NULL;
    if (request->has_option_e && *operands && !program && !strchr(*operands, '/'))
        return fail(error, "there is no program '%s'; events go after -c, not -e", *operands);
    return request->interval || request->options.sets.specifications->len < 2 ||
           fail(error, "sets take turns at each interval, so several -c need -T above 0");
}

int command_cputrack(int argc, char **argv)
{
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = "+" COUNT_OPTIONS "T:N:p:fev",
                                         .formats = TABLE_FORMATS,
                                         .extend_help = events_print_all,
                                         .apply = apply,
                                         .finish = finish,
                                         .run = run_request};
    struct request request = {
        .options = count_options_new(), .interval = SECOND_NS, .count = UINT64_MAX};
    int status = arguments_run(&syntax, &request, argc, argv);
    count_options_clear(&request.options);
    return status;
}
