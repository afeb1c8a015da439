#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

static int real_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}

static int real_ioctl(int fd, unsigned long request, uintptr_t argument)
{
    return ioctl(fd, request, argument);
}

static void *real_mmap(int fd, size_t size, off_t offset)
{
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    return address == MAP_FAILED ? NULL : address;
}

static int real_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct os os = {
    .perf_event_open = real_perf_event_open,
    .ioctl = real_ioctl,
    .read = read,
    .mmap = real_mmap,
    .munmap = munmap,
    .close = close,
    .open = real_open,
    .opendir = opendir,
};

GString *os_read_bytes(const char *path)
{
    int fd = os.open(path);
    if (fd < 0)
        return NULL;
    GString *bytes = g_string_new(NULL);
    char block[16384];
    ssize_t length;
    while ((length = os.read(fd, block, sizeof block)) > 0)
        g_string_append_len(bytes, block, length);
    int cause = errno;
    os.close(fd);
    if (length < 0)
        g_string_free(g_steal_pointer(&bytes), true);
    errno = cause;
    return bytes;
}

char *os_read_text(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, args);
    va_end(args);

    GString *text = os_read_bytes(path);
    return text ? g_strchomp(g_string_free(text, false)) : NULL;
}

int64_t os_read_number(const char *path, int64_t otherwise)
{
    g_autofree char *text = os_read_text("%s", path);
    gint64 number;
    return text && g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL)
               ? number
               : otherwise;
}

GPtrArray *os_list_directory(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, args);
    va_end(args);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    DIR *directory = os.opendir(path);
    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(directory);
    g_ptr_array_sort(names, text_compare_indirect);
    return names;
}

GArray *os_parse_cpu_list(const char *list)
{
    GArray *cpus = g_array_new(false, false, sizeof(int));
    while (g_ascii_isdigit(*list)) {
        char *end;
        int first = (int)strtol(list, &end, 10);
        int last = *end == '-' ? (int)strtol(end + 1, &end, 10) : first;
        for (int cpu = first; cpu <= last; cpu++)
            g_array_append_val(cpus, cpu);
        list = end + (*end == ',');
    }
    return cpus;
}

bool os_cpu_list_has(const GArray *cpus, int cpu)
{
    for (guint i = 0; i < cpus->len; i++)
        if (g_array_index(cpus, int, i) == cpu)
            return true;
    return false;
}

static GArray *read_cpu_list(const char *path, GError **error)
{
    g_autofree char *list = os_read_text("%s", path);
    if (!list) {
        fail_errno(error, errno, "cannot read %s", path);
        return NULL;
    }
    return os_parse_cpu_list(list);
}

GArray *os_online_cpus(GError **error)
{
    return read_cpu_list("/sys/devices/system/cpu/online", error);
}

int os_cpu_limit(GError **error)
{
    g_autoptr(GArray) cpus = read_cpu_list("/sys/devices/system/cpu/possible", error);
    if (!cpus)
        return -1;
    return cpus->len ? g_array_index(cpus, int, cpus->len - 1) + 1 : 1;
}

uint64_t os_pid_namespace(void)
{
    const ino_t initial = 0xEFFFFFFC;
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != initial ? status.st_ino : 0;
}

uint64_t os_read_clock(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec : 0;
}

uint64_t os_now(void)
{
    return os_read_clock(CLOCK_MONOTONIC);
}

void os_close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

void os_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void do_nothing(int number)
{
    (void)number;
}

/* Unlike blocking or ignoring, a handler is not passed on to the programs that are started. */
void os_survive_failed_writes(void)
{
    static const int signals[] = {SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            signal(signals[i], do_nothing);
}

int os_catch_signals(GError **error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
        signal(SIGHUP, SIG_DFL);
        sigaddset(&signals, SIGHUP);
    }
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0)
        fail_errno(error, errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return fd;
}

bool os_is_shortage(int cause)
{
    return cause == ENOMEM || cause == EMFILE || cause == ENFILE;
}

static GError *first_shortage;

void os_note_shortage(const GError *error)
{
    if (!error || !os_is_shortage(error->code))
        return;
    GError *copy = g_error_copy(error);
    if (!g_atomic_pointer_compare_and_exchange(&first_shortage, NULL, copy))
        g_error_free(copy);
}

void os_note_trial(int cause, const char *what)
{
    g_autoptr(GError) error = NULL;
    if (os_is_shortage(cause))
        fail_errno(&error, cause, "cannot try %s", what);
    os_note_shortage(error);
    errno = cause;
}

bool os_check_trials(GError **error)
{
    GError *shortage = __atomic_exchange_n(&first_shortage, NULL, __ATOMIC_ACQ_REL);
    if (!shortage)
        return true;
    g_clear_error(error);
    g_propagate_error(error, shortage);
    return false;
}
