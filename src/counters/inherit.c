#include "counters/inherit.h"

#include <errno.h>
#include <time.h>

#include "os/os.h"

int inherit_open_outlet(int cpu, uint32_t wake_up_bytes)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = wake_up_bytes,
    };
    return os.perf_event_open(&attr, 0, cpu, -1);
}

static void close_event(void *fd)
{
    os.close(*(int *)fd);
}

static GArray *fail_thread(pid_t thread, GError **error)
{
    if (errno == EACCES || errno == EPERM)
        fail(error,
             "no permission to sample thread %d: it is another user's, or changed its "
             "credentials; run as root",
             thread);
    else
        fail_errno(error, errno, "cannot sample thread %d%s", thread,
                   errno == EMFILE ? " (raise `ulimit -n`)" : "");
    return NULL;
}

GArray *inherit_open(struct perf_event_attr attr, const GArray *threads, int cpu, int outlet_fd,
                     GError **error)
{
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(fds, close_event);
    attr.inherit = attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    for (guint i = 0; i < threads->len; i++) {
        pid_t thread = g_array_index(threads, pid_t, i);
        int fd = os.perf_event_open(&attr, thread, cpu, -1);
        if (fd < 0 && errno == ESRCH)
            continue;
        if (fd >= 0)
            g_array_append_val(fds, fd);
        if (fd < 0 || os.ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, outlet_fd) != 0)
            return fail_thread(thread, error);
    }
    return g_steal_pointer(&fds);
}
