#include "symbols/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/os.h"

void code_mapping_set_name(struct code_mapping *mapping, char *name)
{
    static const char deleted[] = " (deleted)";
    if (g_str_has_suffix(name, deleted))
        name[strlen(name) - strlen(deleted)] = '\0';
    bool is_file = name[0] == '/' && name[1] != '/'; /* "//anon" is not */
    bool is_special = mapping->is_data ? name[0] == '[' : strcmp(name, "[vdso]") == 0;
    mapping->path = is_file || is_special ? name : NULL;
}

char **code_mapping_candidates(const struct code_mapping *mapping)
{
    char **paths = g_new0(char *, 4), **next = paths;
    if (mapping->task) {
        *next++ = g_strdup_printf("/proc/%d/root%s", mapping->task, mapping->path);
        *next++ = g_strdup_printf("/proc/%d/map_files/%lx-%lx", mapping->task, mapping->start,
                                  mapping->end);
    }
    *next = g_strdup(mapping->path);
    return paths;
}

char *code_mapping_reachable_path(const struct code_mapping *mapping)
{
    if (!mapping->path || mapping->path[0] != '/')
        return NULL;
    g_auto(GStrv) candidates = code_mapping_candidates(mapping);
    struct stat status;
    for (char **path = candidates; *path; path++)
        if (stat(*path, &status) == 0 && status.st_ino == mapping->inode)
            return g_strdup(*path);
    return NULL;
}

/* The number in column `column` after a line's label, or 0. */
static pid_t field_of(const char *text, const char *label, unsigned column)
{
    char *at = text ? strstr(text, label) : NULL;
    if (!at)
        return 0;
    at += strlen(label);
    long number = 0;
    for (unsigned i = 0; i <= column; i++)
        number = *at == '\t' ? strtol(at, &at, 10) : 0;
    return (pid_t)MAX(number, 0);
}

/* How many pid namespaces lie between that of /proc and ours. */
static unsigned namespace_depth(void)
{
    static gsize depth_plus_one;
    if (g_once_init_enter(&depth_plus_one)) {
        g_autofree char *status = os_read_text("/proc/self/status");
        gsize columns = 1;
        while (field_of(status, "\nNSpid:", columns))
            columns++;
        g_once_init_leave(&depth_plus_one, columns);
    }
    return depth_plus_one - 1;
}

pid_t procfs_task(pid_t pid, pid_t tid)
{
    if (namespace_depth() == 0)
        return tid;
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return 0;
    g_autofree char *info = os_read_text("/proc/self/fdinfo/%d", fd);
    close(fd);
    return field_of(info, "\nPid:", 0);
}

static GArray *list_numbers(const char *path)
{
    GArray *numbers = g_array_new(false, false, sizeof(pid_t));
    DIR *directory = os.opendir(path);
    if (!directory)
        return numbers;
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    closedir(directory);
    return numbers;
}

GArray *procfs_processes(void)
{
    GArray *tasks = list_numbers("/proc");
    unsigned depth = namespace_depth();
    if (depth == 0)
        return tasks;
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < tasks->len; i++) {
        pid_t task = g_array_index(tasks, pid_t, i);
        g_autofree char *status = os_read_text("/proc/%d/status", task);
        pid_t pid = field_of(status, "\nNSpid:", depth);
        if (pid && procfs_task(pid, pid) == task) /* or it is in a namespace beside ours */
            g_array_append_val(pids, pid);
    }
    g_array_unref(tasks);
    return pids;
}

GArray *procfs_thread_numbers(pid_t task)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", task);
    return list_numbers(path);
}

pid_t procfs_thread_id(pid_t task, pid_t number)
{
    if (namespace_depth() == 0)
        return number;
    g_autofree char *status = os_read_text("/proc/%d/task/%d/status", task, number);
    return field_of(status, "\nNSpid:", namespace_depth());
}

static void add_threads(GArray *threads, pid_t task)
{
    g_autoptr(GArray) numbers = procfs_thread_numbers(task);
    for (guint i = 0; i < numbers->len; i++) {
        pid_t tid = procfs_thread_id(task, g_array_index(numbers, pid_t, i));
        if (tid)
            g_array_append_val(threads, tid);
    }
}

GArray *procfs_threads_of(const GArray *pids)
{
    GArray *threads = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < pids->len; i++)
        add_threads(threads,
                    procfs_task(g_array_index(pids, pid_t, i), g_array_index(pids, pid_t, i)));
    return threads;
}

GArray *procfs_family(pid_t pid)
{
    g_autoptr(GArray) all = procfs_processes();
    g_autofree pid_t *parents = g_new(pid_t, all->len); /* by their numbers under /proc */
    const pid_t *pids = (pid_t *)all->data;
    for (guint i = 0; i < all->len; i++) {
        g_autofree char *status = os_read_text("/proc/%d/status", procfs_task(pids[i], pids[i]));
        parents[i] = field_of(status, "\nPPid:", 0);
    }
    GArray *family = g_array_append_val(g_array_new(false, false, sizeof(pid_t)), pid);
    for (guint next = 0; next < family->len; next++) {
        pid_t member = g_array_index(family, pid_t, next), task = procfs_task(member, member);
        for (guint i = 0; task && i < all->len; i++)
            if (parents[i] == task && pids[i] != pid)
                g_array_append_val(family, pids[i]);
    }
    return family;
}

pid_t procfs_inner_pid(pid_t pid)
{
    g_autofree char *status = os_read_text("/proc/%d/status", procfs_task(pid, pid));
    unsigned column = 0;
    while (field_of(status, "\nNSpid:", column + 1))
        column++;
    return field_of(status, "\nNSpid:", column);
}

/* A process whose first thread has exited shows its memory only through the others. */
static char *read_maps(pid_t *task)
{
    char *text = os_read_text("/proc/%d/maps", *task);
    if (!text || *text)
        return text;
    g_autoptr(GArray) threads = procfs_thread_numbers(*task);
    if (threads->len < 2)
        return text;
    g_free(text);
    *task = g_array_index(threads, pid_t, 1);
    return os_read_text("/proc/%d/maps", *task);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME */
static bool parse_mapping(char *line, bool wants_data, struct code_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 5) < 5 || (line[3] != 'x' && !wants_data))
        return false;
    mapping->is_data = line[3] != 'x';
    mapping->is_shared = line[4] == 's';
    mapping->offset = strtoull(line + 5, &line, 16);
    line = strchrnul(line + (*line == ' '), ' ');
    mapping->inode = strtoull(line, &line, 10);
    code_mapping_set_name(mapping, line + strspn(line, " "));
    return true;
}

static void clear_mapping(void *mapping)
{
    g_free((char *)((struct code_mapping *)mapping)->path);
}

static GArray *list_mappings(pid_t pid, bool wants_data, GError **error)
{
    pid_t task = procfs_task(pid, pid);
    g_autofree char *text = read_maps(&task);
    if (!text) {
        fail_errno(error, errno == ENOENT ? ESRCH : errno, "cannot read the mappings of process %d",
                   pid);
        return NULL;
    }
    GArray *mappings = g_array_new(false, false, sizeof(struct code_mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct code_mapping mapping = {.task = task};
        if (parse_mapping(line, wants_data, &mapping)) {
            mapping.path = g_strdup(mapping.path);
            g_array_append_val(mappings, mapping);
        }
    }
    return mappings;
}

GArray *procfs_mappings(pid_t pid, GError **error)
{
    return list_mappings(pid, false, error);
}

GArray *procfs_mappings_with_data(pid_t pid, GError **error)
{
    return list_mappings(pid, true, error);
}
