#include "symbols/spaces.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/os.h"
#include "symbols/history.h"
#include "symbols/sideband.h"
#include "symbols/worker.h"

struct spaces {
    struct worker watcher;
    GPtrArray *named; /* the modules that places point at */

    GMutex lock; /* over all that follows */
    struct sideband *sideband;
    struct modules *modules;
    struct history *history;
    uint64_t known_up_to, code_changed_at;
    bool is_lazy, wants_data;
    bool must_list_processes;
    GArray *unseen; /* pids that may need a snapshot; the last is the most urgent */
    uint64_t gaps, lost_records;
    GHashTable *refusals; /* pid to the GError of a snapshot that could not be taken */
    GError *refusal;      /* one of those that has cost a name */
    file_notice *notice;
    void *notice_data;
};

static struct region region_of(struct spaces *spaces, const struct code_mapping *mapping)
{
    return (struct region){.start = mapping->start,
                           .end = mapping->end,
                           .offset = mapping->offset,
                           .module = modules_get(spaces->modules, mapping)};
}

static void apply_map(struct spaces *spaces, const struct change *change)
{
    struct region region = region_of(spaces, &change->mapping);
    history_map(spaces->history, change->pid, change->time, region);
    if (spaces->notice && region.module->binary && !region.module->is_announced) {
        region.module->is_announced = region.module->lingers = true;
        spaces->notice(region.module->binary, true, spaces->notice_data);
    }
}

static void apply_change(const struct change *change, void *data)
{
    struct spaces *spaces = data;
    if (change->kind != CHANGE_EXIT && !change->mapping.is_data)
        spaces->code_changed_at = change->time;
    switch (change->kind) {
    case CHANGE_MAP:
        apply_map(spaces, change);
        break;
    case CHANGE_EXEC:
        history_exec(spaces->history, change->pid, change->time);
        break;
    case CHANGE_FORK:
        history_fork(spaces->history, change->pid, change->time, change->parent);
        if (!history_is_complete(spaces->history, change->pid)) {
            g_array_append_val(spaces->unseen, change->pid);
            worker_wake(&spaces->watcher);
        }
        break;
    case CHANGE_EXIT:
        history_exit(spaces->history, change->pid);
        break;
    case CHANGE_LOST:
        history_gap(spaces->history, change->lost_since, change->time);
        spaces->gaps++;
        spaces->lost_records += change->lost_count;
        spaces->must_list_processes = true;
        worker_wake(&spaces->watcher);
        break;
    }
}

static void catch_up(struct spaces *spaces)
{
    spaces->known_up_to = os_now();
    sideband_read(spaces->sideband, spaces->known_up_to, apply_change, spaces);
}

/* Lets go of the lock while it reads: the kernel may make us wait for the process's own. */
static void take_snapshot(struct spaces *spaces, pid_t pid)
{
    g_autoptr(GError) error = NULL;
    uint64_t gaps = spaces->gaps;
    g_mutex_unlock(&spaces->lock);
    g_autoptr(GArray) mappings =
        (spaces->wants_data ? procfs_mappings_with_data : procfs_mappings)(pid, &error);
    g_mutex_lock(&spaces->lock);
    if (error && error->code != ESRCH)
        g_hash_table_insert(spaces->refusals, GINT_TO_POINTER(pid), g_steal_pointer(&error));
    catch_up(spaces);
    if (spaces->gaps != gaps)
        return;
    g_autoptr(GArray) regions = g_array_new(false, false, sizeof(struct region));
    for (guint i = 0; mappings && i < mappings->len; i++) {
        struct region region = region_of(spaces, &g_array_index(mappings, struct code_mapping, i));
        g_array_append_val(regions, region);
    }
    history_snapshot(spaces->history, pid, regions);
}

