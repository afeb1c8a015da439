/* Declarations of variables, types, inlines and translators. They take effect at once. */
#include "lang/checker.h"
#include "lang/parser.h"

bool parser_starts_declaration(struct parser *parser)
{
    struct token first = parser->token;
    if (first.kind != TOKEN_KEYWORD && first.kind != TOKEN_NAME)
        return false;
    /* A description may start with any word, but ends before a space. */
    const char *text = first.at.source->text + first.at.offset;
    char after = text[first.at.length];
    if (!g_ascii_isspace(after) && after != '*' && after != '{' && after != ';')
        return false;
    if (first.kind == TOKEN_KEYWORD)
        return true;
    struct token next = parser_after(parser, first);
    while (token_is(next, "*"))
        next = parser_after(parser, next);
    return (next.kind == TOKEN_NAME || token_is(next, "(")) &&
           parser_starts_type(parser, first, true);
}

static GPtrArray *key_types(struct program *program, GPtrArray *keys)
{
    if (!keys)
        return NULL;
    GPtrArray *types = arena_list(program->arena);
    FOR_EACH(struct parameter, key, keys)
        g_ptr_array_add(types, (void *)key->type);
    return types;
}

static bool repeats(const struct definition *earlier, enum meaning meaning, const struct type *type)
{
    return earlier && !earlier->is_library && earlier->meaning == meaning &&
           type_equal(earlier->type, type);
}

static void declare_variable(struct program *program, enum scope scope,
                             struct declarator declarator)
{
    const struct type *type = declarator.type;
    const struct definition *earlier =
        g_hash_table_lookup(program->names->scopes[scope], declarator.name);
    if (type->kind == TYPE_VOID)
        program_fail(program, declarator.at, "D_DECL_VOIDOBJ", "a variable cannot be void");
    else if (type->kind == TYPE_ARRAY && type->count == 0)
        program_fail(program, declarator.at, "D_DECL_ARRNULL",
                     "an array needs a size, or the types of its keys");
    else if (!type_is_complete(type))
        program_fail(program, declarator.at, "D_DECL_INCOMPLETE", "%s is not yet defined here",
                     type_name(program->arena, type));
    else if (declarator.keys && scope == SCOPE_CLAUSE)
        program_fail(program, declarator.at, "D_DECL_LOCASSC",
                     "a this-> variable cannot be an associative array");
    else if (declarator.keys || !repeats(earlier, MEANS_VARIABLE, type) || earlier->variable->keys)
        names_define_variable(program, scope, declarator.name, type,
                              key_types(program, declarator.keys), declarator.at);
}

static void declare(struct program *program, enum storage storage, struct declarator declarator)
{
    const struct definition *earlier =
        g_hash_table_lookup(program->names->scopes[SCOPE_GLOBAL], declarator.name);
    if (storage == STORAGE_TYPEDEF) {
        struct definition alias = {
            .meaning = MEANS_TYPE,
            .type = declarator.type->kind == TYPE_STRING
                        ? declarator.type
                        : type_alias(program->arena, declarator.type, declarator.name),
        };
        if (declarator.keys)
            program_fail(program, declarator.at, "D_DECL_PROTO_TYPE",
                         "an associative array is not a type");
        else if (!repeats(earlier, MEANS_TYPE, alias.type))
            names_define(program, SCOPE_GLOBAL, declarator.name, alias, declarator.at);
    } else if (storage == STORAGE_EXTERN || declarator.type->kind == TYPE_FUNCTION) {
        g_hash_table_insert(program->names->externs, (char *)declarator.name,
                            (void *)declarator.type);
    } else {
        enum scope scope = storage == STORAGE_SELF   ? SCOPE_THREAD
                           : storage == STORAGE_THIS ? SCOPE_CLAUSE
                                                     : SCOPE_GLOBAL;
        declare_variable(program, scope, declarator);
    }
}

