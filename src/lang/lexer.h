/*
 * D text to tokens, one at a time. Macro variables become their values, and #pragma lines take
 * effect as they are passed.
 */
#pragma once

#include "lang/program.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_PUNCTUATION,
    TOKEN_INTEGER,
    TOKEN_STRING,
    TOKEN_AGGREGATION,
    TOKEN_KERNEL_SYMBOL,
    /* Text that is wrong as a token, which is no error if it turns out to be a probe description.
     */
    TOKEN_INVALID,
};

struct token {
    enum token_kind kind;
    struct location at;
    const char *text; /* its spelling, a string's value, or what is wrong with it */
    const char *tag;  /* of TOKEN_INVALID */
    const struct type *type;
    int64_t value;
};

/* The first token at or after `offset`. After an error it is always TOKEN_END. */
struct token lexer_token(struct program *program, const struct source *source, uint32_t offset);

/* Reads the text at a token again, as a probe description with its macro variables replaced. */
struct token lexer_description(struct program *program, struct location start);
