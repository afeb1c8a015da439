/* cpctrace cpustat: counts on each CPU, at intervals. */
#include "base/arena.h"
#include "commands/arguments.h"
#include "commands/commands.h"
#include "commands/count_report.h"
#include "commands/events.h"
#include "commands/pace.h"
#include "counters/cpu_tallies.h"
#include "counters/soakers.h"

static const char usage[] =
    "usage: cpctrace cpustat [-c EVENTS]... [-M METRICS] [OPTION]... [INTERVAL [COUNT]]\n"
    "\n"
    "Counts on each CPU, every 5 seconds and without end unless told otherwise.\n"
    "\n" COUNT_OPTIONS_USAGE
    "  -T u|d       print the time with each interval, in seconds since 1970 or as a date\n"
    "  -p PERIOD    start a pass over the sets every PERIOD seconds; COUNT counts passes\n"
    "  -s           keep idle CPUs in user mode during sets that count only the kernel\n"
    "\n"
    "Examples:\n"
    "  # User and kernel instructions, side by side, twice in a second:\n"
    "  cpctrace cpustat -c instructions,instructions,sys1,nouser1 0.5 2\n"
    "  # How many instructions run in a cycle on each CPU? Ctrl-C ends it.\n"
    "  cpctrace cpustat -M ipc 1\n";

struct request {
    struct count_options options;
    uint64_t interval, count, period;
    char timestamp;
    bool soaks;
};

struct run {
    const struct request *request;
    struct count_report *report;
    struct pace pace;
    GPtrArray *tallies; /* for each set */
    struct soakers *soakers;
    bool has_sockets, has_cores;
    uint64_t now;
    char *timestamp;
};

static void add_columns(struct run *run)
{
    FOR_EACH(struct cpu_tallies, tallies, run->tallies) {
        run->has_cores = pmu_core_count(tallies->pmus) > 1;
        FOR_EACH(struct cpu_row, row, tallies->rows)
            run->has_sockets |= row->place.kind == PLACE_SOCKET;
    }
    if (run->report->is_prometheus) {
        count_report_name_series(run->report, "cpu",
                                 (const char *[]){"cpu", "socket", "core", NULL});
        return;
    }
    struct sheet *sheet = run->report->sheet;
    if (run->request->timestamp)
        sheet_add_column(sheet, (struct column){"timestamp", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, TIME_COLUMN);
    sheet_add_column(sheet, (struct column){"cpu", .width = 3});
    if (run->has_sockets)
        sheet_add_column(sheet, (struct column){.name = "socket"});
    if (run->has_cores)
        sheet_add_column(sheet, (struct column){.name = "core"});
    sheet_add_column(sheet, (struct column){"event", .width = run->has_cores ? 8 : 5});
    count_report_add_columns(run->report);
}

static void add_number(struct sheet *sheet, int number)
{
    if (number >= 0)
        sheet_add_count(sheet, number);
    else
        sheet_add_missing(sheet, NULL);
}

static void start_row(struct run *run, int cpu, int socket, const char *core, const char *event)
{
    struct sheet *sheet = run->report->sheet;
    if (run->request->timestamp)
        sheet_add_text(sheet, run->timestamp);
    sheet_add_real(sheet, (double)run->now / SECOND_NS);
    add_number(sheet, cpu);
    if (run->has_sockets)
        add_number(sheet, socket);
    if (run->has_cores)
        sheet_add_text(sheet, core);
    sheet_add_text(sheet, event);
}

static void stamp(struct run *run)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_free(run->timestamp);
    run->timestamp =
        g_date_time_format(now, run->request->timestamp == 'u' ? "%s" : "%a %b %d %H:%M:%S %Z %Y");
    /* The header goes first. */
    printer_add(run->report->printer, run->report->sheet);
    printer_add_line(run->report->printer, run->timestamp);
}

static void add_ticks(struct run *run, unsigned set)
{
    const struct cpu_tallies *tallies = run->tallies->pdata[set];
    if (run->request->timestamp)
        stamp(run);
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        if (!row->is_in_latest)
            continue;
        bool is_cpu = row->place.kind == PLACE_CPU;
        start_row(run, is_cpu ? row->place.number : -1, is_cpu ? -1 : row->place.number, row->core,
                  "tick");
        count_report_add_figures(run->report, set, row->latest);
    }
}

/* Of one kind of core, or of everything. The places' columns say how many there were. */
static void add_total(struct run *run, unsigned set, const char *core)
{
    const struct cpu_tallies *tallies = run->tallies->pdata[set];
    guint entries = tallies->roster->entries->len;
    g_autofree struct figure *sums = g_new0(struct figure, entries);
    int cpus = 0, sockets = 0;
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        if (!row->was_counted || (core && g_strcmp0(core, row->core)))
            continue;
        *(row->place.kind == PLACE_CPU ? &cpus : &sockets) += 1;
        for (guint i = 0; i < entries; i++)
            figure_add(&sums[i], row->totals[i]);
    }
    start_row(run, cpus, sockets, core, core ? "subtotal" : "total");
    count_report_add_figures(run->report, set, sums);
}

static void add_totals(struct run *run)
{
    FOR_EACH(struct cpu_tallies, tallies, run->tallies) {
        FOR_EACH(struct pmu, pmu, tallies->pmus)
            if (run->has_cores && pmu->is_core)
                add_total(run, tallies_index, pmu->name);
        add_total(run, tallies_index, NULL);
    }
}

