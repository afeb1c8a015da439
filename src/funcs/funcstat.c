#include "funcs/funcstat.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "funcs/launch.h"
#include "funcs/probes.h"
#include "funcs/report.h"
#include "funcs/server.h"
#include "funcs/sites.h"
#include "os/os.h"

struct run {
    const struct funcstat_request *request;
    struct measures measures;
    struct inventory inventory;
    struct launch launch;
    struct tallies tallies;
    GError *late_failure; /* told after the table */
    GError *probe_failure;
};

static bool prepare(struct run *run, GError **error)
{
    const struct funcstat_request *request = run->request;
    struct inventory *inventory = &run->inventory;
    if (!request->command)
        run->launch = (struct launch){.target = target_watch(request->pid, error),
                                      .obstacle = "the process was running already"};
    else if (!launch_command(&run->launch, request->command, &run->measures, error))
        return false;
    if (!run->launch.target)
        return false;
    /* Each module takes descriptors. The command is forked by now, and keeps its limit. */
    os_raise_file_limit();
    bool may_load_more = run->launch.shared && request->module_globs->len > 0;
    if (!inventory_scan(inventory, target_pid(run->launch.target), error) ||
        (!may_load_more && !inventory_check(inventory, error))) {
        target_blame(run->launch.target, error);
        return false;
    }
    FOR_EACH(struct candidate, function, inventory->functions)
        if (run->launch.obstacle)
            function->unpatchable = run->launch.obstacle;
    FOR_EACH(struct code_module, module, inventory->modules)
        sites_plan(inventory, module);
    return true;
}

/* The terminal signals the command itself. What is sent to cpctrace alone is passed on. */
static void wait_for_command(struct target *target, const sigset_t *signals)
{
    struct pollfd watched[] = {{target_fd(target), POLLIN, 0},
                               {signalfd(-1, signals, SFD_CLOEXEC), POLLIN, 0}};
    while (!watched[0].revents) {
        struct signalfd_siginfo info;
        if (poll(watched, G_N_ELEMENTS(watched), -1) > 0 && !watched[0].revents &&
            read(watched[1].fd, &info, sizeof info) == sizeof info && info.ssi_code != SI_KERNEL)
            kill(target_pid(target), (int)info.ssi_signo);
    }
    close(watched[1].fd);
}

/* That the kernel refuses them is a note in the table. That something ran out is a failure. */
static bool can_do_without_probes(const struct run *run, GError **error)
{
    const GError *failure = run->probe_failure;
    if (failure && !run->request->command)
        return fail(error, "-p needs the kernel's probes: %s", failure->message);
    if (failure && (os_is_shortage(failure->code) || failure->code == ENOSPC))
        return fail(error, "the probes failed: %s", failure->message);
    return true;
}

static bool measure(struct run *run, int *status, GError **error)
{
    struct target *target = run->launch.target;
    struct agent_shared *shared = run->launch.shared;
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        sigaddset(&signals, *number);
    if (run->request->command)
        sigprocmask(SIG_BLOCK, &signals, NULL);

    struct probing *probing =
        run->request->avoids_probes ? NULL : probing_plan(&run->inventory, &run->measures);
    struct moment start = moment_now();
    struct server *server = shared ? server_start(&run->inventory, shared, error) : NULL;
    bool is_served = server || !shared;
    bool has_probed = is_served && probing && probing_run(probing, target, &run->probe_failure);
    bool was_cut_short = has_probed && run->request->command &&
                         poll(&(struct pollfd){target_fd(target), POLLIN, 0}, 1, 0) == 0;
    bool has_run = is_served && can_do_without_probes(run, error) && target_release(target, error);
    if (has_run && run->request->command) {
        wait_for_command(target, &signals);
        *status = target_wait(target);
    }
    struct moment end = moment_now();
    if (server) {
        server_stop(server);
        tallies_harvest(&run->tallies, shared, start, end, &run->late_failure);
    }
    if (probing)
        probing_finish(probing, &run->tallies, run->probe_failure);
    if (was_cut_short)
        g_ptr_array_add(run->inventory.notices,
                        "A signal stopped the kernel's probes before the program ended.");
    return has_run;
}

static bool check_outcome(struct run *run, GError **error)
{
    if (run->late_failure) {
        g_propagate_error(error, g_steal_pointer(&run->late_failure));
        return false;
    }
    bool has_measured = false, was_killed = false;
    FOR_EACH(struct candidate, function, run->inventory.functions)
        has_measured |= function->method != METHOD_NONE;
    g_autofree char *end =
        run->request->command ? target_describe_end(run->launch.target, &was_killed) : NULL;
    if (was_killed && !has_measured)
        return fail(error, "%s before measuring could begin", end);
    if (run->launch.shared && !run->launch.shared->is_started)
        return fail(error,
                    "the agent did not start in the program; it needs %zu MB of address "
                    "space (`ulimit -v`)",
                    sizeof *run->launch.shared >> 20);
    if (!inventory_check(&run->inventory, error))
        return false;
    if (!has_measured && run->probe_failure)
        return fail(error, "no function could be measured: %s", run->probe_failure->message);
    return has_measured || fail(error, "no function could be measured; the table has the reasons");
}

static bool measure_and_print(struct run *run, const struct print_options *print, int *status,
                              GError **error)
{
    struct printer *printer = printer_open(print, error);
    if (!printer)
        return false;
    /* With no function at all there is no table, and an earlier file stays. */
    bool has_measured = measure(run, status, error) &&
                        (run->inventory.functions->len > 0 || check_outcome(run, error));
    if (has_measured) {
        struct sheet *sheet = report_sheet(&run->tallies, print_format_is(print, "text"));
        printer_add(printer, sheet);
        sheet_free(sheet);
    }
    return printer_close(printer, has_measured ? error : NULL) && has_measured;
}

bool funcstat_run(const struct funcstat_request *request, const struct print_options *print,
                  int *status, GError **error)
{
    struct run run = {.request = request};
    inventory_init(&run.inventory, request);
    tallies_init(&run.tallies, &run.inventory, &run.measures);
    bool succeeded = measures_choose(&run.measures, request->events, error) &&
                     prepare(&run, error) && measure_and_print(&run, print, status, error) &&
                     check_outcome(&run, error);
    succeeded = os_check_trials(error) && succeeded;
    g_clear_error(&run.late_failure);
    g_clear_error(&run.probe_failure);
    launch_clear(&run.launch);
    inventory_clear(&run.inventory);
    measures_clear(&run.measures);
    return succeeded;
}
