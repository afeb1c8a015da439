/* Process ids as cpctrace's own pid namespace numbers them; 0 for a process outside it. */
#include "bpf/runtime.h"

enum { DEEPEST_NAMESPACE = 32, MOST_ANCESTORS = 4096, UPID_SIZE = 16, UPID_NAMESPACE = 8 };

/* `pid` is a struct pid, which has a number for each level of namespace. */
ROUTINE uint64_t pid_number(uint64_t pid)
{
    uint64_t upid = pid + CONSTANT(PID_NUMBERS);
    if (!CONSTANT(OWN_NAMESPACE))
        return read_kernel(upid, 4);
    uint64_t depth = read_kernel(pid + CONSTANT(PID_LEVEL), 4);
    for (uint64_t level = 0; level <= DEEPEST_NAMESPACE && level <= depth; level++) {
        uint64_t namespace = read_kernel(upid + UPID_NAMESPACE, 8);
        if (read_kernel(namespace + CONSTANT(NAMESPACE_INODE), 4) == CONSTANT(OWN_NAMESPACE))
            return read_kernel(upid, 4);
        upid += UPID_SIZE;
    }
    return 0;
}

INLINE uint64_t thread_id(uint64_t task)
{
    return pid_number(read_kernel(task + CONSTANT(TASK_PID), 8));
}

INLINE uint64_t process_id(uint64_t task)
{
    return thread_id(read_kernel(task + CONSTANT(TASK_LEADER), 8));
}

ROUTINE uint64_t process_of_task(uint64_t task)
{
    return process_id(task);
}

/* Laid out as bpf_get_current_pid_tgid() does, which serves in the initial namespace. */
ROUTINE uint64_t process_ids(void)
{
    uint64_t task = bpf_get_current_task();
    return process_id(task) << 32 | thread_id(task);
}

ROUTINE uint64_t subroutine___pid_number(uint64_t self, uint64_t pid)
{
    (void)self;
    return pid_number(pid);
}

static long visit_parent(uint32_t index, const uint64_t *self)
{
    (void)index;
    struct loop *loop = loop_of(*self);
    uint64_t task = loop->position;
    loop->result = process_id(task) == loop->second;
    loop->position = read_kernel(task + CONSTANT(TASK_PARENT), 8);
    return loop->result || loop->position == task;
}

ROUTINE uint64_t subroutine_progenyof(uint64_t self, uint64_t pid)
{
    struct loop *loop = loop_of(self);
    loop->position = bpf_get_current_task();
    loop->second = pid;
    REPEAT(MOST_ANCESTORS, visit_parent, self);
    return loop->result;
}

INLINE uint32_t *epoch_of(uint64_t pid)
{
    return aligned_at(CONSTANT(EPOCHS) + pid % PROCESS_EPOCHS * sizeof(uint64_t));
}

/* The pid, and above it a number that changes when the process's addresses change their meaning. */
ROUTINE uint64_t process_identity(uint64_t pid)
{
    return (uint64_t)*epoch_of(pid) << 32 | pid;
}

ROUTINE uint64_t process_changed(uint64_t pid)
{
    __sync_fetch_and_add(epoch_of(pid), 1);
    return 0;
}
