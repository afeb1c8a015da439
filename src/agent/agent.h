/*
 * The agent is a library that funcstat preloads into the program that it measures.
 *
 * A function's first bytes jump to a stub, which passes through agent_entry and then runs the
 * instructions that the jump displaced. The agent takes the return address, and has the function
 * return to agent_return instead. Two things are kept apart, so that a mistake in the second cannot
 * harm the program:
 *
 * - True return addresses lie in the return map, under the stack pointer that the caller will get
 *   back (the "key"). An entry is overwritten only when that place on the stack is used again.
 *   agent_return's unwind table looks there too, so exceptions and debuggers need no help.
 * - Each thread's frames say who is charged for what. They are put right, by their keys, at the
 *   first entry or return after a longjmp or an exception.
 *
 * Hooks can run anywhere, also in signal handlers and inside the C library, so they use no library,
 * no lock, and only the general registers, all of which are preserved.
 */
#pragma once

#include "agent/return_map.h"
#include "agent/shared.h"
#include "agent/system.h"

#pragma GCC visibility push(hidden)

enum { SMALLEST_PAGE = 4096, LARGE = 1 << 20 };

struct frame {
    uintptr_t key;
    struct agent_record *record;
    struct agent_record *outermost; /* NULL in a recursive call */
};

struct counters {
    int fd; /* of the group, or -1 */
    uint64_t id;
    const volatile struct perf_event_mmap_page *pages[AGENT_MOST_EVENTS];
    uint64_t last[AGENT_MOST_EVENTS];
};

struct thread {
    uintptr_t busy; /* the key of the hook that is running */
    int pid, tid;
    uintptr_t stack_low, stack_high;
    struct frame *top, *frames; /* the first frame stands for no function */
    /* Pages are touched ahead of use, so that their faults are not charged to the program. */
    struct frame *frames_ready;
    uintptr_t keys_ready;
    struct agent_chunk *account, *chunk;
    uint32_t *index; /* a hash table of the offsets of records */
    uint32_t index_mask, record_count;
    struct counters counters;
    /* Who called longjmp since the last entry, and the totals at that time. */
    const struct agent_record *jumper;
    int64_t totals_at_jump[AGENT_MOST_VALUES];
    size_t frames_size;
    struct thread *next;
};

struct agent {
    struct agent_shared *shared;
    int *pid; /* in a page that fork wipes */
    uint32_t event_count;
    bool reads_twice; /* at both ends of each hook, so that its cache misses are left out */
    int64_t costs[COST_KINDS][AGENT_MOST_VALUES];
    uintptr_t page_size;
    uintptr_t far_end;     /* of the room that large mappings have not taken yet */
    uintptr_t stack_floor; /* how far the first stack may grow */
};

extern struct agent agent;
extern __thread struct thread *current_thread;

/* An address away from the libraries, whose stubs need the room near them. */
static inline uintptr_t far_away(size_t size)
{
    size_t whole = (size + agent.page_size - 1) & -agent.page_size;
    return size < LARGE ? 0 : __atomic_sub_fetch(&agent.far_end, whole, __ATOMIC_RELAXED);
}

/* Zeroed, and backed only where it is touched. Free with system_free. */
static inline void *allocate(size_t size)
{
    return system_map(far_away(size), size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

/* NULL if it does not start so. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

/* entry_*.S */
void agent_entry(void);
void agent_return(void);
bool agent_has_shadow_stack(void);
void calibration_loop(long count, void (*callee)(void));
void calibration_bare(void);
void calibration_timed(void);
void calibration_passed(void);

/* hooks.c. The first returns whether the function is to return to agent_return. */
bool agent_enter(uint32_t word, uintptr_t key, uintptr_t *return_address);
uintptr_t agent_leave(uintptr_t key);

/* thread.c. Gives the calling thread its state, also after a fork; NULL if there is no room. */
struct thread *thread_attach(void);
bool thread_prepare_frame(struct thread *thread, uintptr_t key);
void thread_forget_touches(struct thread *thread); /* a fork makes pages fault again */
bool thread_is_on_signal_stack(void);

/* records.c */
bool records_begin(struct thread *thread);
void records_end(struct thread *thread);
struct agent_record *records_add(struct thread *thread, uint32_t caller, uint32_t function);

static inline uint32_t record_offset(const struct agent_record *record)
{
    return (const uint8_t *)record - (const uint8_t *)agent.shared;
}

/* The place in the index that has the record, or would have it. */
static inline uint32_t *records_find(const struct thread *thread, uint32_t caller,
                                     uint32_t function)
{
    for (uint32_t i = (caller * 0x9e3779b1U + function) * 0x85ebca6bU >> 8;; i++) {
        uint32_t *place = &thread->index[i & thread->index_mask];
        const struct agent_record *record = agent_record_at(agent.shared, *place);
        if (!*place || (record->caller == caller && record->function == function))
            return place;
    }
}

/* counters.c. A reading that fails repeats the last, and sets the thread's trouble. */
void counters_open(struct thread *thread);
void counters_close(struct counters *counters, bool is_mapped);
void counters_read(struct thread *thread, uint64_t *values);

/* mailbox.c. Both fail once cpctrace has stopped answering. Block signals first. */
bool mailbox_take(struct agent_mailbox *mailbox);
bool mailbox_ask(struct agent_mailbox *mailbox, enum agent_request request);
void mailbox_give_back(struct agent_mailbox *mailbox);

/* exec.c. At the entry of execve; returns if the call is to go ahead as it is. */
void exec_follow(uintptr_t key);

/* modules.c */
void modules_rename_agent(void);
void modules_update(void);

/* calibration.c */
void calibrate(void);

#pragma GCC visibility pop
