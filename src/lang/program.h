/*
 * The D language, from text to a typed tree. It knows nothing of BPF or of any provider.
 *
 * A program is parsed from one or more sources, whose declarations take effect at once. The caller
 * then finds the probes that each clause describes, and has the clauses checked; it answers what
 * depends on the probes or on the kernel through `struct program_host`.
 *
 * The first error sticks: the stages run on harmlessly until their entry point returns it. It
 * quotes the line, and carries a tag (shown with -x errtags) that is DTrace's where there is one.
 */
#pragma once

#include "lang/kernel_types.h"
#include "lang/options.h"
#include "lang/tree.h"

enum { NESTING_LIMIT = 256, EXPRESSION_DEPTH_LIMIT = 2000, NODE_LIMIT = 1000000 };

/* How args[N] comes from argN: converted to `type`, or else as the D `expression` says. */
struct typed_argument {
    const struct type *type;
    const char *expression;
};

struct program_host {
    void *context;
    bool (*typed_argument)(void *context, const struct clause *clause, unsigned index,
                           struct typed_argument *argument, GError **error);
    bool (*kernel_address)(void *context, const char *name, uint64_t *address, GError **error);
};

struct macro_argument {
    const char *text;
    bool is_used;
};

struct program {
    struct arena *arena;
    struct options *options;
    struct kernel_types *kernel;
    struct program_host host;
    GArray *macro_arguments; /* from $0 */
    pid_t target;            /* $target, or 0 */

    GPtrArray *clauses;
    GPtrArray *variables;
    GPtrArray *aggregations;
    GPtrArray *counters; /* the different arguments of cpcread() */
    struct type *string;
    int64_t deepest_kernel_stack, deepest_user_stack; /* in frames */

    struct names *names;
    GError *error;
    const char *error_tag;
    bool error_is_fresh; /* the last program_fail() made it */
    bool is_guessing;    /* an unknown name may yet be defined by the rest of its clause */
    struct location use; /* of the library definition that is being expanded */
    unsigned node_count;
    unsigned depth;
};

struct program *program_new(struct arena *arena, struct options *options);
void program_free(struct program *program);

/* `last_part` is what a description of a single part names: the probe, or with -f the function. */
bool program_parse(struct program *program, const struct source *source,
                   enum description_part last_part, GError **error);

/* Replaces each clause's predicate and body with its typed tree. */
bool program_check(struct program *program, GError **error);

/* A typed tree for an expression that cpctrace supplies; `uses` gathers what it uses. */
struct node *program_expression(struct program *program, const char *text, struct clause *uses,
                                GError **error);

const struct type *program_argument_type(struct program *program, struct typed_argument argument,
                                         GError **error);

/* A message about a place in the script, from whichever stage. Returns false. */
bool program_fail(struct program *program, struct location at, const char *tag, const char *format,
                  ...) G_GNUC_PRINTF(4, 5);

/* Add a line to the error just made. A NULL word adds nothing. */
void program_advise(struct program *program, const char *format, ...) G_GNUC_PRINTF(2, 3);
void program_suggest(struct program *program, const char *word);

/* Hands over the error, if there is one, and returns whether there was none. */
bool program_take_error(struct program *program, GError **error);

/* A node of either tree, within the limits. */
struct node *program_node(struct program *program, struct node node);

/* The string type, for a use that depends on its size: strsize is settled from then on. */
const struct type *program_sized_string(struct program *program);
