/* Type specifiers and declarators. */
#include <string.h>

#include "lang/checker.h"
#include "lang/parser.h"

static const char *const base_keywords[] = {"void",   "char",   "int", "float",
                                            "double", "string", NULL};
static const char *const size_keywords[] = {"short", "long", "signed", "unsigned", NULL};
static const char *const record_keywords[] = {"struct", "union", "enum", NULL};
static const char *const qualifiers[] = {"const", "volatile", "restrict", NULL};

struct specifiers {
    const struct type *base;
    int shorts, longs, signs;
    bool is_unsigned;
    enum storage storage;
    struct location at;
};

static bool is_keyword_in(struct token token, const char *const *keywords)
{
    return token.kind == TOKEN_KEYWORD && g_strv_contains(keywords, token.text);
}

bool parser_starts_type(struct parser *parser, struct token token, bool ask_kernel)
{
    if (token.kind == TOKEN_NAME)
        return names_find_type(parser->program, token.text, ask_kernel) != NULL;
    return is_keyword_in(token, base_keywords) || is_keyword_in(token, size_keywords) ||
           is_keyword_in(token, record_keywords) || is_keyword_in(token, qualifiers);
}

static bool parse_storage(struct parser *parser, struct specifiers *found, bool is_allowed)
{
    static const struct {
        const char *keyword;
        enum storage storage;
    } classes[] = {
        {"typedef", STORAGE_TYPEDEF}, {"extern", STORAGE_EXTERN}, {"static", STORAGE_EXTERN},
        {"self", STORAGE_SELF},       {"this", STORAGE_THIS},     {"register", STORAGE_NONE},
        {"auto", STORAGE_NONE},
    };
    struct token token = parser->token;
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (!parser_accept(parser, classes[i].keyword))
            continue;
        if (!is_allowed)
            program_fail(parser->program, token.at, "D_DECL_PARMCLASS", "'%s' has no place here",
                         token.text);
        else if (classes[i].storage == STORAGE_NONE)
            program_fail(parser->program, token.at, "D_DECL_BADCLASS",
                         "D has no '%s' variables; it has global, self and this", token.text);
        else if (found->storage != STORAGE_NONE)
            program_fail(parser->program, token.at, "D_DECL_CLASS",
                         "a declaration has only one storage class");
        found->storage = classes[i].storage;
        return true;
    }
    return false;
}

static bool parse_size(struct parser *parser, struct specifiers *found)
{
    if (!is_keyword_in(parser->token, size_keywords))
        return false;
    struct token token = parser_advance(parser);
    found->shorts += token_is(token, "short");
    found->longs += token_is(token, "long");
    found->signs += token_is(token, "signed") || token_is(token, "unsigned");
    found->is_unsigned |= token_is(token, "unsigned");
    return true;
}

static const struct type *keyword_type(struct program *program, const char *keyword)
{
    const struct type *types[] = {&type_void,  &type_char,   &type_int,
                                  &type_float, &type_double, program->string};
    size_t i = 0;
    while (strcmp(keyword, types[i]->name) != 0)
        i++;
    return types[i];
}

static bool parse_base(struct parser *parser, struct specifiers *found)
{
    struct token token = parser->token;
    const struct type *base;
    if (is_keyword_in(token, record_keywords)) {
        base = parse_record(parser);
    } else if (is_keyword_in(token, base_keywords)) {
        parser_advance(parser);
        base = keyword_type(parser->program, token.text);
    } else if (token.kind == TOKEN_NAME && !found->base && !found->shorts && !found->longs &&
               !found->signs) {
        /* In `self x;` the name is the variable's, and its type is int. */
        struct token next = parser_after(parser, token);
        if (found->storage && (token_is(next, ";") || token_is(next, ",")))
            return false;
        base = names_find_type(parser->program, token.text, true);
        if (!base)
            return program_fail(parser->program, token.at, "D_SYNTAX", "'%s' is not a type",
                                token.text);
        parser_advance(parser);
    } else {
        return false;
    }
    if (found->base) {
        program_fail(parser->program, token.at, "D_DECL_COMBO", "this names a second type");
        if (type_is_record(found->base))
            program_advise(parser->program, "is a ; missing after the } before it?");
    }
    found->base = base;
    return true;
}

