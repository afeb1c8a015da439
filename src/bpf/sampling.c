/* Probes that fire on a counter's overflow. `cells` is the offset of the probe's cell for CPU 0. */
#include "bpf/runtime.h"
#include "bpf/sampler_cell.h"

INLINE struct sampler_cell *sampler_cell_at(uint64_t cells)
{
    return aligned_at(cells + bpf_get_smp_processor_id() * sizeof(struct sampler_cell));
}

/* Twice the firing's weight, plus one if the governor is to be woken. */
ROUTINE uint64_t sample_weigh(uint64_t cells, uint64_t counter, uint64_t enabled)
{
    bool wake;
    uint64_t weight = sampler_cell_weigh(sampler_cell_at(cells), counter, enabled, &wake);
    return weight << 1 | wake;
}

ROUTINE uint64_t sample_charge(uint64_t cells, uint64_t began)
{
    sampler_cell_charge(sampler_cell_at(cells), bpf_ktime_get_ns() - began);
    return 0;
}

/*
 * A tick's timer runs several times an interval, and `owed` gathers those periods. So an interrupt
 * whose program the kernel skips delays the tick a little, and does not lose it.
 */
ROUTINE uint64_t tick_is_due(uint64_t owed, uint64_t weight, uint64_t periods_per_tick)
{
    uint64_t *periods = at(owed);
    *periods += weight;
    if (*periods < periods_per_tick)
        return false;
    *periods -= periods_per_tick;
    return true;
}
