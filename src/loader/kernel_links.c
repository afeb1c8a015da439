#include "loader/kernel_links.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/os.h"

#define KPROBE_PMU "/sys/bus/event_source/devices/kprobe/type"

enum { KPROBE_CONFIG_RETURN = 1, LONGEST_MODULE_NAME = 64 };

static int load_trial(struct program_kind kind, bool reads_cookie)
{
    const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = kind.attach_type,
                .attach_btf_id = kind.attach_btf_id, .attach_btf_obj_fd = kind.attach_btf_fd);
    int fd = bpf_prog_load(kind.type, "cpctrace", "GPL", code + !reads_cookie,
                           G_N_ELEMENTS(code) - !reads_cookie, &options);
    if (fd < 0)
        os_note_trial(errno, "a BPF program");
    return fd;
}

bool kernel_takes_program(struct program_kind kind)
{
    int fd = load_trial(kind, false);
    return fd >= 0 && close(fd) == 0;
}

bool kernel_takes_fentry(const struct btf *btf)
{
    return kernel_takes_program((struct program_kind){
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = BPF_TRACE_FENTRY,
        .attach_btf_id = btf__find_by_name_kind(btf, "vfs_read", BTF_KIND_FUNC)});
}

bool kernel_has_tracepoint_cookies(void)
{
    int fd = load_trial((struct program_kind){.type = BPF_PROG_TYPE_RAW_TRACEPOINT}, true);
    return fd >= 0 && close(fd) == 0;
}

/* A kernel that has them objects to the empty list; one that does not, to the request. */
bool kernel_has_bulk_kprobes(void)
{
    struct program_kind kind = {.type = BPF_PROG_TYPE_KPROBE,
                                .attach_type = BPF_TRACE_KPROBE_MULTI};
    int fd = load_trial(kind, false);
    if (fd < 0)
        return false;
    int cause = link_kprobes(NULL, NULL, 0, false, fd) < 0 ? errno : 0;
    os_note_trial(cause, "kprobes");
    close(fd);
    return cause == EINVAL;
}

bool kernel_has_kprobes(void)
{
    return access(KPROBE_PMU, F_OK) == 0;
}

int kernel_module_btf(const char *module)
{
    for (uint32_t id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[LONGEST_MODULE_NAME] = "";
        struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof name};
        uint32_t size = sizeof info;
        int fd = bpf_btf_get_fd_by_id(id);
        if (fd < 0)
            continue;
        if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

/* The request as of Linux 6.10, which libbpf 1.1 cannot make. Older kernels take a cookie of 0. */
int link_tracepoint(const char *tracepoint, int program_fd, uint64_t cookie)
{
    struct {
        uint64_t name;
        uint32_t program_fd, padding;
        uint64_t cookie;
    } request = {(uintptr_t)tracepoint, program_fd, 0, cookie};
    return (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof request);
}

int link_trampoline(int program_fd)
{
    return link_tracepoint(NULL, program_fd, 0);
}

/* The event is on one CPU, but its program runs on all. */
int link_kprobe(uint64_t address, bool is_return, int program_fd, uint64_t cookie)
{
    int64_t type = os_read_number(KPROBE_PMU, -1);
    if (type < 0)
        return -1;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = type,
        .config = is_return ? KPROBE_CONFIG_RETURN : 0,
        .kprobe_addr = address,
    };
    int event = os.perf_event_open(&attributes, -1, sched_getcpu(), -1);
    if (event < 0)
        return -1;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
    os_close_keeping_errno(event);
    return MAX(link, -1);
}

int link_kprobes(const uint64_t *addresses, const uint64_t *cookies, uint32_t count, bool is_return,
                 int program_fd)
{
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = {.flags = is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                 .cnt = count,
                                 .addrs = addresses,
                                 .cookies = (const __u64 *)cookies});
    int link = bpf_link_create(program_fd, 0, BPF_TRACE_KPROBE_MULTI, &options);
    return MAX(link, -1);
}

uint64_t program_skips(int program_fd)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    bpf_obj_get_info_by_fd(program_fd, &info, &size);
    return info.recursion_misses;
}

bool link_kprobe_misses(int link_fd, uint64_t *misses)
{
    /* struct bpf_link_info as of Linux 6.7. Older kernels fill in less of it, and say so. */
    struct {
        uint32_t type, unused[7];
        uint64_t bulk_misses, address, single_misses;
    } info = {0};
    uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(link_fd, &info, &size) != 0 || size < sizeof info)
        return false;
    *misses = info.type == BPF_LINK_TYPE_KPROBE_MULTI ? info.bulk_misses : info.single_misses;
    return true;
}