static const struct type *combine(struct program *program, const struct specifiers *found)
{
    const struct type *base = found->base ? found->base : &type_int;
    if (!found->shorts && !found->longs && !found->signs)
        return base;
    if (base == &type_double && found->longs == 1 && !found->shorts && !found->signs)
        return &type_long_double;
    if (base == &type_char && !found->shorts && !found->longs && found->signs == 1)
        return found->is_unsigned ? &type_uchar : &type_char;
    if (base != &type_int) {
        const char *tag = base == &type_void   ? "D_DECL_VOIDATTR"
                          : base == &type_char ? "D_DECL_CHARATTR"
                          : found->signs       ? "D_DECL_SIGNINT"
                                               : "D_DECL_LONGINT";
        program_fail(program, found->at, tag, "%s cannot be made short, long, signed or unsigned",
                     base->name);
    } else if (found->signs > 1 || found->longs > 2 || found->shorts > !found->longs) {
        program_fail(program, found->at, "D_UNKNOWN", "these words do not make a type together");
    }
    if (found->longs == 2)
        return found->is_unsigned ? &type_ulong_long : &type_long_long;
    return type_integer(found->shorts ? 2 : found->longs ? 8 : 4, !found->is_unsigned);
}

static bool parse_qualifier(struct parser *parser)
{
    return is_keyword_in(parser->token, qualifiers) && parser_accept(parser, parser->token.text);
}

const struct type *parse_specifiers(struct parser *parser, enum storage *storage)
{
    struct specifiers found = {.at = parser->token.at};
    while (parse_storage(parser, &found, storage != NULL) || parse_qualifier(parser) ||
           parse_size(parser, &found) || parse_base(parser, &found))
        continue;
    if (parser->token.at.offset == found.at.offset)
        parser_unexpected(parser, "a type");
    if (storage)
        *storage = found.storage;
    return combine(parser->program, &found);
}

static struct parameter *parse_parameter(struct parser *parser)
{
    struct declarator declarator = parse_declarator(parser, parse_specifiers(parser, NULL));
    if (declarator.keys)
        program_fail(parser->program, declarator.at, "D_DECL_PROTO_TYPE",
                     "an associative array cannot be a parameter or a key");
    struct parameter parameter = {declarator.name, declarator.type};
    return arena_copy(parser->program->arena, &parameter, sizeof parameter);
}

/* D calls no declared function, so the parameters are only checked. */
static void parse_parameters(struct parser *parser)
{
    for (int count = 0; !parser_accept(parser, ")") && !parser->program->error; count++) {
        if (count > 0)
            parser_expect(parser, ",");
        if (parser_accept(parser, "..."))
            continue;
        struct location at = parser->token.at;
        struct parameter *parameter = parse_parameter(parser);
        if (parameter->type->kind == TYPE_VOID && parameter->name)
            program_fail(parser->program, at, "D_DECL_PROTO_NAME", "a parameter cannot be void");
        if (parameter->type->kind == TYPE_VOID && (count > 0 || !token_is(parser->token, ")")))
            program_fail(parser->program, at, "D_DECL_PROTO_VOID",
                         "void must be the only parameter");
    }
}

static GPtrArray *parse_keys(struct parser *parser)
{
    GPtrArray *keys = arena_list(parser->program->arena);
    do {
        struct location at = parser->token.at;
        if (token_is(parser->token, "..."))
            program_fail(parser->program, at, "D_DECL_PROTO_VARARGS",
                         "an array has a fixed number of keys");
        struct parameter *key = parse_parameter(parser);
        if (!type_is_complete(key->type))
            program_fail(parser->program, at, "D_DECL_PROTO_TYPE", "%s cannot be a key",
                         type_name(parser->program->arena, key->type));
        g_ptr_array_add(keys, key);
    } while (parser_accept(parser, ","));
    return keys;
}

