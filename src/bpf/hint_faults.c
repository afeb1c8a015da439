/* The programs of `cpctrace numatop`: two kprobes in the kernel's handling of a NUMA hint fault. */
#include "bpf/hint_fault.h"
#include "bpf/records.h"

/* Arguments from the first to the fourth, by their place in struct pt_regs. */
#define HINT_ARGUMENT(registers, index) (registers)[UNWIND_ARM64 ? (index) : 14 - (index)]

INLINE struct hint_control *hint_control(void)
{
    return LINKED(struct hint_control *, STATE);
}

INLINE struct hint_pending *hint_pending_of(uint32_t tid)
{
    return &hint_control()->pending[masked(tid, HINT_PENDING - 1)];
}

/* At mpol_misplaced(), which has the address. The thread may sleep before the second probe. */
ROUTINE uint64_t hint_note_address(const uint64_t *registers)
{
    uint32_t tid = bpf_get_current_pid_tgid();
    *hint_pending_of(tid) = (struct hint_pending){
        .address = HINT_ARGUMENT(registers, 2), .tid = tid, .cpu = bpf_get_smp_processor_id()};
    return 0;
}

INLINE void hint_copy_stack(struct hint_stack *stack)
{
    stack->address = stack->registers[UNWIND_SP] & -(uint64_t)UNWIND_PIECE;
    stack->holes = 0;
    for (uint64_t i = 0; i < HINT_STACK_PIECES; i++) {
        uint64_t result = bpf_probe_read_user(stack->pieces[i], UNWIND_PIECE,
                                              (void *)(stack->address + i * UNWIND_PIECE));
        stack->holes |= masked(result >> 31, 1) << i;
    }
}

/* At task_numa_fault(last_cpupid, node, pages, flags). */
ROUTINE uint64_t hint_take_fault(const uint64_t *registers)
{
    uint64_t ids = bpf_get_current_pid_tgid(), cpu = bpf_get_smp_processor_id();
    struct hint_pending *pending = hint_pending_of(ids);
    bool has_address = pending->tid == (uint32_t)ids;
    pending->tid = has_address ? 0 : pending->tid;
    ids = CONSTANT(OWN_NAMESPACE) ? process_ids() : ids;

    uint64_t place = sizeof(struct hint_control) + cpu * HINT_SLOT_SIZE;
    struct hint_slot *slot = aligned_at(place);
    bpf_probe_read_kernel(slot->stack.registers, sizeof slot->stack.registers,
                          (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    slot->fault = (struct hint_fault){.time = bpf_ktime_get_ns(),
                                      .pc = slot->stack.registers[UNWIND_PC],
                                      .address = has_address ? pending->address : 0,
                                      .pid = ids >> 32,
                                      .tid = (uint32_t)ids,
                                      .cpu = has_address ? pending->cpu : cpu,
                                      .node = HINT_ARGUMENT(registers, 1),
                                      .pages = HINT_ARGUMENT(registers, 2),
                                      .flags = HINT_ARGUMENT(registers, 3)};
    uint64_t size = sizeof slot->fault, interval = hint_control()->stack_interval_ns;
    if (interval && slot->fault.time >= slot->next_stack_at) {
        slot->next_stack_at = slot->fault.time + interval;
        hint_copy_stack(&slot->stack);
        size += sizeof slot->stack;
    }
    if (!records_submit(place + offsetof(struct hint_slot, fault), size, false))
        __sync_fetch_and_add(&hint_control()->lost_pages, slot->fault.pages);
    return 0;
}
