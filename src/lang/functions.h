/* Every function of D: its name, and what it takes and gives. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

enum function_class {
    SUBROUTINE,
    AGGREGATING,
    ACTION,             /* a statement by itself */
    RECORDING_ACTION,   /* the consumer gets a record of it */
    DESTRUCTIVE_ACTION, /* needs -w */
};

enum function_id {
    FUNCTION_PLAIN, /* a subroutine that no stage needs to tell from the others */
    FUNCTION_ALLOCA,
    FUNCTION_AVG,
    FUNCTION_BYTE_SWAP,
    FUNCTION_CLEAR,
    FUNCTION_COMMIT,
    FUNCTION_COPYIN,
    FUNCTION_COUNT,
    FUNCTION_CPCREAD,
    FUNCTION_DENORMALIZE,
    FUNCTION_DISCARD,
    FUNCTION_EXIT,
    FUNCTION_FREOPEN,
    FUNCTION_FTRUNCATE,
    FUNCTION_INET_NTOA6,
    FUNCTION_LLQUANTIZE,
    FUNCTION_LQUANTIZE,
    FUNCTION_MAX,
    FUNCTION_MIN,
    FUNCTION_NORMALIZE,
    FUNCTION_PRINT,
    FUNCTION_PRINTA,
    FUNCTION_PRINTF,
    FUNCTION_PROCESS_ID,
    FUNCTION_QUANTIZE,
    FUNCTION_RAISE,
    FUNCTION_SETOPT,
    FUNCTION_SPECULATE,
    FUNCTION_SPECULATION,
    FUNCTION_STACK,
    FUNCTION_STDDEV,
    FUNCTION_STOP,
    FUNCTION_STRTOK,
    FUNCTION_SUM,
    FUNCTION_SYMBOL,
    FUNCTION_SYSTEM,
    FUNCTION_TRACE,
    FUNCTION_TRACEMEM,
    FUNCTION_TRUNC,
    FUNCTION_USTACK,
    FUNCTION_USER_SYMBOL,
};

struct function {
    const char *name;
    enum function_id id;
    enum function_class class;
    /*
     * A letter for each parameter: i integer, v integer or pointer, p pointer or 0, w pointer to
     * write to, s string, S string or NULL, a aggregation, x any value. Those after | are optional;
     * * is any more.
     */
    const char *parameters;
    const struct type *result; /* NULL for a string */
    int64_t omitted;           /* what an optional integer is when left out */
};

const struct function *function_find(const char *name);
void functions_suggest(struct suggestion *suggestion);
