/* cpctrace trapstat: TLB misses, faults and interrupts on each CPU. */
#include "base/arena.h"
#include "commands/arguments.h"
#include "commands/commands.h"
#include "commands/pace.h"
#include "commands/trap_sheets.h"
#include "os/os.h"

static const char usage[] =
    "usage: cpctrace trapstat [-t | -T | -e TRAPS] [OPTION]... [INTERVAL [COUNT] | COMMAND...]\n"
    "\n"
    "Shows faults and interrupts on each CPU, as rates per second, once a second.\n"
    "\n"
    "  -t           show TLB misses instead: tlb is the first level, and tsb a page walk\n"
    "  -T           the same, by page size\n"
    "  -e TRAPS     show only these, by name or vector\n"
    "  -l           list the traps\n"
    "  -c CPUS      show only these, such as 0-3,8\n"
    "  -a           show running totals\n"
    "  -r RATE      report RATE times a second, and show each report's counts\n"
    "  -P           print blank-separated fields, without a header\n"
    "  -o FILE      write to FILE\n"
    "  --format=text|csv|json|prometheus\n"
    "\n"
    "Examples:\n"
    "  # Which page sizes miss the TLB while a program runs?\n"
    "  cpctrace trapstat -T ./program\n"
    "  # What interrupts CPU 0? Two reports, a quarter of a second each:\n"
    "  cpctrace trapstat -c 0 0.25 2\n";

static const char lack_of_pmu[] =
    "TLB misses need hardware counters, and this machine has none (no "
    "PMU); showing the kernel's counts of faults and interrupts instead";

struct request {
    struct trap_view view;
    bool shows_tlb, is_parseable, lists;
    uint64_t interval, count, rate;
    GArray *cpus;
    char **command;
};

struct run {
    const struct request *request;
    struct trap_view view;
    struct pace pace;
    struct tlb_plan *plan; /* with `tallies`, or else there are `traps` */
    struct cpu_tallies *tallies;
    struct traps *traps;
    bool is_json;
};

static bool check_cpus(const GArray *chosen, GError **error)
{
    g_autoptr(GArray) online = os_online_cpus(error);
    for (guint i = 0; online && i < chosen->len; i++)
        if (!os_cpu_list_has(online, g_array_index(chosen, int, i)))
            return fail(error, "CPU %d is not online", g_array_index(chosen, int, i));
    return online;
}

static bool start(struct run *run, GError **error)
{
    const struct request *request = run->request;
    if (request->cpus && !check_cpus(request->cpus, error))
        return false;
    run->plan = request->shows_tlb && !request->lists ? tlb_plan_new(run->view.shows_sizes) : NULL;
    if (!run->plan) {
        run->traps = traps_new(request->cpus, error);
        return run->traps && trap_view_check_entries(&run->view, run->traps, error);
    }
    if (!perf_allows_cpus())
        return fail(error, "no permission to count TLB misses on whole CPUs; run as root or with "
                           "CAP_PERFMON");
    run->tallies = cpu_tallies_new(tlb_plan_roster(run->plan), request->cpus, error);
    return run->tallies && cpu_tallies_start(run->tallies, error);
}

static bool end_interval(struct run *run, bool is_shown, GError **error)
{
    uint64_t now = pace_now(&run->pace);
    bool shows_rates = !run->view.shows_totals && !run->request->rate;
    run->view.factor = shows_rates ? (double)SECOND_NS / (double)MAX(now - run->view.now, 1) : 1;
    run->view.now = now;
    if (!(run->plan ? cpu_tallies_read(run->tallies, error) : traps_read(run->traps, error)))
        return false;
    if (is_shown && run->plan)
        trap_view_add_tlb(&run->view, run->plan, run->tallies);
    else if (is_shown)
        trap_view_add_traps(&run->view, run->traps,
                            run->request->shows_tlb && run->is_json ? lack_of_pmu : NULL);
    return printer_flush(run->view.printer, error);
}

