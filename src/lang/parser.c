#include "lang/parser.h"

#include <string.h>

struct token parser_after(const struct parser *parser, struct token token)
{
    return lexer_token(parser->program, token.at.source, token.at.offset + token.at.length);
}

struct token parser_advance(struct parser *parser)
{
    struct token token = parser->token;
    parser->previous = token.at;
    parser->token = parser_after(parser, token);
    return token;
}

bool token_is(struct token token, const char *spelling)
{
    return (token.kind == TOKEN_PUNCTUATION || token.kind == TOKEN_KEYWORD) &&
           *token.text == *spelling && strcmp(token.text, spelling) == 0;
}

bool parser_accept(struct parser *parser, const char *spelling)
{
    if (!token_is(parser->token, spelling))
        return false;
    parser_advance(parser);
    return true;
}

void parser_unexpected(struct parser *parser, const char *wanted)
{
    static const char *const loops[] = {"for", "while", "do", "goto", "switch", NULL};
    struct program *program = parser->program;
    struct token token = parser->token;
    if (token.kind == TOKEN_INVALID) {
        program_fail(program, token.at, token.tag, "%s", token.text);
    } else if (token.kind == TOKEN_END) {
        struct location end = {token.at.source, parser->previous.offset + parser->previous.length,
                               1};
        program_fail(program, end, "D_SYNTAX", "expected %s before the end of the script", wanted);
    } else {
        program_fail(program, token.at, "D_SYNTAX", "expected %s, not '%.*s'", wanted,
                     (int)MIN(token.at.length, 40), token.at.source->text + token.at.offset);
        if (token.kind == TOKEN_KEYWORD && g_strv_contains(loops, token.text))
            program_advise(program, "D has no loops or jumps; it has predicates, if and ?:");
    }
    parser->token.kind = TOKEN_END;
}

void parser_expect(struct parser *parser, const char *spelling)
{
    if (!parser_accept(parser, spelling))
        parser_unexpected(parser, arena_printf(parser->program->arena, "'%s'", spelling));
}

struct token parser_expect_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        parser_unexpected(parser, "a name");
    return parser_advance(parser);
}

bool parser_nest(struct parser *parser)
{
    if (++parser->nesting <= NESTING_LIMIT)
        return !parser->program->error;
    return program_fail(parser->program, parser->token.at, "D_LIMIT",
                        "this is nested deeper than the limit of %d levels", NESTING_LIMIT);
}

void parser_skip_bracketed(struct parser *parser, const char *opener, const char *closer)
{
    int depth = 0;
    do {
        struct token token = parser_advance(parser);
        depth += token_is(token, opener) - token_is(token, closer);
    } while (depth > 0 && parser->token.kind != TOKEN_END);
}