static void add_series(struct run *run)
{
    FOR_EACH(struct cpu_tallies, tallies, run->tallies) {
        FOR_EACH(struct cpu_row, row, tallies->rows) {
            g_autofree char *number = g_strdup_printf("%d", row->place.number);
            bool is_cpu = row->place.kind == PLACE_CPU;
            const char *labels[] = {is_cpu ? number : NULL, is_cpu ? NULL : number, row->core};
            count_report_add_series(run->report, tallies_index, labels, row->totals, row->latest);
        }
    }
}

static bool end_interval(struct run *run, unsigned set, GError **error)
{
    struct cpu_tallies *tallies = run->tallies->pdata[set];
    run->now = pace_now(&run->pace);
    if (!cpu_tallies_read(tallies, error))
        return false;
    FOR_EACH(struct cpu_row, row, tallies->rows) {
        g_autofree char *change = cpu_row_describe_change(row);
        if (change)
            sheet_note(run->report->sheet, "%s", change);
    }
    if (!run->report->is_prometheus)
        add_ticks(run, set);
    else if (run->report->publishes_each_interval)
        add_series(run);
    else
        return true;
    return count_report_flush(run->report, error);
}

static bool start_turn(struct run *run, unsigned set, GError **error)
{
    bool soaks = run->request->soaks;
    FOR_EACH(struct set_column, column, count_report_set(run->report, set)->columns)
        soaks &= (column->pic < 0 && column->kind == SET_COUNT) ||
                 roster_entry(count_report_set(run->report, set)->roster, column->use.events[0])
                         ->spec.mode == EVENT_MODE_KERNEL;
    if (soaks && !(run->soakers = soakers_start(error)))
        return false;
    return cpu_tallies_start(run->tallies->pdata[set], error);
}

static void stop_turn(struct run *run, unsigned set)
{
    cpu_tallies_stop(run->tallies->pdata[set]);
    g_clear_pointer(&run->soakers, soakers_stop);
}

static bool count(struct run *run, GError **error)
{
    const struct request *request = run->request;
    unsigned sets = run->tallies->len;
    if (!start_turn(run, 0, error) || !pace_start(&run->pace, error))
        return false;
    uint64_t due = 0, pass_started_at = 0;
    for (uint64_t done = 0, set = 0;;) {
        due = pace_next(&run->pace, due, request->interval);
        enum pace_news news = pace_wait(&run->pace, due, -1);
        if (!end_interval(run, set, error))
            return false;
        bool rests = request->period && set == sets - 1;
        done += rests || !request->period;
        if (news == PACE_OVER || done == request->count)
            return true;
        if (sets == 1 && !rests)
            continue;
        stop_turn(run, set);
        set = (set + 1) % sets;
        if (rests && pace_wait(&run->pace, pass_started_at += request->period, -1) == PACE_OVER)
            return true;
        if (!start_turn(run, set, error))
            return false;
        /* Each turn gets its whole interval. */
        due = pace_now(&run->pace);
    }
}

static bool count_and_sum(struct run *run, GError **error)
{
    FOR_EACH(struct event_set, set, run->report->sets) {
        struct cpu_tallies *tallies = cpu_tallies_new(set->roster, NULL, error);
        if (!tallies)
            return false;
        g_ptr_array_add(run->tallies, tallies);
    }
    add_columns(run);
    bool has_counted = pace_init(&run->pace, NULL, 0, error) && count(run, error);
    g_clear_pointer(&run->soakers, soakers_stop);
    pace_clear(&run->pace);
    if (has_counted)
        (run->report->is_prometheus ? add_series : add_totals)(run);
    return has_counted;
}

static bool run_request(void *data, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const struct request *request = data;
    struct run run = {.request = request};
    run.report = count_report_open(&request->options, SCOPE_CPUS, print, "cpustat", error);
    if (!run.report)
        return false;
    run.tallies = g_ptr_array_new_with_free_func((GDestroyNotify)cpu_tallies_free);
    bool has_counted = count_and_sum(&run, error);
    g_ptr_array_unref(run.tallies);
    g_free(run.timestamp);
    return count_report_close(run.report, has_counted, error);
}

static bool apply(void *data, int option, const char *argument, GError **error)
{
    struct request *request = data;
    switch (option) {
    case 'T':
        request->timestamp = *argument;
        return g_str_equal(argument, "u") || g_str_equal(argument, "d") ||
               fail(error, "-T takes u or d, not '%s'", argument);
    case 'p':
        return arguments_parse_seconds(argument, "the period", &request->period, error);
    case 's':
        return request->soaks = true;
    default:
        return count_options_apply(&request->options, option, argument, error);
    }
}

static bool finish(void *data, char **operands, GError **error)
{
    struct request *request = data;
    if (!pace_parse_operands(operands, &request->interval, &request->count, error))
        return false;
    unsigned sets = MAX(request->options.sets.specifications->len, 1);
    return !request->period || request->period / sets >= request->interval ||
           fail(error, "the period is shorter than one interval for each set");
}

int command_cpustat(int argc, char **argv)
{
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = COUNT_OPTIONS "T:p:s",
                                         .formats = TABLE_FORMATS,
                                         .extend_help = events_print_all,
                                         .apply = apply,
                                         .finish = finish,
                                         .run = run_request};
    struct request request = {
        .options = count_options_new(), .interval = 5 * SECOND_NS, .count = UINT64_MAX};
    int status = arguments_run(&syntax, &request, argc, argv);
    count_options_clear(&request.options);
    return status;
}
