/* Each thread's private state: made at its first hook, and reused once the thread has gone. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "agent/agent.h"

enum { SMALLEST_FRAME = 16, SPARE_FRAMES = 1024, MOST_ASKED = 16 };
#define LARGEST_STACK (UINT64_C(4) << 30)

__thread struct thread *current_thread;
uintptr_t return_map[1 << (ADDRESS_BITS - REGION_BITS)];

static struct thread *all_threads;

bool thread_is_on_signal_stack(void)
{
    stack_t stack = {0};
    SYSTEM(sigaltstack, 0, (long)&stack);
    return stack.ss_flags & SS_ONSTACK;
}

/* Each line of the file starts with "START-END ". */
static bool find_mapping(uintptr_t address, uintptr_t bounds[2])
{
    char text[512];
    unsigned field = 0;
    bool is_found = false;
    int fd = SYSTEM(openat, AT_FDCWD, (long)"/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    bounds[0] = bounds[1] = 0;
    for (long size; !is_found && (size = SYSTEM(read, fd, (long)text, sizeof text)) > 0;) {
        for (long i = 0; i < size && !is_found; i++) {
            char next = text[i]; // NOLINT(clang-analyzer-core.*): read() set it
            if (next == '\n')
                bounds[0] = bounds[1] = field = 0;
            else if (field < 2 && next >= '0')
                bounds[field] = bounds[field] << 4 | (next <= '9' ? next - '0' : next - 'a' + 10);
            else if (field++ == 1)
                is_found = address >= bounds[0] && address < bounds[1];
        }
    }
    SYSTEM(close, fd);
    return is_found;
}

/* The C library puts a thread's own variables at the top of its stack, except the first's. */
static void find_stack(struct thread *thread, bool is_first)
{
    uintptr_t bounds[2], inside = is_first ? (uintptr_t)bounds : (uintptr_t)&current_thread;
    thread->stack_low = thread->stack_high = 0;
    if (!find_mapping(inside, bounds) || (bounds[1] - 1) >> ADDRESS_BITS)
        return;
    struct rlimit limit = {inside - bounds[0], 0};
    if (is_first)
        SYSTEM(prlimit64, 0, RLIMIT_STACK, 0, (long)&limit);
    thread->stack_high = is_first ? bounds[1] - 1 : inside;
    thread->stack_low =
        thread->stack_high - (limit.rlim_cur < LARGEST_STACK ? limit.rlim_cur : LARGEST_STACK);
    if (is_first)
        agent.stack_floor = thread->stack_low - LARGE;
}

static bool has_mirror(uintptr_t key)
{
    uintptr_t *distance = &return_map[key >> REGION_BITS], none = 0;
    if (*distance)
        return true;
    void *mirror = allocate(1 << REGION_BITS);
    if (!mirror)
        return false;
    SYSTEM(madvise, (long)mirror, 1 << REGION_BITS, MADV_NOHUGEPAGE);
    if (!__atomic_compare_exchange_n(distance, &none,
                                     (uintptr_t)mirror - (key >> REGION_BITS << REGION_BITS), false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        system_free(mirror, 1 << REGION_BITS);
    return true;
}

static void touch(void *address)
{
    __atomic_fetch_add((volatile uintptr_t *)address, 0, __ATOMIC_RELAXED);
}

bool thread_prepare_frame(struct thread *thread, uintptr_t key)
{
    while (thread->keys_ready > key) {
        uintptr_t page = (thread->keys_ready - 1) & -(uintptr_t)SMALLEST_PAGE;
        if (!has_mirror(page))
            return false;
        touch(return_address_of(page));
        thread->keys_ready = page > thread->stack_low ? page : thread->stack_low;
    }
    if (thread->top < thread->frames_ready)
        return true;
    struct frame *ready = thread->top + SMALLEST_PAGE / sizeof *ready;
    if (ready >= thread->frames + thread->frames_size / sizeof *ready)
        return false;
    touch(&thread->top[1]);
    touch(&ready->outermost);
    thread->frames_ready = ready;
    return true;
}

void thread_forget_touches(struct thread *thread)
{
    thread->frames_ready = thread->frames;
    thread->keys_ready = thread->stack_high + 1;
}

static bool take_over_if_ended(struct thread *thread, int pid, int tid)
{
    int owner = thread->tid;
    if (thread->pid != pid || SYSTEM(tgkill, pid, owner, 0) != -ESRCH ||
        !__atomic_compare_exchange_n(&thread->tid, &owner, tid, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    system_free(thread->frames, thread->frames_size);
    return true;
}

/* Each search goes on where the last one stopped, so few that have ended are left over. */
static struct thread *take_over_ended(int pid, int tid)
{
    static struct thread *next_to_ask;
    struct thread *newest = __atomic_load_n(&all_threads, __ATOMIC_ACQUIRE);
    struct thread *first = __atomic_load_n(&next_to_ask, __ATOMIC_ACQUIRE);
    first = first ? first : newest;
    struct thread *thread = first;
    for (int asked = 0; newest && asked < MOST_ASKED && (!asked || thread != first); asked++) {
        struct thread *next = thread->next ? thread->next : newest;
        __atomic_store_n(&next_to_ask, next, __ATOMIC_RELEASE);
        if (take_over_if_ended(thread, pid, tid))
            return thread;
        thread = next;
    }
    return NULL;
}

static struct thread *add_thread(int tid)
{
    struct thread *thread = allocate(sizeof *thread);
    if (!thread)
        return NULL;
    thread->tid = tid;
    thread->counters.fd = -1;
    while (!__atomic_compare_exchange_n(&all_threads, &thread->next, thread, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return thread;
}

static struct thread *new_thread(int pid, int tid)
{
    bool is_first = !all_threads;
    struct thread *thread = take_over_ended(pid, tid);
    if (!thread && !(thread = add_thread(tid)))
        return NULL;
    find_stack(thread, is_first);
    thread->frames_size =
        ((thread->stack_high - thread->stack_low) / SMALLEST_FRAME + SPARE_FRAMES) *
        sizeof(struct frame);
    thread->top = thread->frames = allocate(thread->frames_size);
    if (!thread->frames)
        return NULL;
    SYSTEM(madvise, (long)thread->frames, thread->frames_size, MADV_NOHUGEPAGE);
    thread->frames->key = UINTPTR_MAX;
    return thread;
}

/* The calls that are open at a fork go on in the child, which has not made them. */
static bool reopen_frames(struct thread *thread)
{
    uint32_t caller = 0;
    for (struct frame *frame = thread->frames; frame <= thread->top; frame++) {
        uint32_t function = frame->record ? frame->record->function : 0;
        frame->record = records_add(thread, caller, function);
        if (!frame->record)
            return false;
        if (frame->outermost) {
            frame->outermost = agent_record_at(agent.shared, frame->record->link);
            frame->outermost->link = record_offset(frame->record);
        }
        caller = function;
    }
    return true;
}

static struct thread *attach(void)
{
    int pid = *agent.pid, tid = SYSTEM(gettid, 0);
    struct thread *thread = current_thread ? current_thread : new_thread(pid, tid);
    current_thread = NULL;
    if (!thread)
        return NULL;
    counters_close(&thread->counters, thread->pid == pid);
    records_end(thread);
    thread->tid = tid;
    thread->pid = pid;
    thread->busy = 0;
    thread->jumper = NULL;
    thread_forget_touches(thread);
    if (!records_begin(thread) || !reopen_frames(thread))
        return NULL;
    thread->account->pid = pid;
    thread->account->tid = tid;
    current_thread = thread;
    counters_open(thread);
    thread->account->last_tick = agent_tick();
    return thread;
}

struct thread *thread_attach(void)
{
    if (agent.shared->is_full)
        return NULL;
    int pid = SYSTEM(getpid, 0);
    if (!*agent.pid)
        *agent.pid = pid;
    /* The child of a vfork would leave its state to a thread of its parent's. */
    if (pid != *agent.pid)
        return NULL;
    uint64_t mask = system_block_signals(UINT64_MAX);
    struct thread *thread = attach();
    if (!thread)
        agent.shared->is_full = true;
    system_block_signals(mask);
    return thread;
}
