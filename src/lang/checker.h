/* What the parts of the checker share. After an error, each returns a harmless node. */
#pragma once

#include "lang/names.h"

/* A parameter of the inline or translator that is being expanded. */
struct binding {
    const char *name;
    struct node *value;
    const struct binding *next;
};

struct checker {
    struct program *program;
    struct clause *clause; /* gathers what is used */
    const struct binding *bindings;
};

/* check_expression.c. check() may give a node with no value, such as an action or an aggregation.
 */
struct node *check(struct checker *checker, const struct node *syntax);
struct node *check_value(struct checker *checker, const struct node *syntax);
struct node *checker_settle(struct checker *checker, struct node *node);
struct node *checker_node(struct checker *checker, struct node node);
struct node *checker_integer(struct checker *checker, struct location at, const struct type *type,
                             int64_t value);
struct node *checker_fail(struct checker *checker, struct location at, const char *tag,
                          const char *format, ...) G_GNUC_PRINTF(4, 5);
const char *checker_type_of(struct checker *checker, const struct node *node);

/* An integer constant expression's value, for the parser. */
int64_t check_constant(struct program *program, const struct node *syntax, const char *tag);

/* check_conversion.c */
bool node_is_null(const struct node *node);
unsigned node_bit_size(const struct node *node); /* 0 unless its value is a bit-field's */
struct node *convert(struct checker *checker, struct node *node, const struct type *type);
struct node *convert_implicitly(struct checker *checker, struct node *node,
                                const struct type *type); /* NULL if C would not */
struct node *convert_array(struct checker *checker, struct node *node);
struct node *check_cast(struct checker *checker, const struct node *syntax);
struct node *check_stringof(struct checker *checker, const struct node *syntax);

/* check_operator.c */
struct node *check_unary(struct checker *checker, const struct node *syntax);
struct node *check_binary(struct checker *checker, enum operation op, struct node *left,
                          struct node *right, struct location at);
struct node *check_conditional(struct checker *checker, const struct node *syntax);
struct node *check_truth(struct checker *checker, const struct node *syntax, const char *tag);

/* check_variable.c */
struct node *check_name(struct checker *checker, const struct node *syntax);
struct node *check_subscript(struct checker *checker, const struct node *syntax);
struct node *check_assignment(struct checker *checker, const struct node *syntax);
GPtrArray *check_keys(struct checker *checker, GPtrArray *syntax, bool for_aggregation);
GPtrArray *checker_key_types(struct checker *checker, GPtrArray *keys);
void checker_match_keys(struct checker *checker, GPtrArray *keys, GPtrArray *types,
                        const struct node *owner);

/* check_memory.c */
struct node *check_dereference(struct checker *checker, struct node *pointer, struct location at);
struct node *check_element(struct checker *checker, const struct node *syntax);
struct node *check_member(struct checker *checker, const struct node *syntax);
struct node *check_address(struct checker *checker, const struct node *syntax);
struct node *check_sizeof(struct checker *checker, const struct node *syntax);
struct node *check_kernel_symbol(struct checker *checker, const struct node *syntax);

/* check_expansion.c */
struct node *expand_inline(struct checker *checker, const struct definition *definition,
                           const struct node *name, GPtrArray *arguments);
struct node *expand_typed_argument(struct checker *checker, const struct node *index);
struct node *expand_translation(struct checker *checker, const struct node *translation,
                                const struct member *member, struct location at);
struct node *expand_whole_translation(struct checker *checker, const struct node *translation);
struct node *check_translate(struct checker *checker, const struct node *syntax);
void check_inline(struct program *program, const struct definition *definition);
void check_translation(struct program *program, const struct translator *translator,
                       const struct member *member, const struct node *value);

/* check_call.c */
struct node *check_call(struct checker *checker, const struct node *syntax);
struct node *checker_call(struct checker *checker, const char *name, struct node *first,
                          struct node *second);

/* check_format.c */
void check_printf(struct checker *checker, struct node *call);
void check_printa(struct checker *checker, struct node *call);

/* check_aggregation.c */
struct node *check_aggregation(struct checker *checker, const struct node *syntax);
struct node *check_aggregate(struct checker *checker, const struct node *syntax);
bool node_names_aggregation(const struct node *syntax);
