/* Whether a uprobe's hit is a firing, and the firing's arguments. */
#include "bpf/runtime.h"
#include "bpf/user_point.h"

enum { STOP_SIGNAL = 19, RECORDS_WAKE_NOW = 2 };

ROUTINE uint64_t user_register(uint64_t number)
{
    uint64_t value = 0;
    const uint64_t *registers = (uint64_t *)bpf_task_pt_regs(bpf_get_current_task_btf());
    if (number != NO_REGISTER)
        bpf_probe_read_kernel(&value, sizeof value, registers + masked(number, 63));
    return value;
}

INLINE uint64_t extended(uint64_t value, int64_t size)
{
    if (size < 0)
        return (int64_t)(value << (64 + 8 * size)) >> (64 + 8 * size);
    return value << (64 - 8 * size) >> (64 - 8 * size);
}

/* `place` is the offset of a struct user_value. */
ROUTINE uint64_t user_value(uint64_t place)
{
    const struct user_value *form = at(place);
    uint64_t value = user_register(form->base) + form->displacement +
                     (extended(user_register(form->index), form->index_size) << form->scale);
    if (form->is_in_memory) {
        uint64_t size = form->size < 0 ? -form->size : form->size;
        uint64_t read = 0;
        if (bpf_probe_read_user(&read, masked(size - 1, 7) + 1, (void *)value))
            count_drop(DROP_USER_VALUE);
        value = read;
    }
    return extended(value >> form->low_bit, form->size);
}

INLINE uint64_t gathered_flags(void)
{
    uint64_t flags = user_register(USER_FLAGS);
#ifdef __x86_64__
    return (flags & X86_CARRY) | (flags >> 1 & X86_PARITY) | (flags >> 4 & (X86_ZERO | X86_SIGN)) |
           (flags >> 7 & X86_OVERFLOW);
#else
    return flags >> 28 & 15;
#endif
}

INLINE bool is_taken(const struct branch_condition *condition)
{
    if (condition->test == BRANCH_ALWAYS)
        return true;
    if (condition->test == BRANCH_ON_FLAGS)
        return condition->mask >> gathered_flags() & 1;
    return !(user_register(condition->tested) & condition->mask) ==
           (condition->test == BRANCH_IF_ZERO);
}

INLINE uint64_t argument_place(uint64_t place, uint64_t index)
{
    return place + sizeof(struct user_point) + index * sizeof(struct user_value);
}

ROUTINE uint64_t user_jump_leaves(uint64_t place)
{
    const struct user_point *point = at(place);
    const struct code_range *ranges = at(argument_place(place, point->argument_count));
    uint64_t target =
        user_value(place + offsetof(struct user_point, target)) - user_register(USER_PC);
    for (int i = 0; i < MOST_FUNCTION_PARTS && i < point->range_count; i++)
        if (target - ranges[i].start < ranges[i].size)
            return false;
    return true;
}

/* Sets the mark at a jump, and takes it away at the entry. Returns whether the probe fires. */
INLINE bool follow_loop(const struct user_point *point)
{
    void *marks = LINKED(void *, LOOP_MARKS);
    struct loop_mark mark = {user_register(USER_SP), point->pid, point->probe};
    if (point->role == POINT_FIRES_IF_CALLED)
        return !bpf_map_lookup_elem(marks, &mark) || (uint32_t)bpf_map_delete_elem(marks, &mark);
    /* Until then the entry may have no uprobe yet, and the mark would stay. */
    if (control()->is_active && (uint32_t)bpf_map_update_elem(marks, &mark, &mark, 0))
        count_drop(DROP_LOOP_MARK);
    return false;
}

/* The stop comes first, so that it cannot overtake cpctrace's SIGCONT. */
INLINE void announce_load(bool stops)
{
    uint8_t nothing = 0;
    if (stops && control()->is_active)
        bpf_send_signal_thread(STOP_SIGNAL);
    __sync_fetch_and_add(&control()->library_changes, 1);
    bpf_ringbuf_output(LINKED(void *, RECORDS), &nothing, sizeof nothing, RECORDS_WAKE_NOW);
}

/* The index of the probe that fires, or -1. A child inherits the breakpoints, hence the pid. */
ROUTINE uint64_t user_point_select(uint64_t place, uint64_t pid)
{
    const struct user_point *point = at(place);
    uint8_t role = point->role;
    if (pid != point->pid || !is_taken(&point->condition))
        return -1;
    if (role == POINT_LOADS || role == POINT_LOADS_AND_STOPS) {
        announce_load(role == POINT_LOADS_AND_STOPS);
        return -1;
    }
    bool fires = role == POINT_FIRES ||
                 (role == POINT_FIRES_IF_OUTSIDE ? user_jump_leaves(place) : follow_loop(point));
    return fires ? point->probe : UINT64_MAX;
}

ROUTINE uint64_t user_point_argument(uint64_t place, uint64_t index)
{
    const struct user_point *point = at(place);
    return index < point->argument_count ? user_value(argument_place(place, index)) : 0;
}