/* Returns whether there is more to do. */
static bool do_some_work(struct spaces *spaces)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    catch_up(spaces);
    if (spaces->must_list_processes && !spaces->is_lazy) {
        spaces->must_list_processes = false;
        g_autoptr(GArray) pids = procfs_processes();
        g_array_prepend_vals(spaces->unseen, pids->data, pids->len);
    }
    if (spaces->unseen->len == 0)
        return false;
    /* The youngest first: they are the likeliest to exit soon. */
    pid_t pid = g_array_index(spaces->unseen, pid_t, spaces->unseen->len - 1);
    g_array_set_size(spaces->unseen, spaces->unseen->len - 1);
    if (!history_is_complete(spaces->history, pid))
        take_snapshot(spaces, pid);
    return true;
}

static void *watch(void *data)
{
    struct spaces *spaces = data;
    while (worker_continues(&spaces->watcher))
        if (!do_some_work(spaces))
            sideband_wait(spaces->sideband, spaces->watcher.wake_fd);
    return NULL;
}

static struct spaces *start(const GArray *threads, bool is_lazy, bool wants_data, GError **error)
{
    struct sideband *sideband = sideband_open(threads, wants_data, error);
    if (!sideband)
        return NULL;
    struct spaces *spaces = g_new0(struct spaces, 1);
    g_mutex_init(&spaces->lock);
    spaces->sideband = sideband;
    spaces->is_lazy = is_lazy;
    spaces->wants_data = wants_data;
    spaces->named = g_ptr_array_new();
    spaces->modules = modules_new();
    spaces->history = history_new();
    spaces->unseen = g_array_new(false, false, sizeof(pid_t));
    spaces->refusals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_error_free);
    spaces->must_list_processes = true;
    if (worker_start(&spaces->watcher, watch, spaces, error))
        return spaces;
    spaces_free(spaces);
    return NULL;
}

struct spaces *spaces_watch(GError **error)
{
    return start(NULL, false, false, error);
}

struct spaces *spaces_watch_lazily(GError **error)
{
    return start(NULL, true, false, error);
}

struct spaces *spaces_watch_some(const GArray *threads, bool wants_data, GError **error)
{
    return start(threads, threads, wants_data, error);
}

void spaces_free(struct spaces *spaces)
{
    if (!spaces)
        return;
    worker_stop(&spaces->watcher);
    sideband_close(spaces->sideband);
    history_free(spaces->history);
    modules_free(spaces->modules);
    g_ptr_array_unref(spaces->named);
    g_array_unref(spaces->unseen);
    g_hash_table_unref(spaces->refusals);
    g_clear_error(&spaces->refusal);
    g_mutex_clear(&spaces->lock);
    g_free(spaces);
}

/* With the lock held. */
static struct module *find_module(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                                  uint64_t *offset)
{
    if (time > spaces->known_up_to)
        catch_up(spaces);
    const struct region *region = history_find(spaces->history, pid, time, address);
    if (!region && pid > 0 && !history_is_complete(spaces->history, pid)) {
        take_snapshot(spaces, pid);
        region = history_find(spaces->history, pid, time, address);
    }
    if (!region) {
        if (!spaces->refusal)
            g_hash_table_steal_extended(spaces->refusals, GINT_TO_POINTER(pid), NULL,
                                        (void **)&spaces->refusal);
        return NULL;
    }
    *offset = address - region->start + region->offset;
    return region->module;
}

static const char *lend_name(struct spaces *spaces, struct module *module)
{
    if (!module->is_named) {
        module->is_named = module->lingers = true;
        module->users++;
        g_ptr_array_add(spaces->named, module);
    }
    return module->name;
}

bool spaces_find(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                 struct place *place)
{
    *place = (struct place){0};
    uint64_t offset;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    struct module *module = find_module(spaces, pid, time, address, &offset);
    if (!module || !module->name) /* anonymous */
        return false;
    place->module = lend_name(spaces, module);
    if (module->binary && binary_address_at(module->binary, offset, &place->link_address))
        place->binary = module->binary;
    return true;
}

