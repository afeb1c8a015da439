/*
 * cpcread() and vtimestamp. Counters run for each CPU, and at every context switch the advance
 * since the last one is added to the leaving thread's total.
 */
#include "bpf/runtime.h"

enum { READ_TRIES = 4, LARGEST_ERRNO = 4095 };

INLINE uint64_t cell_index(uint64_t counter)
{
    return counter * CONSTANT(CPU_LIMIT) + bpf_get_smp_processor_id();
}

INLINE volatile struct counter_cell *cell_of(uint64_t counter)
{
    return at(CONSTANT(COUNTER_CELLS) + cell_index(counter) * sizeof(struct counter_cell));
}

INLINE volatile uint64_t *total_of(uint64_t block, uint64_t counter)
{
    return at(block + sizeof(struct thread_header) + counter * sizeof(uint64_t));
}

INLINE uint64_t read_counter(uint64_t counter)
{
    if (counter == CONSTANT(CLOCK_COUNTER))
        return bpf_ktime_get_ns();
    return bpf_perf_event_read(LINKED(void *, COUNTERS), cell_index(counter));
}

INLINE bool is_failure(uint64_t reading)
{
    return reading >= -(uint64_t)LARGEST_ERRNO;
}

/* A CPU's first reading is where counting starts: the thread's share before that is not known. */
INLINE uint64_t advance(volatile struct counter_cell *cell, uint64_t reading)
{
    if (!cell->switches) {
        cell->at_switch = reading;
        cell->switches = 1;
    }
    return reading - cell->at_switch;
}

/*
 * The leaving thread's block, or 0. If it is not the thread that last arrived, the kernel kept a
 * switch from us, and this thread is about to be credited with another's events.
 */
ROUTINE uint64_t thread_counters_leave(uint64_t arriving)
{
    volatile struct counter_cell *cell = cell_of(0);
    uint64_t task = bpf_get_current_task();
    uint64_t block = thread_find(task, true);
    if (cell->arrived && cell->arrived != task &&
        ((struct thread_header *)at(block))->reads_counters)
        count_drop(DROP_COUNTER_READING);
    cell->arrived = arriving;
    return block;
}

/* Whether the current thread came in by a switch that was not seen. */
ROUTINE uint64_t thread_counters_resume(void)
{
    volatile struct counter_cell *cell = cell_of(0);
    uint64_t task = bpf_get_current_task();
    bool is_unexpected = cell->arrived != task;
    cell->arrived = task;
    return is_unexpected;
}

ROUTINE uint64_t thread_counter_switch(uint64_t block, uint64_t counter)
{
    volatile struct counter_cell *cell = cell_of(counter);
    volatile uint64_t *total = total_of(block ? block : CONSTANT(THREAD_SINK), counter);
    uint64_t reading = read_counter(counter);
    if (is_failure(reading)) {
        count_drop(DROP_COUNTER_READING);
        return 0;
    }
    /* An NMI between the next stores takes its answer from `settled`. */
    uint64_t new_total = *total + advance(cell, reading);
    cell->settled = new_total + 1;
    *total = new_total;
    cell->at_switch = reading;
    cell->switches++;
    cell->settled = 0;
    return 0;
}

/* Takes one event that the current thread has just had out of its count. */
ROUTINE uint64_t thread_counter_discount(uint64_t counter)
{
    uint64_t block = thread_find(bpf_get_current_task(), true);
    if (block)
        --*total_of(block, counter);
    return 0;
}

ROUTINE uint64_t thread_counter_read(uint64_t self, uint64_t counter)
{
    volatile struct counter_cell *cell = cell_of(counter);
    uint64_t block = thread_find(bpf_get_current_task(), true);
    /* A program in a user probe can be preempted, though it stays on its CPU. */
    for (int try = 0; block && try < READ_TRIES; try++) {
        ((struct thread_header *)at(block))->reads_counters = true;
        uint64_t switches = cell->switches;
        uint64_t reading = read_counter(counter);
        if (is_failure(reading))
            break;
        uint64_t value = *total_of(block, counter) + advance(cell, reading);
        if (cell->settled)
            return cell->settled - 1;
        if (switches == cell->switches)
            return value;
    }
    return fault(self, FAULT_NO_COUNTER, counter);
}
