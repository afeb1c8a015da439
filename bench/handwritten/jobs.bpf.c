/*
 * The jobs of bench/firing_cost.py as a BPF programmer would write them for speed: typed raw
 * tracepoints, constant settings, per-CPU maps without atomic operations, and task storage.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "jobs.h"

char licence[] SEC("license") = "GPL";
const volatile struct settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct name);
    __type(value, __u64);
} counts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct name);
    __type(value, struct histogram);
} histograms SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} starts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct latency);
} latencies SEC(".maps");

/* libbpf puts in the running kernel's offsets. */
#ifdef __bpf__
#define RELOCATED __attribute__((preserve_access_index))
#else
#define RELOCATED
#endif

struct pt_regs {
    unsigned long orig_ax; /* x86-64 */
    int syscallno;         /* arm64 */
} RELOCATED;

static __always_inline int is_wanted(__u64 system_call)
{
    return system_call == settings.system_call &&
           bpf_get_current_pid_tgid() >> 32 == settings.target;
}

static __always_inline void *value_by_name(void *map)
{
    static struct histogram zero;
    struct name name;
    bpf_get_current_comm(&name, sizeof name);
    void *value = bpf_map_lookup_elem(map, &name);
    if (value)
        return value;
    bpf_map_update_elem(map, &name, &zero, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, &name);
}

static __always_inline __u64 log2_of(__u64 value)
{
    __u64 power = 0;
    for (int shift = 32; shift; shift /= 2) {
        if (value >> shift) {
            value >>= shift;
            power += shift;
        }
    }
    return power;
}

SEC("tp_btf/sys_enter")
int count(const __u64 *arguments)
{
    __u64 *value = is_wanted(arguments[1]) ? value_by_name(&counts) : NULL;
    if (value)
        ++*value;
    return 0;
}

SEC("tp_btf/sys_enter")
int quantize(const __u64 *arguments)
{
    struct histogram *histogram = is_wanted(arguments[1]) ? value_by_name(&histograms) : NULL;
    if (histogram)
        histogram->counts[log2_of(bpf_get_current_pid_tgid() >> 32) % POWERS_OF_TWO]++;
    return 0;
}

SEC("tp_btf/sys_enter")
int pair_entry(const __u64 *arguments)
{
    if (!is_wanted(arguments[1]))
        return 0;
    __u64 *start = bpf_task_storage_get(&starts, bpf_get_current_task_btf(), NULL,
                                        BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (start)
        *start = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sys_exit")
int pair_return(struct pt_regs *const *arguments)
{
#ifdef __x86_64__
    if (arguments[0]->orig_ax != settings.system_call)
#else
    if (arguments[0]->syscallno != settings.system_call)
#endif
        return 0;
    __u64 *start = bpf_task_storage_get(&starts, bpf_get_current_task_btf(), NULL, 0);
    struct latency *latency = bpf_map_lookup_elem(&latencies, &(__u32){0});
    if (!start || !*start || !latency)
        return 0;
    latency->nanoseconds += bpf_ktime_get_ns() - *start;
    latency->pairs++;
    *start = 0;
    return 0;
}
