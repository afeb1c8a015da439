/* What the items of records and the keys of aggregation entries hold: the consumer's map to them.
 */
#pragma once

#include "bpf/state.h"
#include "lang/tree.h"

enum field_kind {
    FIELD_CONSTANT,     /* nothing: the node is an integer or a string */
    FIELD_WORD,         /* a scalar, or a kernel address that is to be named */
    FIELD_KNOWN_STRING, /* a word: the offset of a string in the state that never changes */
    FIELD_STRING,       /* up to a zero byte, padded to a word */
    FIELD_SHORT_STRING, /* the same within `size` bytes */
    FIELD_BYTES,        /* `size` bytes, padded to a word */
    FIELD_USER_ADDRESS, /* a word for the process (see process_identity), and the address */
    FIELD_STACK,        /* for a user stack the process; then a count, and that many addresses */
};

struct field {
    enum field_kind kind;
    const struct node *node;
    uint32_t size;
    bool is_literal; /* the script's own text, which may drive a terminal */
};

enum action_kind {
    ACTION_CLAUSE,    /* the items up to the next of these are one clause's */
    ACTION_CALL,      /* `node`; the fields are its arguments other than aggregations */
    ACTION_AGGREGATE, /* `node`; the fields are its keys, and for a distribution then the bucket */
    ACTION_FAULT,     /* in `clause`; the fields are the fault's site, kind and value */
};

struct action {
    enum action_kind kind;
    const struct node *node;
    const struct clause *clause;
    struct field *fields;
    unsigned field_count;
};

/* How an aggregation's entries hold their values. min() and max() keep the greatest encoding. */
#define MAX_ENCODING ((uint64_t)INT64_MIN)
#define MIN_ENCODING ((uint64_t)INT64_MAX)

static inline bool aggregation_is_distribution(const struct aggregation *aggregation)
{
    enum function_id id = aggregation->function->id;
    return id == FUNCTION_QUANTIZE || id == FUNCTION_LQUANTIZE || id == FUNCTION_LLQUANTIZE;
}

static inline bool aggregation_has_moments(const struct aggregation *aggregation)
{
    return aggregation->function->id == FUNCTION_AVG ||
           aggregation->function->id == FUNCTION_STDDEV;
}

static inline uint32_t aggregation_value_size(const struct aggregation *aggregation)
{
    return aggregation_has_moments(aggregation) ? sizeof(struct moments) : sizeof(uint64_t);
}
