/*
 * The tree of a D script. The parser builds it from the kinds marked "syntax" and those shared
 * with the checker. The checker never changes a node: it builds a second, typed tree, in which
 * names are resolved, inlines and translators are expanded, constants are folded and every
 * conversion is a NODE_CONVERT. Later stages see only that one.
 */
#pragma once

#include "lang/format.h"
#include "lang/functions.h"
#include "lang/source.h"
#include "lang/types.h"

enum operation {
    OP_NONE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_LOGICAL_AND,
    OP_LOGICAL_OR,
    OP_LOGICAL_XOR,
    OP_PLUS,
    OP_NEGATE,
    OP_COMPLEMENT,
    OP_NOT,
};

enum node_kind {
    /* Syntax only. */
    NODE_NAME,          /* text, in scope */
    NODE_KERNEL_SYMBOL, /* text */
    NODE_UNARY,         /* op left */
    NODE_CAST,          /* (type) left */
    NODE_SIZEOF,        /* left, or type */
    NODE_STRINGOF,      /* left */
    NODE_ARROW,         /* left->text */
    NODE_SUBSCRIPT,     /* left[list] */

    /* Both. */
    NODE_INTEGER,     /* value */
    NODE_STRING,      /* text */
    NODE_AGGREGATION, /* @text; typed: aggregation */
    NODE_BINARY,      /* left op right */
    NODE_CONDITIONAL, /* condition ? left : right */
    NODE_COMMA,       /* left, right */
    NODE_ASSIGN,      /* left op= right, with `is_postfix` for x++ */
    NODE_ADDRESS,     /* &left */
    NODE_DEREFERENCE, /* *left */
    NODE_MEMBER,      /* left.text; typed: member */
    NODE_TRANSLATE,   /* xlate<type>(left); typed: list has a NODE_MEMBER for each value */
    NODE_CALL,        /* text(list); typed: function */
    NODE_BLOCK,       /* { list } */
    NODE_IF,          /* if (condition) left else right */

    /* Typed only. */
    NODE_VARIABLE,  /* variable, with its keys in list if it is associative */
    NODE_BUILTIN,   /* builtin; value says which argument or register */
    NODE_ELEMENT,   /* left[right] of an array or string; value is its bound, or 0 */
    NODE_CONVERT,   /* left, as type */
    NODE_AGGREGATE, /* aggregation[list] gets the value left, with the increment right */
};

enum scope { SCOPE_GLOBAL, SCOPE_THREAD, SCOPE_CLAUSE, SCOPE_COUNT };

struct variable {
    const char *name;
    const struct type *type;
    GPtrArray *keys; /* their types, if it is associative */
    enum scope scope;
    unsigned index; /* among the program's variables */
    bool is_used;
};

enum builtin {
    BUILTIN_ARGUMENT,
    BUILTIN_CALLER,
    BUILTIN_CPU,
    BUILTIN_CPU_TABLE,
    BUILTIN_EPID,
    BUILTIN_EXECNAME,
    BUILTIN_GID,
    BUILTIN_ID,
    BUILTIN_PID,
    BUILTIN_PROBEPROV, /* these four in the order of a description's parts */
    BUILTIN_PROBEMOD,
    BUILTIN_PROBEFUNC,
    BUILTIN_PROBENAME,
    BUILTIN_STACKDEPTH,
    BUILTIN_TASK,
    BUILTIN_TID,
    BUILTIN_TIMESTAMP,
    BUILTIN_UCALLER,
    BUILTIN_UID,
    BUILTIN_UREGS,
    BUILTIN_USTACKDEPTH,
    BUILTIN_VTIMESTAMP,
    BUILTIN_WALLTIMESTAMP,
};

/* What a probe can supply: arg0 to arg9, and these, which scripts reach under other names. */
enum probe_argument {
    ARGUMENT_ERRNO = 10,
    ARGUMENT_PERIODS,
    ARGUMENT_DATA_ADDRESS,
    ARGUMENT_PAGE_SIZE,
    ARGUMENT_LATENCY,
    ARGUMENT_DATA_SOURCE,
    ARGUMENT_COUNT,
};

struct aggregation {
    const char *name; /* with its @ */
    const struct function *function;
    GPtrArray *keys; /* their types */
    /* Of lquantize: low, high and step. Of llquantize: low and high as values, factor and steps. */
    int64_t parameters[4];
    unsigned index;
    struct location first_use;
};

struct node {
    enum node_kind kind;
    enum operation op;
    struct location at;
    const struct type *type;
    struct node *condition, *left, *right;
    GPtrArray *list;
    const char *text;
    int64_t value;
    union {
        enum scope scope;
        enum builtin builtin;
        struct variable *variable;
        struct aggregation *aggregation;
        const struct member *member;
        const struct function *function;
        const struct translator *translator;
        const struct type *operation_type; /* that a compound assignment computes in */
    };
    const struct format *format; /* of printf and its like */
    unsigned depth;
    uint64_t size; /* in nodes; one that is shared, as an inline's argument is, counts each time */
    bool is_postfix;
    bool has_effects;
};

enum description_part { PART_PROVIDER, PART_MODULE, PART_FUNCTION, PART_NAME, PART_COUNT };

struct description {
    const char *parts[PART_COUNT]; /* empty matches everything */
    bool is_glob[PART_COUNT];      /* or else it is a plain name, without its backslashes */
    const char *text;
    struct location at;
};

struct clause {
    unsigned index;
    GPtrArray *descriptions;
    struct node *predicate; /* or NULL */
    struct node *body;

    /* What the checker found it to use. */
    uint32_t arguments; /* a bit for each enum probe_argument */
    uint32_t builtins;  /* a bit for each enum builtin */
    uint64_t functions; /* a bit for each enum function_id */
    GHashTable *locals; /* the set of its this-> variables */
    unsigned node_count;
    bool records; /* whether a firing leaves a record */
};

/* What any of the clauses uses. Only the result's masks, `node_count` and `records` are set. */
struct clause clauses_usage(GPtrArray *clauses);

static inline bool clause_calls(const struct clause *clause, enum function_id function)
{
    return clause->functions >> function & 1;
}

static inline bool clause_reads(const struct clause *clause, enum builtin builtin)
{
    return clause->builtins >> builtin & 1;
}

static inline bool operation_compares(enum operation op)
{
    return op >= OP_EQUAL && op <= OP_GREATER_EQUAL;
}
