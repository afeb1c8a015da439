/*
 * Probes in libraries that are loaded while tracing. A uprobe on the dynamic linker's debugger hook
 * wakes cpctrace, which matches the open descriptions against the new files and fills in spare rows
 * of the site. A command that cpctrace started is stopped meanwhile, so that no call is missed. Any
 * other process runs on, since a stop would show to its parent.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "providers/pid_site.h"
#include "symbols/dynamic_linker.h"

/* An open description. Its row belongs to no probe, and only shows which clause it runs. */
struct waiter {
    struct user_process *process;
    struct clause *clause;
    const struct description *description;
    uint32_t row;
};

static bool is_stopped_at_loads(const struct catalog *catalog, const struct user_process *process)
{
    return process->pid == catalog->command.pid;
}

static bool hook_linker(struct catalog *catalog, struct user_process *process)
{
    FOR_EACH(struct user_module, module, process->modules) {
        struct user_place place = {.point.role = is_stopped_at_loads(catalog, process)
                                                     ? POINT_LOADS_AND_STOPS
                                                     : POINT_LOADS};
        if (code_reader_find_symbol(module->code, DYNAMIC_LINKER_HOOK, &place.address)) {
            user_place_add(catalog, module, place);
            return true;
        }
    }
    return false;
}

static void add_waiter(struct catalog *catalog, struct waiter waiter, GPtrArray *site_probes)
{
    struct probe stand_in = {.parts = {"", "", "", ""}, .clauses = arena_list(catalog->arena)};
    g_ptr_array_add(stand_in.clauses, waiter.clause);
    waiter.row = site_probes->len;
    g_ptr_array_add(site_probes, arena_copy(catalog->arena, &stand_in, sizeof stand_in));
    g_ptr_array_add(catalog->user_site->waiters,
                    arena_copy(catalog->arena, &waiter, sizeof waiter));
}

void late_probes_plan(struct catalog *catalog, GPtrArray *site_probes)
{
    struct user_site *user = catalog->user_site;
    user->waiters = arena_list(catalog->arena);
    FOR_EACH(struct user_process, process, catalog->user_processes) {
        if (g_hash_table_size(process->open_descriptions) == 0 || !hook_linker(catalog, process))
            continue;
        FOR_EACH(struct clause, clause, catalog->program->clauses)
            FOR_EACH(struct description, description, clause->descriptions)
                if (g_hash_table_contains(process->open_descriptions, description))
                    add_waiter(catalog, (struct waiter){process, clause, description, 0},
                               site_probes);
    }
    if (user->waiters->len == 0)
        return;
    /* A site with a single probe would get no rows. */
    if (site_probes->len == 1)
        g_ptr_array_add(site_probes, site_probes->pdata[0]);
    /* A running process may load something before the hook is in. */
    user->changes_seen = UINT64_MAX;
    user->next_row = site_probes->len;
    g_ptr_array_set_size(site_probes, (gint)(site_probes->len + LATE_ROWS));
}

static void close_pipe(void *ends)
{
    close(((int *)ends)[0]);
    close(((int *)ends)[1]);
}

/*
 * When one end of a pipe closes, the kernel signals the owner of the other. So the command gets a
 * SIGCONT however cpctrace dies, and gets it after the hook has gone: the kernel releases a dead
 * process's descriptors from the highest down.
 */
static bool promise_to_continue(struct catalog *catalog, pid_t pid, GError **error)
{
    int *ends = arena_alloc(catalog->arena, 2 * sizeof *ends);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, errno, "cannot make a pipe");
    catalog_keep(catalog, ends, close_pipe);
    for (int i = 0; i < 2; i++)
        if (fcntl(ends[i], F_SETOWN, pid) != 0 || fcntl(ends[i], F_SETSIG, SIGCONT) != 0 ||
            fcntl(ends[i], F_SETFL, O_ASYNC) != 0)
            return fail_errno(error, errno, "cannot arrange for process %d to be continued", pid);
    return true;
}

