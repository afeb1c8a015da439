/* What the unwinder in the kernel shares with symbols/unwinder.c, whose header tells the story. */
#pragma once

#include "bpf/unwind_walk.h"

enum {
    UNWIND_MOST_RULES = 32768,
    UNWIND_NODE_ROWS = 256,
    UNWIND_MOST_LEVELS = 3,
    UNWIND_MAPPINGS = 8,
    UNWIND_WINDOW = 512,
    UNWIND_REMEMBERED = 8192,
    UNWIND_REMEMBERED_TABLE = 48, /* its first bit */
    UNWIND_PIECE = 2048,
    UNWIND_MOST_PIECES = 32,
    UNWIND_REQUEST_BYTES = 4 << 20,
};

/* The first two of the shared rules. */
enum { UNWIND_RULE_UNKNOWN, UNWIND_RULE_FRAME_POINTER };

/*
 * A file, by the low bits of what both its inode and stat() show; the device is left out, since on
 * overlayfs and btrfs they differ in it. All zero for the vDSO.
 */
struct unwind_file_key {
    uint32_t inode, size, changed_seconds, changed_nanoseconds;
};

struct unwind_file {
    uint32_t table;
    uint32_t levels;   /* 0 if there is no table */
    uint64_t retry_at; /* when to ask for it again */
};

/* A table is a tree. The children of node N are numbered from N * UNWIND_NODE_ROWS. */
struct unwind_node_key {
    uint32_t table;
    uint16_t level; /* 0 for a leaf */
    uint16_t number;
};

struct unwind_node {
    uint32_t starts[UNWIND_NODE_ROWS]; /* file offsets; UINT32_MAX where unused */
    uint16_t rules[UNWIND_NODE_ROWS];
};

struct unwind_shared {
    uint64_t tickets;
    uint64_t lost_copies;
    uint64_t is_full; /* no more files fit, so none are asked for */
    uint64_t tables_dropped;
    uint64_t padding[4];
    struct unwind_rule rules[UNWIND_MOST_RULES];
    /* Recent searches, a word each so that CPUs need no lock: a table, an offset and a rule. */
    uint64_t remembered[UNWIND_REMEMBERED];
};

/* A walk that has come to a file without a table. Pieces of the stack follow it. */
struct unwind_request {
    struct unwind_walk walk;
    struct unwind_file_key file;
    uint32_t pid;
    uint32_t room; /* for frames */
    uint64_t time;
    uint64_t ticket;
    uint64_t address; /* of the first piece */
    uint64_t holes;
};

struct unwind_mapping {
    uint64_t start, size;
    uint64_t file_offset;
    struct unwind_file file;
    uint64_t uniform_rule; /* for all of it, if it has no table */
};

/* Tells one state of one address space from all others. */
struct unwind_space {
    uint64_t mm, process_started, execs, changes;
    uint64_t tables_dropped; /* a kept mapping names its table */
};

/* A firing's working memory. It starts as zeros, and serves one firing after another. */
struct unwind_work {
    struct unwind_request request;
    uint64_t place;      /* its own offset in the state */
    uint64_t next_frame; /* an offset in the state */
    uint64_t mm;
    uint64_t probe_page; /* where uprobes keep their code in this process, or 0 */
    uint64_t probed_call;

    /* Finding a mapping takes many reads, so they are kept while the address space stays as it is.
     */
    struct unwind_space space; /* its `mm` is 0 if they are not to be kept */
    struct unwind_mapping mappings[UNWIND_MAPPINGS];
    uint64_t found, current; /* how many so far, and which holds the present frame */

    uint64_t tree_node[32];

    /* A copy of part of the stack: reading it costs about as much as reading one word. */
    uint64_t window_start, window_reach; /* a word may start less than the reach from the start */
    uint8_t window[UNWIND_WINDOW + sizeof(uint64_t)];
};