static const struct type *array_of(struct program *program, const struct type *element,
                                   int64_t count, struct location at)
{
    if (element->kind == TYPE_STRING)
        element = program_sized_string(program);
    if (!type_is_complete(element))
        program_fail(program, at, "D_DECL_INCOMPLETE",
                     "an array cannot hold the incomplete type %s",
                     type_name(program->arena, element));
    else if (count < 0)
        program_fail(program, at, "D_DECL_ARRSUB", "an array's size cannot be negative");
    else if ((uint64_t)count > OBJECT_SIZE_LIMIT / MAX(type_size(element), 1))
        program_fail(program, at, "D_DECL_ARRBIG", "this array is over the limit of %d bytes",
                     OBJECT_SIZE_LIMIT);
    return type_array(program->arena, element, program->error ? 1 : count);
}

static const struct type *parse_suffixes(struct parser *parser, const struct type *type,
                                         struct declarator *declarator)
{
    struct program *program = parser->program;
    if (!parser_nest(parser)) {
        /* The error is made. */
    } else if (parser_accept(parser, "(")) {
        parse_parameters(parser);
        type = type_function(program->arena, type);
    } else if (parser_accept(parser, "[")) {
        struct token first = parser->token;
        bool has_keys = token_is(first, "...") || parser_starts_type(parser, first, true);
        int64_t count = 0;
        if (has_keys)
            declarator->keys = parse_keys(parser);
        else if (!token_is(first, "]"))
            count = check_constant(program, parse_conditional(parser), "D_DECL_ARRSUB");
        parser_expect(parser, "]");
        type = parse_suffixes(parser, type, declarator);
        if (!has_keys)
            type = array_of(program, type, count, first.at);
    }
    parser->nesting--;
    return type;
}

/* In `int (*p)[3]` what follows the parentheses applies first, so it is read first. */
static struct declarator parse_inner_declarator(struct parser *parser, const struct type *type)
{
    struct declarator outer = {0};
    struct parser inside = *parser;
    parser_skip_bracketed(parser, "(", ")");
    type = parse_suffixes(parser, type, &outer);

    struct declarator declarator = {.type = type, .at = inside.token.at};
    if (parser_nest(&inside)) {
        parser_expect(&inside, "(");
        declarator = parse_declarator(&inside, type);
        parser_expect(&inside, ")");
    }
    if (outer.keys)
        program_fail(parser->program, declarator.at, "D_DECL_PROTO_TYPE",
                     "nothing can point to an associative array");
    return declarator;
}

struct declarator parse_declarator(struct parser *parser, const struct type *type)
{
    unsigned nesting = parser->nesting;
    while (parser_accept(parser, "*") && parser_nest(parser)) {
        type = type_pointer(parser->program->arena, type);
        while (parse_qualifier(parser))
            continue;
    }
    struct declarator declarator = {.at = parser->token.at};
    if (token_is(parser->token, "(") && token_is(parser_after(parser, parser->token), "*")) {
        declarator = parse_inner_declarator(parser, type);
    } else {
        if (parser->token.kind == TOKEN_NAME)
            declarator.name = parser_advance(parser).text;
        declarator.type = parse_suffixes(parser, type, &declarator);
    }
    parser->nesting = nesting;
    if (type_depth(declarator.type) > NESTING_LIMIT)
        program_fail(parser->program, declarator.at, "D_LIMIT",
                     "this type is nested deeper than the limit of %d levels", NESTING_LIMIT);
    return declarator;
}

const struct type *parse_type_name(struct parser *parser)
{
    struct declarator declarator = parse_declarator(parser, parse_specifiers(parser, NULL));
    if (declarator.name || declarator.keys)
        program_fail(parser->program, declarator.at, "D_SYNTAX", "expected only a type here");
    return declarator.type;
}