bool late_probes_prepare(struct catalog *catalog, GError **error)
{
    FOR_EACH(struct waiter, waiter, catalog->user_site->waiters)
        if (is_stopped_at_loads(catalog, waiter->process))
            return promise_to_continue(catalog, waiter->process->pid, error);
    return true;
}

static uint8_t *row_at(const struct catalog *catalog, uint32_t index)
{
    const struct site *site = catalog->user_site->site;
    return catalog->state + site->first_row + (size_t)index * site->row_size;
}

static bool give_row(struct catalog *catalog, struct probe *probe)
{
    struct user_site *user = catalog->user_site;
    struct probe_row row = {.id = probe->id};
    if (user->next_row == user->site->probes->len)
        return false;
    for (int part = 0; part < PART_COUNT; part++) {
        size_t length = strnlen(probe->parts[part], catalog->program->options->strsize);
        row.parts[part] = user_site_allocate(user, length + 1);
        if (!row.parts[part])
            return false;
        memcpy(catalog->state + row.parts[part], probe->parts[part], length);
    }
    struct user_probe *own = probe->data;
    own->has_row = true;
    own->row = user->next_row++;
    memcpy(row_at(catalog, own->row), &row, sizeof row);
    probe->clauses = arena_list(catalog->arena);
    return true;
}

static void enable_matches(struct catalog *catalog, const struct waiter *waiter)
{
    g_ptr_array_set_size(catalog->matches, 0);
    provider_pid.provide(catalog, waiter->description, NULL);
    provider_usdt.provide(catalog, waiter->description, NULL);
    FOR_EACH(struct probe, probe, catalog->matches) {
        const struct user_probe *own = probe->data;
        if (!own->has_row && !give_row(catalog, probe)) {
            diagnose("skipping %s and what follows it: there is no more room for probes that come "
                     "late; name the library, or fewer functions",
                     probe_name(catalog->arena, probe));
            return;
        }
        g_ptr_array_add(probe->clauses, waiter->clause);
        for (size_t i = sizeof(struct probe_row); i < catalog->user_site->site->row_size; i++)
            row_at(catalog, own->row)[i] |= row_at(catalog, waiter->row)[i];
    }
}

static void follow_process(struct catalog *catalog, struct user_process *process)
{
    /* It fails if the process is gone, and then nothing is left to probe. */
    if (!user_process_scan(catalog, process, NULL) || process->settled == process->modules->len)
        return;
    FOR_EACH(struct waiter, waiter, catalog->user_site->waiters)
        if (waiter->process == process)
            enable_matches(catalog, waiter);
    FOR_EACH(struct user_module, module, process->modules) {
        g_autoptr(GError) error = NULL;
        if (module->places->len == 0)
            continue;
        if (!user_site_attach(catalog, module, &error))
            diagnose("the probes in %s will not fire: %s", module->name, error->message);
        else if (!is_stopped_at_loads(catalog, process))
            diagnose("process %d has loaded %s; calls made before its probes were enabled just now "
                     "are not counted",
                     process->pid, module->name);
    }
    process->settled = process->modules->len;
}

/* Once is no proof: in a process that is exiting, the first thread need not be the last. */
static void tell_if_leaderless(struct user_process *process)
{
    enum { PROOF = 2 };
    g_autoptr(GError) error = NULL;
    if (process->checks_without_leader < PROOF && !user_process_check_leader(process, &error) &&
        ++process->checks_without_leader == PROOF)
        diagnose("%s: its probes may have stopped firing", error->message);
}

void user_probes_check(struct catalog *catalog)
{
    FOR_EACH(struct user_process, process, catalog->user_processes)
        tell_if_leaderless(process);
}

void user_probes_follow(struct catalog *catalog)
{
    struct user_site *user = catalog->user_site;
    uint64_t changes = ((volatile struct control *)catalog->state)->library_changes;
    if (!user || changes == user->changes_seen)
        return;
    user->changes_seen = changes;
    FOR_EACH(struct user_process, process, catalog->user_processes) {
        if (g_hash_table_size(process->open_descriptions) == 0)
            continue;
        follow_process(catalog, process);
        if (is_stopped_at_loads(catalog, process))
            kill(process->pid, SIGCONT);
    }
}
