/* What the parts of the parser share. After an error, each returns something harmless. */
#pragma once

#include "lang/lexer.h"

struct parser {
    struct program *program;
    struct token token; /* the next one */
    struct location previous;
    unsigned nesting;
    bool in_predicate;
};

/* parser.c: moving through the tokens. `spelling` is a keyword or punctuation. */
struct token parser_advance(struct parser *parser);
struct token parser_after(const struct parser *parser, struct token token);
bool token_is(struct token token, const char *spelling);
bool parser_accept(struct parser *parser, const char *spelling);
void parser_expect(struct parser *parser, const char *spelling);
struct token parser_expect_name(struct parser *parser);
void parser_unexpected(struct parser *parser, const char *wanted);
void parser_skip_bracketed(struct parser *parser, const char *opener, const char *closer);
bool parser_nest(struct parser *parser); /* undone by decrementing `nesting` */

/* parse_script.c */
void parse_library(struct program *program, const char *text);
struct node *parse_library_expression(struct program *program, const char *text);

/* parse_expression.c */
struct node *parse_expression(struct parser *parser);
struct node *parse_assignment(struct parser *parser);
struct node *parse_conditional(struct parser *parser);

/* parse_type.c */
enum storage { STORAGE_NONE, STORAGE_TYPEDEF, STORAGE_EXTERN, STORAGE_SELF, STORAGE_THIS };

struct declarator {
    const struct type *type;
    const char *name; /* or NULL */
    struct location at;
    GPtrArray *keys; /* struct parameter, if it declares an associative array */
};

bool parser_starts_type(struct parser *parser, struct token token, bool ask_kernel);
const struct type *parse_specifiers(struct parser *parser, enum storage *storage);
struct declarator parse_declarator(struct parser *parser, const struct type *type);
const struct type *parse_type_name(struct parser *parser);

/* parse_record.c: a struct, union or enum, from its keyword on. */
const struct type *parse_record(struct parser *parser);

/* parse_declaration.c */
bool parser_starts_declaration(struct parser *parser);
void parse_declaration(struct parser *parser);
