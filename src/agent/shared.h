/*
 * The memory that cpctrace shares with its agent, which is all that passes between them. It
 * outlives the program, so results do not depend on how that ends.
 *
 * Each thread sums into chunks of its own. Counts only ever need adding up, with one exception:
 * a call that is still open at the end is finished by cpctrace, from the thread's last reading.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* The last entry of the program's environment: the descriptors of the agent and of this memory. */
#define AGENT_VARIABLE "CPCTRACE_AGENT="
/* The dynamic linker knows libraries by their names, so ours is one that no program would use. */
#define AGENT_PATH_MIDDLE "/./fd/"

enum {
    AGENT_MOST_EVENTS = 8,
    AGENT_MOST_VALUES = 1 + AGENT_MOST_EVENTS, /* the first is time, in ticks */
    AGENT_MOST_FUNCTIONS = 1 << 21,            /* they are numbered from 1 */
    AGENT_CHUNK_SIZE = 4096,
    AGENT_MOST_CHUNKS = 1 << 18,
    AGENT_PARCEL_SIZE = 128 << 20,
    AGENT_LONGEST_PATCH = 5,
};

/* A stub hands the agent its function's number, or 0, with these. */
enum agent_role {
    ROLE_CALLS_ONLY = 1 << 24,
    ROLE_LOADS = 1 << 25, /* the list of libraries may have changed */
    ROLE_EXECS = 1 << 26,
    ROLE_EXITS = 1 << 27,
    ROLE_FORKS = 1 << 28,
    ROLE_JUMPS = 1 << 29,
    ROLE_FOLLOWS = 1 << 30, /* with ROLE_EXECS: it takes the arguments of execve */
};

/* Why a call was counted and no more. */
enum agent_reason {
    REASON_OTHER_STACK = 1,
    REASON_NO_ROOM = 2,
    REASON_NO_COUNTERS = 4,
    REASON_INTERRUPTED = 8,
    REASON_LUAJIT = 16,
};

/* What the agent adds to the function that is running when it is next entered. */
enum agent_cost {
    COST_CALL,   /* to the caller of a measured call */
    COST_RETURN, /* to the callee */
    COST_PASS,   /* for an entry that has no return of its own */
    COST_KINDS,
};

/* As a caller: marks the one record of each function that follows its outermost open call. */
#define AGENT_OUTERMOST UINT32_MAX

/* One thread's calls from one function to another. */
struct agent_record {
    uint32_t caller, function;
    uint32_t link; /* the offset of the outermost record; in that, of the open call's record or 0 */
    uint32_t reasons;
    uint64_t calls, untimed, unreturned, calls_made;
    struct {
        int64_t inclusive; /* in the outermost record: the thread's total at the entry */
        int64_t exclusive;
    } totals[];
};

/* Records follow it. Beyond `used`, only a thread's first chunk is filled in. */
struct agent_chunk {
    uint32_t first; /* the number of the thread's first chunk */
    uint32_t used;
    int32_t pid, tid;
    int32_t trouble;  /* the errno with which its counters failed */
    uint32_t running; /* the offset of the innermost open call's record */
    uint64_t last_tick;
    int64_t totals[AGENT_MOST_VALUES]; /* without the agent's own cost */
} __attribute__((aligned(64)));

struct agent_patch {
    uint64_t address;
    uint32_t word; /* the function and its roles */
    uint8_t size;
    bool is_applied;
    uint8_t before[AGENT_LONGEST_PATCH], after[AGENT_LONGEST_PATCH];
};

enum agent_request { REQUEST_NONE, REQUEST_PLAN, REQUEST_CODE, REQUEST_DONE, REQUEST_EXEC };

/* The agent makes the first three requests in turn for each module, and cpctrace clears each. */
struct agent_mailbox {
    int32_t owner; /* the process that is asking */
    uint32_t request;

    uint64_t bias, dynamic_section, entry_routine;
    bool has_shadow_stack;
    uint64_t low, high, stubs_size; /* the plan: where the module lies, and 0 for nothing to do */
    uint64_t stubs;                 /* where the agent found room */
    uint32_t patch_count;           /* the code: in the parcel, the patches follow the stubs */
    int32_t failure;

    int32_t program_fd; /* the owner's, of the file that it is about to execute */
    bool follows;       /* whether the agent can go along; then, whether it is to */
};

/* One that cpctrace keeps open. */
struct agent_file {
    int32_t fd;
    uint64_t device, inode;
};

struct agent_shared {
    int32_t server, target;
    struct agent_file library, memory;
    bool is_closed, is_started, has_hardware_events;
    uint8_t calls_only; /* reasons that hold for every call */
    uint32_t event_count;
    struct perf_event_attr events[AGENT_MOST_EVENTS];
    int64_t costs[COST_KINDS][AGENT_MOST_VALUES];
    uint64_t exit_tick; /* of the target */
    bool target_has_execed, any_has_execed, has_reopened, is_full;
    uint32_t chunk_count;
    uint32_t first_target_chunk; /* earlier ones are of programs that the target has left */
    struct agent_mailbox mailbox;
    uint64_t stray_calls[AGENT_MOST_FUNCTIONS]; /* that no thread's record could take */
    _Alignas(AGENT_CHUNK_SIZE) uint8_t parcel[AGENT_PARCEL_SIZE];
    uint8_t chunks[AGENT_MOST_CHUNKS][AGENT_CHUNK_SIZE];
};

static inline uint32_t agent_record_size(unsigned event_count)
{
    return sizeof(struct agent_record) + (1 + event_count) * 2 * sizeof(int64_t);
}

static inline struct agent_record *agent_record_at(struct agent_shared *shared, uint32_t offset)
{
    return (struct agent_record *)((uint8_t *)shared + offset);
}

static inline uint64_t agent_tick(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t tick;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(tick));
    return tick;
#endif
}