bool spaces_find_data(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                      struct place *place)
{
    *place = (struct place){0};
    uint64_t offset;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    struct module *module = find_module(spaces, pid, time, address, &offset);
    if (!module)
        return false;
    place->module = module->name ? lend_name(spaces, module) : "[anon]";
    /* Variables that start as zero lie in anonymous memory, after their file's mappings. */
    const char *file = *place->module == '[' ? NULL : module->name;
    const struct region *code = history_find_code_near(spaces->history, pid, time, address, file);
    if (code && binary_address_beside(code->module->binary, code->offset, code->end - code->start,
                                      address - code->start, &place->link_address)) {
        place->module = lend_name(spaces, code->module);
        place->binary = code->module->binary;
    }
    return true;
}

/* Looking for what is nowhere brings the process's history up to date. */
static void learn(struct spaces *spaces, pid_t pid, uint64_t time)
{
    find_module(spaces, pid, time, 0, &(uint64_t){0});
}

void spaces_learn(struct spaces *spaces, pid_t pid)
{
    uint64_t now = os_now();
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    learn(spaces, pid, now);
}

const char *spaces_program(struct spaces *spaces, pid_t pid, uint64_t time)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    learn(spaces, pid, time);
    const struct region *region = history_find_program(spaces->history, pid, time);
    return region ? lend_name(spaces, region->module) : NULL;
}

bool spaces_are_steady(struct spaces *spaces, uint64_t since, uint64_t until)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    if (until > spaces->known_up_to)
        catch_up(spaces);
    return spaces->code_changed_at < since;
}

bool spaces_resolve(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                    struct place *place)
{
    if (!spaces_find(spaces, pid, time, address, place))
        return false;
    if (place->binary)
        binary_name_place(place);
    return true;
}

bool spaces_locate(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                   struct binary **binary, uint64_t *offset)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    const struct module *module = find_module(spaces, pid, time, address, offset);
    *binary = module && module->binary ? binary_ref(module->binary) : NULL;
    return module && !module->is_missing && !module->is_data;
}

struct binary *spaces_own_libc(struct spaces *spaces)
{
    struct binary *binary;
    uint64_t offset;
    spaces_locate(spaces, getpid(), os_now(), (uintptr_t)qsort, &binary, &offset);
    return binary;
}

void spaces_announce(struct spaces *spaces, file_notice *notice, void *data)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    spaces->notice = notice;
    spaces->notice_data = data;
}

static void announce_end(struct module *module, void *data)
{
    struct spaces *spaces = data;
    if (spaces->notice && module->binary)
        spaces->notice(module->binary, false, spaces->notice_data);
}

void spaces_take_back_places(struct spaces *spaces)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    for (guint i = 0; i < spaces->named->len; i++) {
        struct module *module = spaces->named->pdata[i];
        module->is_named = false;
        module->users--;
    }
    g_ptr_array_set_size(spaces->named, 0);
}

void spaces_forget_before(struct spaces *spaces, uint64_t time)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    catch_up(spaces);
    history_forget_before(spaces->history, time);
    modules_sweep(spaces->modules, announce_end, spaces);
}

char *spaces_next_warning(struct spaces *spaces)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spaces->lock);
    uint64_t lost = spaces->lost_records;
    spaces->lost_records = 0;
    if (lost)
        return g_strdup_printf("%lu records of process mappings were lost; user addresses from "
                               "that time may have no names",
                               lost);
    g_autoptr(GError) refusal = g_steal_pointer(&spaces->refusal);
    if (refusal)
        return g_strdup_printf("some user addresses have no names: %s", refusal->message);
    for (guint i = 0; i < spaces->named->len; i++) {
        struct module *module = spaces->named->pdata[i];
        g_autoptr(GError) trouble = module->binary ? binary_take_trouble(module->binary)
                                                   : g_steal_pointer(&module->trouble);
        if (trouble)
            return g_strdup_printf("no names in %s: %s", module->name, trouble->message);
    }
    return NULL;
}
