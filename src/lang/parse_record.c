/* Structs, unions and enums. */
#include "lang/checker.h"
#include "lang/parser.h"

static void parse_bit_size(struct parser *parser, struct member *member)
{
    struct program *program = parser->program;
    struct location at = parser->token.at;
    int64_t bits = check_constant(program, parse_conditional(parser), "D_DECL_BFCONST");
    if (member->type->kind != TYPE_INTEGER)
        program_fail(program, at, "D_DECL_BFTYPE", "a bit-field must be an integer");
    else if (bits <= 0)
        program_fail(program, at, "D_DECL_BFCONST", "a bit-field must have at least one bit");
    else if ((uint64_t)bits > member->type->size * 8)
        program_fail(program, at, "D_DECL_BFSIZE", "%s has only %lu bits", member->type->name,
                     member->type->size * 8);
    member->bit_size = bits;
}

static void parse_member(struct parser *parser, const struct type *record, const struct type *base)
{
    struct program *program = parser->program;
    struct declarator declarator = parse_declarator(parser, base);
    struct member *member = ARENA_NEW(program->arena, struct member);
    member->name = declarator.name;
    member->type = declarator.type;
    if (member->type->kind == TYPE_STRING)
        member->type = program_sized_string(program);

    if (parser_accept(parser, ":"))
        parse_bit_size(parser, member);
    else if (!member->name && !type_is_record(member->type))
        parser_unexpected(parser, "a member's name");
    if (declarator.keys || member->type->kind == TYPE_VOID || member->type->kind == TYPE_FUNCTION)
        program_fail(program, declarator.at, "D_DECL_VOIDOBJ",
                     "a member cannot be void, a function or an associative array");
    else if (!type_is_complete(member->type))
        program_fail(program, declarator.at, "D_DECL_INCOMPLETE", "%s is not yet defined here",
                     type_name(program->arena, member->type));
    else if (member->name &&
             !g_hash_table_insert(record->record->by_name, (char *)member->name, member))
        program_fail(program, declarator.at, "D_UNKNOWN", "there is already a member '%s'",
                     member->name);
    if (program->error)
        return;
    type_add_member(record, member);
    if (type_size(record) > OBJECT_SIZE_LIMIT)
        program_fail(program, declarator.at, "D_DECL_ARRBIG", "%s is over the limit of %d bytes",
                     record->name, OBJECT_SIZE_LIMIT);
    else if (record->record->part_count > PART_LIMIT)
        program_fail(program, declarator.at, "D_LIMIT",
                     "%s is over the limit of %d members, those of its members included",
                     record->name, PART_LIMIT);
}

static void parse_members(struct parser *parser, const struct type *record)
{
    record->record->by_name = arena_table(parser->program->arena, g_str_hash, g_str_equal);
    while (!token_is(parser->token, "}") && !parser->program->error) {
        const struct type *base = parse_specifiers(parser, NULL);
        do
            parse_member(parser, record, base);
        while (parser_accept(parser, ","));
        parser_expect(parser, ";");
    }
}

static void parse_enumerators(struct parser *parser, const struct type *type)
{
    struct program *program = parser->program;
    int64_t value = 0;
    do {
        struct token name = parser_expect_name(parser);
        if (parser_accept(parser, "="))
            value = check_constant(program, parse_conditional(parser), "D_DECL_ENCONST");
        if (value < INT32_MIN || value > INT32_MAX) {
            program_fail(program, name.at, "D_DECL_ENOFLOW", "'%s' does not fit in an int",
                         name.text);
            return;
        }
        struct member member = {.name = name.text, .type = &type_int, .value = value++};
        g_ptr_array_add(type->record->members, arena_copy(program->arena, &member, sizeof member));
        struct definition constant = {MEANS_CONSTANT, &type_int, .value = member.value};
        names_define(program, SCOPE_GLOBAL, name.text, constant, name.at);
    } while (parser_accept(parser, ",") && !token_is(parser->token, "}"));
}

/* A mention finds the script's type, or else the kernel's; a definition is the script's own. */
static const struct type *find_tag(struct parser *parser, enum type_kind kind, struct token tag,
                                   bool is_definition)
{
    struct program *program = parser->program;
    const struct type *fresh = type_record(program->arena, kind, tag.text);
    const struct type *known = g_hash_table_lookup(program->names->tags, fresh->name);
    if (!is_definition && (!known || tag.at.source->is_library)) {
        const struct type *kernel = kernel_type_by_tag(program->kernel, kind, tag.text);
        if (kernel)
            return kernel;
    }
    if (known && is_definition && known->record->is_begun) {
        program_fail(program, tag.at, "D_DECL_TYPERED", "%s is already defined", known->name);
        return fresh;
    }
    if (!known)
        g_hash_table_insert(program->names->tags, (char *)fresh->name, (void *)fresh);
    return known ? known : fresh;
}

const struct type *parse_record(struct parser *parser)
{
    struct token keyword = parser_advance(parser);
    enum type_kind kind = token_is(keyword, "struct")  ? TYPE_STRUCT
                          : token_is(keyword, "union") ? TYPE_UNION
                                                       : TYPE_INTEGER;
    const struct type *type;
    if (token_is(parser->token, "{")) {
        type = type_record(parser->program->arena, kind, NULL);
    } else {
        struct token tag = parser->token;
        if (tag.kind == TOKEN_KERNEL_SYMBOL)
            parser_advance(parser);
        else
            parser_expect_name(parser);
        type = find_tag(parser, kind, tag, token_is(parser->token, "{"));
    }
    if (!parser_accept(parser, "{"))
        return type;
    type->record->is_begun = true;
    if (parser_nest(parser))
        (kind == TYPE_INTEGER ? parse_enumerators : parse_members)(parser, type);
    parser->nesting--;
    parser_expect(parser, "}");
    type->record->is_complete = true;
    return type;
}