static void parse_ordinary(struct parser *parser)
{
    struct program *program = parser->program;
    struct location start = parser->token.at;
    enum storage storage;
    const struct type *base = parse_specifiers(parser, &storage);
    if (parser_accept(parser, ";")) {
        if (!base->record)
            program_fail(program, start, "D_DECL_USELESS", "this declares nothing");
        return;
    }
    do {
        struct declarator declarator = parse_declarator(parser, base);
        if (!declarator.name) {
            parser_unexpected(parser, "a name");
            return;
        }
        if (storage == STORAGE_EXTERN && declarator.type->kind == TYPE_FUNCTION &&
            token_is(parser->token, "{")) {
            /* C headers define small functions, which no script can call. */
            parser_skip_bracketed(parser, "{", "}");
            return;
        }
        declare(program, storage, declarator);
    } while (parser_accept(parser, ","));
    if (token_is(parser->token, "=")) {
        program_fail(program, parser->token.at, "D_SYNTAX", "a declaration cannot give a value");
        program_advise(program, "assign it in a BEGIN clause, or make it an inline");
    }
    parser_expect(parser, ";");
}

static void parse_inline(struct parser *parser)
{
    struct program *program = parser->program;
    struct declarator declarator = parse_declarator(parser, parse_specifiers(parser, NULL));
    if (!declarator.name)
        parser_unexpected(parser, "a name");
    parser_expect(parser, "=");
    struct definition definition = {MEANS_INLINE, declarator.type, .parameters = declarator.keys};
    definition.body = parse_assignment(parser);
    parser_expect(parser, ";");
    if (program->error)
        return;
    if (!declarator.at.source->is_library)
        check_inline(program, &definition);
    names_define(program, SCOPE_GLOBAL, declarator.name, definition, declarator.at);
}

static void parse_translation(struct parser *parser, struct translator *translator)
{
    struct program *program = parser->program;
    struct token name = parser_expect_name(parser);
    parser_expect(parser, "=");
    struct node *value = parse_assignment(parser);
    parser_expect(parser, ";");
    struct member member;
    if (program->error)
        return;
    if (!type_find_member(translator->output, name.text, &member))
        program_fail(program, name.at, "D_XLATE_MEMB", "%s has no member '%s'",
                     translator->output->name, name.text);
    else if (!name.at.source->is_library)
        check_translation(program, translator, &member, value);
    g_hash_table_insert(translator->members, (char *)name.text, value);
}

static void parse_translator(struct parser *parser)
{
    struct program *program = parser->program;
    struct translator *translator = ARENA_NEW(program->arena, struct translator);
    struct location at = parser->token.at;
    translator->members = arena_table(program->arena, g_str_hash, g_str_equal);
    translator->output = parse_type_name(parser);
    parser_expect(parser, "<");
    struct declarator input = parse_declarator(parser, parse_specifiers(parser, NULL));
    translator->input = (struct parameter){input.name, input.type};
    parser_expect(parser, ">");

    const char *output = type_name(program->arena, translator->output);
    const struct translator *earlier =
        names_find_translator(program, translator->output, input.type);
    if (!type_is_record(translator->output) || !type_is_complete(translator->output))
        program_fail(program, at, "D_XLATE_SOU", "%s is not a known struct or union", output);
    else if (earlier && type_equal(earlier->input.type, input.type))
        program_fail(program, at, "D_XLATE_REDECL", "there is already a translator from %s to %s",
                     type_name(program->arena, input.type), output);
    parser_expect(parser, "{");
    while (!token_is(parser->token, "}") && !program->error)
        parse_translation(parser, translator);
    parser_expect(parser, "}");
    parser_expect(parser, ";");
    names_add_translator(program, translator);
}

void parse_declaration(struct parser *parser)
{
    if (parser_accept(parser, "inline"))
        parse_inline(parser);
    else if (parser_accept(parser, "translator"))
        parse_translator(parser);
    else
        parse_ordinary(parser);
}
