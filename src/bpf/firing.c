/* The start and end of a firing. */
#include "bpf/records.h"

/* A free slot among those after a CPU's first, or 0. */
ROUTINE uint64_t firing_take_other_slot(uint64_t self)
{
    for (int i = 1; i < SLOTS_PER_CPU; i++) {
        self += CONSTANT(SLOT_SIZE);
        if (!__sync_lock_test_and_set((uint64_t *)aligned_at(self), 1))
            return self;
    }
    count_drop(DROP_FIRING);
    return 0;
}

ROUTINE uint64_t firing_submit(uint64_t self)
{
    struct slot *slot = slot_at(self);
    uint64_t size = slot->record_end - slot->record;
    bool is_urgent = slot->is_urgent;
    slot->record_end = slot->record + CONSTANT(RECORD_HEADER_SIZE);
    slot->is_urgent = false;
    if (CONSTANT(RECORD_HEADER_SIZE) > sizeof(struct record_header))
        *(uint64_t *)at(slot->record + sizeof(struct record_header)) = bpf_ktime_get_ns();
    if (!records_submit(slot->record, size, is_urgent))
        count_drop(DROP_RECORD);
    return 0;
}

ROUTINE uint64_t subroutine_rand(uint64_t self)
{
    (void)self;
    return bpf_get_prandom_u32() >> 1;
}

/* `result` is a map helper's. Before Linux 6.4 only its low half means anything. */
ROUTINE uint64_t array_note_failure(uint64_t result, uint64_t harmless)
{
    if ((uint32_t)result != 0 && (uint32_t)result != (uint32_t)harmless)
        count_drop(DROP_ARRAY_ELEMENT);
    return 0;
}
