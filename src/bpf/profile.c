/* The programs of `cpctrace collect`. Each channel's is linked with constants of its own. */
#include "bpf/profile_sample.h"
#include "bpf/records.h"

INLINE struct profile_control *profile_control(void)
{
    return LINKED(struct profile_control *, STATE);
}

INLINE uint64_t *followed_word(uint64_t pid)
{
    return &profile_control()->followed[masked(pid / 64, PROFILE_PID_LIMIT / 64 - 1)];
}

INLINE bool is_followed(uint64_t pid)
{
    return *followed_word(pid) >> pid % 64 & 1;
}

/*
 * At sched_process_fork, so that a process is followed from its first instruction and after its
 * parent has gone. The bit of an earlier process with the same id is overwritten.
 */
ROUTINE uint64_t profile_note_fork(const uint64_t *tasks)
{
    uint64_t child = process_of_task(tasks[1]), bit = UINT64_C(1) << child % 64;
    if (child && is_followed(process_of_task(tasks[0])))
        __sync_fetch_and_or(followed_word(child), bit);
    else
        __sync_fetch_and_and(followed_word(child), ~bit);
    return 0;
}

/* The context is really three pointers, the second of them to a struct perf_sample_data. */
INLINE void describe_access(struct profile_record *record, const uint64_t *context)
{
    uint64_t sample = 0;
    bpf_probe_read_kernel(&sample, sizeof sample, context + 1);
    uint64_t flags = read_kernel(sample + CONSTANT(PROFILE_SAMPLE_FLAGS), 8);
    if (flags & CONSTANT(PROFILE_ADDRESS_FLAG))
        record->data_address = read_kernel(sample + CONSTANT(PROFILE_ADDRESS), 8);
    if (flags & CONSTANT(PROFILE_PAGE_SIZE_FLAG))
        record->page_size = read_kernel(sample + CONSTANT(PROFILE_PAGE_SIZE), 8);
}

INLINE void record_sample(uint64_t *context, uint64_t periods, uint64_t now)
{
    uint64_t ids = CONSTANT(OWN_NAMESPACE) ? process_ids() : bpf_get_current_pid_tgid();
    uint64_t pc = context[UNWIND_PC], pid = ids >> 32;
    /* A clock counts in both modes, whatever the kernel is asked to leave out. */
    if (!(CONSTANT(PROFILE_MODES) >> (pc >> 63) & 1) ||
        !(CONSTANT(PROFILE_FOLLOWS_ALL) || is_followed(pid)))
        return;
    uint64_t place = CONSTANT(PROFILE_SLOTS) + bpf_get_smp_processor_id() * CONSTANT(SLOT_SIZE);
    struct profile_slot *slot = aligned_at(place);
    struct profile_record *record = &slot->record;
    *record = (struct profile_record){
        .time = now, .pc = pc, .periods = periods, .pid = pid, .tid = (uint32_t)ids};
    record->channel = CONSTANT(PROFILE_CHANNEL);
    if (CONSTANT(PROFILE_ADDRESS_FLAG))
        describe_access(record, context);
    if (CONSTANT(PROFILE_TAKES_STACKS)) {
        int64_t size =
            pc >> 63 ? bpf_get_stack(context, slot->frames, PROFILE_KERNEL_FRAMES * 8, 0) : 0;
        record->kernel_depth = size > 0 ? size / 8 : 0;
        uint64_t out = place + offsetof(struct profile_slot, frames) + record->kernel_depth * 8UL;
        record->user_depth = unwind_user_stack(place, out, PROFILE_USER_FRAMES, pid);
    }
    if (!records_submit(place + offsetof(struct profile_slot, record),
                        sizeof *record + (record->kernel_depth + record->user_depth) * 8UL, false))
        __sync_fetch_and_add(&profile_control()->lost_periods[CONSTANT(PROFILE_CHANNEL)], periods);
}

ROUTINE uint64_t profile_take_sample(uint64_t *context)
{
    uint64_t began = bpf_ktime_get_ns();
    struct {
        uint64_t counter, enabled, running;
    } reading;
    bpf_perf_prog_read_value((void *)context, (void *)&reading, sizeof reading);
    uint64_t weighed = sample_weigh(CONSTANT(PROFILE_CELLS), reading.counter, reading.enabled);
    if (weighed >> 1)
        record_sample(context, weighed >> 1, began);
    sample_charge(CONSTANT(PROFILE_CELLS), began);
    return weighed & 1;
}
