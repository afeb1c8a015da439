#include "loader/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/os.h"

#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"

enum {
    ATTACH_UPROBE_MULTI = 48,
    KERNEL_ENOTSUPP = 524,
    SEMAPHORE_SHIFT = 32, /* in a perf event's config */
    PATH_SIZE = 32,
};

/* BPF_LINK_CREATE's argument, which is newer than the headers that we build with. */
struct multi_link {
    uint32_t program_fd, target_fd, attach_type, flags;
    uint64_t path, offsets, semaphores, cookies;
    uint32_t count, uprobe_flags;
    int32_t pid;
    uint32_t padding;
};

static int create_multi_link(struct multi_link link)
{
    link.attach_type = ATTACH_UPROBE_MULTI;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
}

static int refusal_of(struct multi_link link)
{
    int cause = create_multi_link(link) < 0 ? errno : 0;
    os_note_trial(cause, "uprobes");
    return cause;
}

/*
 * A kernel with uprobe_multi gets as far as finding that "/" is no file. Its first versions took
 * the pid for one thread's; the change that mended that also made a negative one invalid.
 */
static bool try_multi_link(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (int)ATTACH_UPROBE_MULTI);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, 2, &options);
    if (program < 0) {
        os_note_trial(errno, "uprobes");
        return false;
    }
    uint64_t offset = 0;
    struct multi_link link = {
        .program_fd = program, .path = (uintptr_t) "/", .offsets = (uintptr_t)&offset, .count = 1};
    bool exists = refusal_of(link) == EBADF;
    link.pid = -1;
    bool covers_threads = exists && refusal_of(link) == EINVAL;
    close(program);
    return covers_threads;
}

static bool has_multi_link(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = try_multi_link();
    return answer;
}

struct program_kind uprobes_program_kind(void)
{
    return (struct program_kind){.type = BPF_PROG_TYPE_KPROBE,
                                 .attach_type = has_multi_link() ? ATTACH_UPROBE_MULTI : 0};
}

static int link_all(struct uprobe_request request, const char *path)
{
    size_t count = request.count;
    g_autofree uint64_t *columns = g_new(uint64_t, 3 * count);
    for (size_t i = 0; i < count; i++) {
        columns[i] = request.uprobes[i].offset;
        columns[count + i] = request.uprobes[i].semaphore;
        columns[2 * count + i] = request.uprobes[i].cookie;
    }
    return create_multi_link((struct multi_link){
        .program_fd = request.program_fd,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)columns,
        .semaphores = (uintptr_t)(columns + count),
        .cookies = (uintptr_t)(columns + 2 * count),
        .count = count,
        .pid = request.pid,
    });
}

/* The event follows one task, but its program runs for all that share the task's memory. */
static int link_one(struct uprobe_request request, const char *path)
{
    static int64_t type = -1;
    if (type < 0 && (type = os_read_number(UPROBE_PMU_TYPE, -1)) < 0)
        return -1;
    struct perf_event_attr attr = {
        .type = (uint32_t)type,
        .size = sizeof attr,
        .config = request.uprobes->semaphore << SEMAPHORE_SHIFT,
        .uprobe_path = (uintptr_t)path,
        .probe_offset = request.uprobes->offset,
    };
    int event = os.perf_event_open(&attr, request.pid, -1, -1);
    if (event < 0)
        return -1;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request.uprobes->cookie);
    int link = bpf_link_create(request.program_fd, event, BPF_PERF_EVENT, &options);
    int cause = errno;
    os.close(event); /* the link holds it */
    errno = cause;
    return link;
}

static bool explain(int cause, pid_t pid, GError **error)
{
    if (cause == EMFILE && !has_multi_link())
        return fail(error, "this kernel needs a descriptor for each probed instruction, and there "
                           "are too few; raise ulimit -Hn, enable fewer probes, or use Linux 6.10");
    if (cause == ESRCH)
        return fail_errno(error, cause, "process %d, or its first thread, has exited", pid);
    if (access(UPROBE_PMU_TYPE, F_OK) != 0 && !has_multi_link())
        return fail(error, "this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS");
    if (cause == EACCES || cause == EPERM)
        return fail(error,
                    "the kernel does not allow uprobes in process %d; they need root, or "
                    "CAP_SYS_ADMIN",
                    pid);
    return fail_errno(error, cause, "the kernel cannot put uprobes in process %d", pid);
}

static bool is_about_instruction(int cause)
{
    return cause == KERNEL_ENOTSUPP || cause == EOPNOTSUPP || cause == ENOEXEC || cause == EINVAL;
}

/* One refused instruction fails a whole link, so then each half is tried by itself. */
static bool attach_some(struct loader *loader, struct uprobe_request request, const char *path,
                        GError **error)
{
    if (request.count == 1 || has_multi_link()) {
        int link = (has_multi_link() ? link_all : link_one)(request, path);
        if (link >= 0) {
            loader_hold_link(loader, link);
            return true;
        }
        if (!is_about_instruction(errno))
            return explain(errno, request.pid, error);
    }
    if (request.count == 1)
        return request.uprobes->is_refused = true;
    struct uprobe_request first = request, second = request;
    first.count /= 2;
    second.uprobes += first.count;
    second.count -= first.count;
    return attach_some(loader, first, path, error) && attach_some(loader, second, path, error);
}

bool uprobes_attach(struct loader *loader, struct uprobe_request request, GError **error)
{
    char path[PATH_SIZE];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", request.file_fd);
    return request.count == 0 || attach_some(loader, request, path, error);
}
