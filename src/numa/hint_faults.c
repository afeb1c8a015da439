#include "numa/hint_faults.h"

#include <errno.h>
#include <sys/epoll.h>

#include "bpf/hint_fault.h"
#include "codegen/image.h"
#include "lang/kernel_types.h"
#include "loader/kernel_links.h"
#include "loader/routine_memory.h"
#include "os/os.h"
#include "symbols/kernel.h"

enum {
    /* A scan marks 65,536 pages, whose faults can come within a tenth of a second. */
    BUFFER_BYTES = 8 << 20,
    STACK_INTERVAL_NS = 4000000,
    FAULTS_PER_TURN = 1 << 18,
    TURN_IS_OVER = -EINTR,
    NORMAL_BALANCING = 1,
};

_Static_assert(sizeof(struct hint_slot) <= HINT_SLOT_SIZE, "a slot must fit its place");

struct hint_faults {
    const struct topology *topology;
    struct observer observer;
    struct arena *arena;
    struct loader *loader;
    struct ring_buffer *records;
    struct hint_control *control;
    uint64_t lost_pages;
    unsigned faults_this_turn;
};

/* The kernel tells only where a page that it has just moved is now. */
static int home_of(const struct topology *topology, const struct hint_fault *fault, int node)
{
    if (fault->flags & HINT_WAS_LOCAL)
        return node;
    int now = topology_node_by_id(topology, (int)fault->node);
    return fault->flags & HINT_WAS_MOVED ? topology_other_node(topology, now) : now;
}

static int take_fault(void *data, void *bytes, size_t size)
{
    struct hint_faults *faults = data;
    const struct hint_fault *fault = bytes;
    const struct hint_stack *stack = (const void *)(fault + 1);
    int node = topology_node_of_cpu(faults->topology, (int)fault->cpu);
    struct observation observation = {.feed = FEED_ACCESSES,
                                      .pid = (pid_t)fault->pid,
                                      .node = node,
                                      .sample = {.time = fault->time,
                                                 .pc = fault->pc,
                                                 .address = fault->address,
                                                 .weight = fault->pages,
                                                 .tid = (pid_t)fault->tid,
                                                 .home = home_of(faults->topology, fault, node),
                                                 .source = fault->flags & HINT_WAS_LOCAL
                                                               ? SOURCE_LOCAL_MEMORY
                                                               : SOURCE_REMOTE_MEMORY}};
    struct stack_copy copy;
    if (size > sizeof *fault) {
        copy = (struct stack_copy){.pid = observation.pid,
                                   .time = fault->time,
                                   .address = stack->address,
                                   .bytes = stack->pieces,
                                   .size = sizeof stack->pieces,
                                   .holes = stack->holes};
        stack_copy_begin(&copy, stack->registers);
        observation.stack = &copy;
    }
    faults->observer.observe(&observation, faults->observer.data);
    return ++faults->faults_this_turn < FAULTS_PER_TURN ? 0 : TURN_IS_OVER;
}

static bool create_maps(struct hint_faults *faults, int epoll_fd, GError **error)
{
    uint64_t cpus = faults->topology->node_of_cpu->len;
    struct routine_memory_shape shape = {.state_bytes =
                                             sizeof(struct hint_control) + cpus * HINT_SLOT_SIZE,
                                         .longest_copy = HINT_SLOT_SIZE,
                                         .buffer_bytes = BUFFER_BYTES,
                                         .wake_mark = BUFFER_BYTES / 8,
                                         .take_record = take_fault,
                                         .data = faults};
    struct routine_memory memory;
    if (!routine_memory_create(faults->loader, &shape, &memory, error))
        return false;
    faults->control = memory.state;
    faults->records = memory.records;
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, memory.records_fd,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0 ||
           fail_errno(error, errno, "cannot wait for hint faults");
}

static bool attach(struct hint_faults *faults, struct kernel_symbols *symbols, const char *function,
                   const char *routine, GError **error)
{
    uint64_t address;
    int program = loader_routine(faults->loader, function, BPF_PROG_TYPE_KPROBE, routine, error);
    if (program < 0 || !kernel_symbols_find(symbols, CORE_KERNEL, function, &address, error))
        return false;
    int link = link_kprobe(address, false, program, 0);
    if (link < 0)
        return loader_fail(error, errno, "put a probe on", function);
    loader_hold_link(faults->loader, link);
    return true;
}

static bool start(struct hint_faults *faults, int epoll_fd, GError **error)
{
    if (!create_maps(faults, epoll_fd, error))
        return false;
    struct linker *linker = loader_linker(faults->loader);
    struct kernel_types *types = kernel_types_new(faults->arena);
    struct kernel_symbols *symbols = kernel_symbols_new();
    linker_define_number(linker, "OWN_NAMESPACE", os_pid_namespace());
    bool has_started = process_layout_define(types, linker, error) &&
                       attach(faults, symbols, "mpol_misplaced", "hint_note_address", error) &&
                       attach(faults, symbols, "task_numa_fault", "hint_take_fault", error);
    kernel_symbols_free(symbols);
    kernel_types_free(types);
    return has_started;
}

static bool check_machine(const struct topology *topology, GError **error)
{
    int64_t balancing = os_read_number("/proc/sys/kernel/numa_balancing", -1);
    if (topology->count < 2)
        return fail(error, "there are none on one node");
    if (balancing < 0)
        return fail(error, "this kernel has no automatic NUMA balancing");
    if (!(balancing & NORMAL_BALANCING))
        return fail(error, "automatic balancing is off (kernel.numa_balancing is %ld)", balancing);
    if (!perf_allows_cpus())
        return fail(error, "they need root");
    return kernel_has_kprobes() || fail(error, "this kernel offers no kprobes");
}

struct hint_faults *hint_faults_open(const struct topology *topology, struct observer observer,
                                     int epoll_fd, GError **error)
{
    if (!check_machine(topology, error))
        return NULL;
    struct arena *arena = arena_new();
    struct hint_faults *faults = g_new(struct hint_faults, 1);
    *faults = (struct hint_faults){
        .topology = topology, .observer = observer, .arena = arena, .loader = loader_new(arena)};
    if (!start(faults, epoll_fd, error))
        g_clear_pointer(&faults, hint_faults_free);
    return faults;
}

void hint_faults_free(struct hint_faults *faults)
{
    ring_buffer__free(faults->records);
    loader_free(faults->loader);
    arena_free(faults->arena);
    g_free(faults);
}

void hint_faults_read(struct hint_faults *faults)
{
    faults->faults_this_turn = 0;
    ring_buffer__consume(faults->records);
}

void hint_faults_take_stacks(struct hint_faults *faults, bool takes_stacks)
{
    faults->control->stack_interval_ns = takes_stacks ? STACK_INTERVAL_NS : 0;
}

uint64_t hint_faults_take_lost(struct hint_faults *faults)
{
    uint64_t before = faults->lost_pages;
    faults->lost_pages = __atomic_load_n(&faults->control->lost_pages, __ATOMIC_RELAXED);
    return faults->lost_pages - before;
}
