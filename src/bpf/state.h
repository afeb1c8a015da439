/*
 * The memory that a script's BPF programs share with each other and with cpctrace.
 *
 * Nearly all of it is one block, the state: this header's structs, global variables, strings, a
 * slot for each firing in progress, and the threads' variables. Code names a place in it by its
 * offset and masks the offset before use, so the verifier can check each routine once, whatever
 * calls it. A string is the offset of its bytes; 0 is NULL, and reads as the empty string.
 */
#pragma once

#include <stdint.h>

enum {
    WORD = sizeof(uint64_t),
    CACHE_LINE = 64,
    /* Programs interrupt and preempt each other, so each CPU has several slots. */
    SLOTS_PER_CPU = 8,
    /* Faults this near to scratch memory are caught, though the address is readable. */
    SCRATCH_GUARD = 64,
    THREAD_SEARCH_LENGTH = 16,
    PROCESS_EPOCHS = 1024,
    SPECULATION_ID_BITS = 16,
    ARGUMENT_WORDS = 16,
    RECENT_ENTRIES = 8,
    /* Room in a kernel stack for a spare frame and those of BPF and tracing, which come first. */
    TRACING_FRAMES = 8,
    CODE_ANSWERS = 128, /* remembered, of whether an address is such a frame's */
};

/* Everything that can be lost is counted. */
enum drop {
    DROP_RECORD,
    DROP_AGGREGATION,
    DROP_ARRAY_ELEMENT,
    DROP_THREAD,
    DROP_SPECULATION,
    DROP_FIRING,
    DROP_COUNTER_READING,
    DROP_USER_FRAMES,
    DROP_USER_VALUE,
    DROP_LOOP_MARK,
    DROP_KINDS,
};

struct control {
    uint64_t zero[16];
    uint64_t is_active;
    uint64_t has_exited;
    int64_t exit_status;
    uint64_t aggregation_round; /* how often the halves were switched; its low bit is the half */
    int64_t wall_clock_offset;
    uint64_t read_mostly_padding[3];

    uint64_t drops[DROP_KINDS];
    uint64_t thread_serial;
    uint64_t library_changes;
    struct {
        uint64_t bytes;
        uint64_t padding[7];
    } aggregation_used[2];
};

/* Loops keep their variables here: on the stack, the verifier would follow every round. */
struct loop {
    uint64_t first, second, length, position, matched, result;
};

/* A string being built, which drops what does not fit. */
struct builder {
    uint64_t start, length, number, base, divisor;
};

/* Where an aggregating statement last found its value. It holds until the halves are switched. */
struct recent_entry {
    uint64_t round, value;
};

/* One firing's working memory. The script's this-> variables and temporaries follow it. */
struct slot {
    uint64_t is_busy;

    /* Set once, by cpctrace. All but `cpu` are offsets. */
    uint64_t self;
    uint64_t cpu;
    uint64_t record;
    uint64_t scratch;
    uint64_t spare_string;
    uint64_t token_string;

    uint64_t record_end;
    uint64_t clause_start; /* `record_end` before the clause's own items */
    uint64_t is_urgent;
    uint64_t probe;     /* its struct probe_row */
    uint64_t timestamp; /* 0 until it is read */
    uint64_t thread;    /* the current thread's block; 0 until it is found */
    uint64_t scratch_used;
    uint64_t next_token;
    uint64_t fault, fault_value, fault_site;
    uint64_t word; /* on its way to or from a helper */
    uint64_t arguments[ARGUMENT_WORDS];
    uint64_t error_arguments[ARGUMENT_WORDS];
    struct loop loop;
    struct builder builder;
    struct recent_entry recent[RECENT_ENTRIES]; /* by the statement's action */
};

/*
 * A stack, taken when a firing first needs it. The addresses follow, the innermost first. A struct
 * unwind_work comes before the user's.
 */
struct stack_buffer {
    uint64_t is_taken;
    uint64_t depth;
};

/* A probe, for programs that serve several. A byte for each clause follows: whether it runs. */
struct probe_row {
    uint32_t id;
    uint32_t parts[4];
};

struct cpu_description {
    int32_t id, set, chip, node;
};

/* A firing's record: this, the time if the script has user addresses, and then items. */
struct record_header {
    uint32_t cpu;
    uint32_t thread; /* only with flowindent */
};

/* The item's fields follow, each a whole number of words. */
struct item_header {
    uint32_t action;
    uint32_t probe;
};

/* Multiplying by 2^64 over the golden ratio mixes a word's bits into its high half. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* A thread's block: this, a total for each counter that cpcread() reads, and its variables. */
struct thread_header {
    uint64_t serial; /* never reused, unlike the task's address and id */
    uint64_t reads_counters;
};

/* One counter on one CPU. A reading is the thread's total plus the advance since `at_switch`. */
struct counter_cell {
    uint64_t at_switch;
    uint64_t switches;
    uint64_t settled; /* one more than the leaving thread's new total, while a switch is noted */
    uint64_t arrived; /* the task that the last switch brought in */
    uint64_t padding[4];
};

/*
 * Aggregations have memory of their own, in two halves: programs add to one while cpctrace empties
 * the other. A half is an array of buckets and then entries. Each entry belongs to one slot, so
 * updating it takes no lock, and a key that appears twice is merged later like any other.
 */
struct aggregation_entry {
    uint64_t hash;
    uint32_t next; /* in its bucket */
    uint32_t owner;
    uint64_t time; /* of its making, which tells what user addresses meant */
    uint32_t action;
    uint32_t key_size; /* from `action` on, and a multiple of KEY_BLOCK; the value follows */
};

enum {
    KEY_OFFSET = 24,
    KEY_BLOCK = 32,
    BYTES_PER_BUCKET = 64, /* of a half; a bucket itself is a uint32_t */
};

/* Between the buckets and the entries is a line for the values that found no room. */
static inline uint64_t aggregation_first_entry(uint64_t half_size)
{
    return half_size / BYTES_PER_BUCKET * sizeof(uint32_t) + CACHE_LINE;
}

/* The value of avg() and stddev(). No sum can overflow. The low word comes first. */
struct moments {
    uint64_t count;
    uint64_t sum[2];
    uint64_t squares[3];
};