/* Prometheus's format has room for one report, so only a file gets each. */
static bool report(struct run *run, bool shows_each, GError **error)
{
    if (run->request->lists) {
        trap_view_add_names(&run->view, run->traps);
        return true;
    }
    /* Before the first table, so that nobody takes it for TLB misses. */
    if (run->request->shows_tlb && !run->plan)
        diagnose("%s", lack_of_pmu);
    if (!pace_start(&run->pace, error))
        return false;
    for (uint64_t done = 1, due = 0;; done++) {
        due = pace_next(&run->pace, due, run->request->interval);
        bool is_last = pace_wait(&run->pace, due, -1) == PACE_OVER || done == run->request->count;
        if (!end_interval(run, shows_each || is_last, error))
            return false;
        if (is_last)
            return true;
    }
}

static bool run_request(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const struct request *request = data;
    struct run run = {
        .request = request, .view = request->view, .is_json = print_format_is(print, "json")};
    run.view.layout = print_format_is(print, "prometheus") ? LAYOUT_PROMETHEUS
                      : !print_format_is(print, "text")    ? LAYOUT_DATA
                      : request->is_parseable              ? LAYOUT_PARSEABLE
                                                           : LAYOUT_TEXT;
    run.view.shows_totals |= run.view.layout == LAYOUT_PROMETHEUS;
    struct print_options chosen = *print;
    chosen.omits_header = run.view.layout == LAYOUT_PARSEABLE;
    chosen.note_place = chosen.omits_header ? NOTES_ON_STANDARD_ERROR : NOTES_UNDER_FIRST_TABLE;
    run.view.printer = printer_open(&chosen, error);
    if (!run.view.printer)
        return false;
    bool has_gone_well = pace_init(&run.pace, request->command, 0, error) && start(&run, error) &&
                         report(&run, run.view.layout != LAYOUT_PROMETHEUS || print->path, error);
    has_gone_well &= printer_close(run.view.printer, has_gone_well ? error : NULL);
    pace_clear(&run.pace);
    cpu_tallies_free(run.tallies);
    g_clear_pointer(&run.plan, tlb_plan_free);
    g_clear_pointer(&run.traps, traps_free);
    return has_gone_well;
}

static bool choose_cpus(struct request *request, const char *list, GError **error)
{
    g_clear_pointer(&request->cpus, g_array_unref);
    if (g_regex_match_simple("^(\\d{1,5}(-\\d{1,5})?(,(?!$)|$))+$", list, 0, 0))
        request->cpus = os_parse_cpu_list(list);
    return (request->cpus && request->cpus->len) ||
           fail(error, "-c takes a list of CPUs, such as 0-3,8, not '%s'", list);
}

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct request *request = data;
    switch (option) {
    case 't':
    case 'T':
        request->view.shows_sizes = option == 'T';
        return request->shows_tlb = true;
    case 'e':
        g_strfreev(request->view.entries);
        request->view.entries = g_strsplit(argument, ",", -1);
        return *argument || fail(error, "-e needs a trap's name");
    case 'c':
        return choose_cpus(request, argument, error);
    case 'C':
        return fail(error, "Linux has no processor sets; list the CPUs with -c");
    case 'a':
        return request->view.shows_totals = true;
    case 'r':
        return arguments_parse_count(argument, "the rate", &request->rate, error);
    case 'P':
        return request->is_parseable = true;
    default:
        return request->lists = true;
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct request *request = data;
    if (request->shows_tlb && request->view.entries)
        return fail(error, "-e chooses among traps, and cannot go with -t or -T");
    if (request->rate)
        request->interval = MAX(SECOND_NS / request->rate, 1);
    if (*operands && (*operands)[strspn(*operands, "0123456789.")])
        request->command = operands;
    return request->command ||
           pace_parse_operands(operands, &request->interval, &request->count, error);
}

int command_trapstat(int argc, char **argv)
{
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = "+tTe:c:C:ar:Pl",
                                         .formats = TABLE_FORMATS,
                                         .apply = apply,
                                         .finish = finish,
                                         .run = run_request};
    struct request request = {.interval = SECOND_NS, .count = UINT64_MAX};
    int status = arguments_run(&syntax, &request, argc, argv);
    g_strfreev(request.view.entries);
    g_clear_pointer(&request.cpus, g_array_unref);
    return status;
}
