/* A script's top level: clauses and their statements. */
#include <string.h>

#include "lang/parser.h"

static struct node *parse_statement(struct parser *parser);

static struct node *parse_block(struct parser *parser)
{
    struct node block = {.kind = NODE_BLOCK, .at = parser->token.at};
    block.list = arena_list(parser->program->arena);
    parser_expect(parser, "{");
    while (parser->token.kind != TOKEN_END && !token_is(parser->token, "}"))
        if (!parser_accept(parser, ";"))
            g_ptr_array_add(block.list, parse_statement(parser));
    parser_expect(parser, "}");
    return program_node(parser->program, block);
}

static struct node *parse_if(struct parser *parser)
{
    struct node choice = {.kind = NODE_IF, .at = parser_advance(parser).at};
    if (parser_nest(parser)) {
        parser_expect(parser, "(");
        choice.condition = parse_expression(parser);
        parser_expect(parser, ")");
        choice.left = parse_statement(parser);
        if (parser_accept(parser, "else"))
            choice.right = parse_statement(parser);
    }
    parser->nesting--;
    return program_node(parser->program, choice);
}

static struct node *parse_statement(struct parser *parser)
{
    if (token_is(parser->token, "if"))
        return parse_if(parser);
    if (token_is(parser->token, "{") && parser->nesting > 0) {
        parser_nest(parser);
        struct node *block = parse_block(parser);
        parser->nesting--;
        return block;
    }
    if (parser->token.kind == TOKEN_KEYWORD && parser_starts_type(parser, parser->token, false)) {
        program_fail(parser->program, parser->token.at, "D_SYNTAX",
                     "declarations belong outside clauses");
        program_advise(parser->program, "assigning to a new name declares it too");
    }
    struct node *expression = parse_expression(parser);
    if (!token_is(parser->token, "}"))
        parser_expect(parser, ";");
    return expression;
}

/* The first of the characters that has no backslash before it, or the end of the text. */
static const char *find_unquoted(const char *text, const char *characters)
{
    while (*text && !strchr(characters, *text))
        text += *text == '\\' && text[1] ? 2 : 1;
    return text;
}

static char **split_at_colons(const char *text)
{
    GPtrArray *parts = g_ptr_array_new();
    for (const char *end = NULL; !end || *end; text = end + 1) {
        end = find_unquoted(text, ":");
        g_ptr_array_add(parts, g_strndup(text, end - text));
    }
    g_ptr_array_add(parts, NULL);
    return (char **)g_ptr_array_free(parts, false);
}

static void remove_quoting(char *text)
{
    for (const char *from = text; *from; from++) {
        from += *from == '\\' && from[1];
        *text++ = *from;
    }
    *text = '\0';
}

/* Colons divide a description, except those of a C++ name in its function part. */
static char **split_description(const char *text)
{
    char **parts = split_at_colons(text);
    guint count = g_strv_length(parts);
    if (count <= PART_COUNT || !strstr(strchr(strchr(text, ':') + 1, ':') + 2, "::"))
        return parts;
    char *name = g_steal_pointer(&parts[count - 1]);
    char **joined = g_new0(char *, PART_COUNT + 1);
    joined[PART_PROVIDER] = g_strdup(parts[PART_PROVIDER]);
    joined[PART_MODULE] = g_strdup(parts[PART_MODULE]);
    joined[PART_FUNCTION] = g_strjoinv(":", parts + PART_FUNCTION);
    joined[PART_NAME] = name;
    g_strfreev(parts);
    return joined;
}

/* As pid1:a.out:net/http.Get:entry is, at its slash. */
static bool is_cut_in_function_name(struct token token, char **parts)
{
    char next = token.at.source->text[token.at.offset + token.at.length];
    return (next == '/' || next == '(') && g_strv_length(parts) == PART_FUNCTION + 1 &&
           g_str_has_prefix(token.text, "pid") && g_ascii_isdigit(token.text[strlen("pid")]);
}

static struct description *parse_description(struct parser *parser, enum description_part last_part)
{
    struct program *program = parser->program;
    struct description *description = ARENA_NEW(program->arena, struct description);
    struct token token = lexer_description(program, parser->token.at);
    if (token.at.length == 0) {
        parser_unexpected(parser, "a probe description or a declaration");
        return description;
    }
    parser->token = token;
    parser_advance(parser);
    description->text = token.text;
    description->at = token.at;

    g_auto(GStrv) parts = split_description(token.text);
    int skipped = (int)last_part + 1 - (int)g_strv_length(parts);
    if (skipped < 0) {
        program_fail(program, token.at, "D_PDESC_INVAL", "this description has too many parts");
        program_advise(program, "a probe is PROVIDER:MODULE:FUNCTION:NAME");
        return description;
    }
    if (last_part == PART_NAME && is_cut_in_function_name(token, parts))
        program_fail(program, token.at, "D_PDESC_INVAL",
                     "in a function's name, each of / ( * ) needs a backslash before it");
    for (int part = 0; part < PART_COUNT; part++) {
        bool is_given = part >= skipped && part <= (int)last_part;
        char *text = arena_printf(program->arena, "%s", is_given ? parts[part - skipped] : "");
        description->is_glob[part] = *find_unquoted(text, "*?[");
        if (!description->is_glob[part])
            remove_quoting(text);
        description->parts[part] = text;
    }
    return description;
}

static void parse_clause(struct parser *parser, enum description_part last_part)
{
    struct program *program = parser->program;
    struct clause *clause = ARENA_NEW(program->arena, struct clause);
    clause->index = program->clauses->len;
    clause->descriptions = arena_list(program->arena);
    g_ptr_array_add(program->clauses, clause);
    do
        g_ptr_array_add(clause->descriptions, parse_description(parser, last_part));
    while (parser_accept(parser, ","));

    if (parser_accept(parser, "/")) {
        parser->in_predicate = true;
        clause->predicate = parse_expression(parser);
        parser->in_predicate = false;
        parser_expect(parser, "/");
    }
    if (parser->token.kind != TOKEN_END) {
        clause->body = parse_block(parser);
        return;
    }
    struct node empty = {.kind = NODE_BLOCK, .at = parser->previous};
    empty.list = arena_list(program->arena);
    clause->body = program_node(program, empty);
}

static struct parser parser_start(struct program *program, const struct source *source)
{
    return (struct parser){
        .program = program,
        .token = lexer_token(program, source, 0),
        .previous = {source, 0, 0},
    };
}

static void parse_source(struct program *program, const struct source *source,
                         enum description_part last_part)
{
    struct parser parser = parser_start(program, source);
    while (parser.token.kind != TOKEN_END && !program->error) {
        if (parser_starts_declaration(&parser))
            parse_declaration(&parser);
        else if (!parser_accept(&parser, ";"))
            parse_clause(&parser, last_part);
    }
}

bool program_parse(struct program *program, const struct source *source,
                   enum description_part last_part, GError **error)
{
    parse_source(program, source, last_part);
    return program_take_error(program, error);
}

static const struct source *library_source(struct program *program, const char *text)
{
    struct source source = {"cpctrace's library", text, strlen(text), .is_library = true};
    return arena_copy(program->arena, &source, sizeof source);
}

void parse_library(struct program *program, const char *text)
{
    parse_source(program, library_source(program, text), PART_NAME);
}

struct node *parse_library_expression(struct program *program, const char *text)
{
    struct parser parser = parser_start(program, library_source(program, text));
    return parse_expression(&parser);
}
