#include "lang/names.h"
#include "lang/parser.h"

static const struct binary_operator {
    const char *spelling;
    const char *assigning;
    enum operation op;
    int precedence;
} binary_operators[] = {
    {"||", NULL, OP_LOGICAL_OR, 1},  {"^^", NULL, OP_LOGICAL_XOR, 2},
    {"&&", NULL, OP_LOGICAL_AND, 3}, {"|", "|=", OP_OR, 4},
    {"^", "^=", OP_XOR, 5},          {"&", "&=", OP_AND, 6},
    {"==", NULL, OP_EQUAL, 7},       {"!=", NULL, OP_NOT_EQUAL, 7},
    {"<", NULL, OP_LESS, 8},         {"<=", NULL, OP_LESS_EQUAL, 8},
    {">", NULL, OP_GREATER, 8},      {">=", NULL, OP_GREATER_EQUAL, 8},
    {"<<", "<<=", OP_SHIFT_LEFT, 9}, {">>", ">>=", OP_SHIFT_RIGHT, 9},
    {"+", "+=", OP_ADD, 10},         {"-", "-=", OP_SUBTRACT, 10},
    {"*", "*=", OP_MULTIPLY, 11},    {"/", "/=", OP_DIVIDE, 11},
    {"%", "%=", OP_REMAINDER, 11},
};

static const struct {
    const char *spelling;
    enum node_kind kind;
    enum operation op;
} prefix_operators[] = {
    {"+", NODE_UNARY, OP_PLUS},           {"-", NODE_UNARY, OP_NEGATE},
    {"~", NODE_UNARY, OP_COMPLEMENT},     {"!", NODE_UNARY, OP_NOT},
    {"&", NODE_ADDRESS, OP_NONE},         {"*", NODE_DEREFERENCE, OP_NONE},
    {"stringof", NODE_STRINGOF, OP_NONE},
};

static struct node *parse_unary(struct parser *parser);

static struct node *integer(struct parser *parser, struct location at, const struct type *type,
                            int64_t value)
{
    return program_node(
        parser->program,
        (struct node){.kind = NODE_INTEGER, .at = at, .type = type, .value = value});
}

static GPtrArray *parse_list(struct parser *parser, const char *closer)
{
    GPtrArray *list = arena_list(parser->program->arena);
    if (*closer == ']' || !token_is(parser->token, closer)) {
        do
            g_ptr_array_add(list, parse_assignment(parser));
        while (parser_accept(parser, ","));
    }
    parser_expect(parser, closer);
    return list;
}

/* A member may have the name of a D keyword, as some of the kernel's do. */
static const char *parse_member_name(struct parser *parser)
{
    return parser->token.kind == TOKEN_KEYWORD ? parser_advance(parser).text
                                               : parser_expect_name(parser).text;
}

static struct node *parse_offsetof(struct parser *parser, struct location at)
{
    struct program *program = parser->program;
    parser_expect(parser, "(");
    const struct type *type = parse_type_name(parser);
    parser_expect(parser, ",");
    struct location name_at = parser->token.at;
    const char *name = parse_member_name(parser);
    parser_expect(parser, ")");

    struct member member = {0};
    if (!type_is_record(type) || !type_is_complete(type))
        program_fail(program, at, "D_OFFSETOF_TYPE", "%s is not a known struct or union",
                     type_name(program->arena, type));
    else if (!type_find_member(type, name, &member))
        program_fail(program, name_at, "D_UNKNOWN", "%s has no member '%s'", type->name, name);
    else if (member.bit_size)
        program_fail(program, name_at, "D_OFFSETOF_BITFIELD", "a bit-field has no offset in bytes");
    return integer(parser, at, &type_ulong, (int64_t)member.bit_offset / 8);
}

static struct node *parse_xlate(struct parser *parser, struct location at)
{
    struct node node = {.kind = NODE_TRANSLATE, .at = at};
    parser_expect(parser, "<");
    node.type = parse_type_name(parser);
    parser_expect(parser, ">");
    parser_expect(parser, "(");
    node.left = parse_expression(parser);
    parser_expect(parser, ")");
    return program_node(parser->program, node);
}

static struct node *parse_name(struct parser *parser)
{
    struct node node = {.kind = NODE_NAME, .at = parser->token.at, .scope = SCOPE_GLOBAL};
    if (parser->token.kind == TOKEN_KEYWORD) {
        node.scope = token_is(parser_advance(parser), "self") ? SCOPE_THREAD : SCOPE_CLAUSE;
        parser_expect(parser, "->");
        node.text = parse_member_name(parser);
        node.at.length = parser->previous.offset + parser->previous.length - node.at.offset;
        return program_node(parser->program, node);
    }
    node.text = parser_advance(parser).text;
    if (parser_accept(parser, "(")) {
        node.kind = NODE_CALL;
        node.list = parse_list(parser, ")");
    } else {
        g_hash_table_add(parser->program->names->values, (char *)node.text);
    }
    return program_node(parser->program, node);
}

static struct node *parse_primary(struct parser *parser)
{
    struct token token = parser->token;
    struct node node = {.at = token.at, .text = token.text};
    if (token.kind == TOKEN_NAME || token_is(token, "self") || token_is(token, "this"))
        return parse_name(parser);
    if (parser_accept(parser, "offsetof"))
        return parse_offsetof(parser, token.at);
    if (parser_accept(parser, "xlate"))
        return parse_xlate(parser, token.at);
    if (parser_accept(parser, "(")) {
        struct node *inner = parse_expression(parser);
        parser_expect(parser, ")");
        return inner;
    }
    switch (token.kind) {
    case TOKEN_INTEGER:
        parser_advance(parser);
        return integer(parser, token.at, token.type, token.value);
    case TOKEN_STRING: {
        g_autoptr(GString) text = g_string_new(NULL);
        while (parser->token.kind == TOKEN_STRING)
            g_string_append(text, parser_advance(parser).text);
        node.kind = NODE_STRING;
        node.text = arena_strndup(parser->program->arena, text->str, text->len);
        return program_node(parser->program, node);
    }
    case TOKEN_AGGREGATION:
    case TOKEN_KERNEL_SYMBOL:
        parser_advance(parser);
        node.kind = token.kind == TOKEN_AGGREGATION ? NODE_AGGREGATION : NODE_KERNEL_SYMBOL;
        return program_node(parser->program, node);
    default:
        parser_unexpected(parser, "an expression");
        return integer(parser, token.at, &type_int, 0);
    }
}

static struct node *increment(struct parser *parser, struct token token, struct node *operand,
                              bool is_postfix)
{
    return program_node(parser->program, (struct node){
                                             .kind = NODE_ASSIGN,
                                             .op = token_is(token, "++") ? OP_ADD : OP_SUBTRACT,
                                             .at = token.at,
                                             .left = operand,
                                             .right = integer(parser, token.at, &type_int, 1),
                                             .is_postfix = is_postfix,
                                         });
}

static struct node *parse_postfix(struct parser *parser)
{
    struct node *operand = parse_primary(parser);
    for (;;) {
        struct token token = parser->token;
        struct node node = {.at = operand->at, .left = operand};
        if (parser_accept(parser, "[")) {
            node.kind = NODE_SUBSCRIPT;
            node.list = parse_list(parser, "]");
        } else if (parser_accept(parser, ".") || parser_accept(parser, "->")) {
            node.kind = token_is(token, ".") ? NODE_MEMBER : NODE_ARROW;
            node.at = parser->token.at;
            node.text = parse_member_name(parser);
        } else if (parser_accept(parser, "++") || parser_accept(parser, "--")) {
            operand = increment(parser, token, operand, true);
            continue;
        } else {
            return operand;
        }
        operand = program_node(parser->program, node);
    }
}

/* The kernel is asked whether a name is a type only where nothing else could follow it so. */
static bool at_parenthesised_type(struct parser *parser)
{
    if (!token_is(parser->token, "("))
        return false;
    struct token first = parser_after(parser, parser->token);
    if (first.kind != TOKEN_NAME)
        return parser_starts_type(parser, first, false);
    struct token next = parser_after(parser, first);
    if (token_is(next, "*"))
        next = parser_after(parser, next);
    return parser_starts_type(parser, first, token_is(next, ")") || token_is(next, "*"));
}

static const struct type *parse_parenthesised_type(struct parser *parser)
{
    parser_expect(parser, "(");
    const struct type *type = parse_type_name(parser);
    parser_expect(parser, ")");
    return type;
}

static struct node *parse_prefixed(struct parser *parser)
{
    struct token token = parser->token;
    struct node node = {.at = token.at};
    if (parser_accept(parser, "++") || parser_accept(parser, "--"))
        return increment(parser, token, parse_unary(parser), false);
    if (parser_accept(parser, "sizeof")) {
        node.kind = NODE_SIZEOF;
        if (at_parenthesised_type(parser))
            node.type = parse_parenthesised_type(parser);
        else
            node.left = parse_unary(parser);
        return program_node(parser->program, node);
    }
    if (at_parenthesised_type(parser)) {
        node.kind = NODE_CAST;
        node.type = parse_parenthesised_type(parser);
        node.left = parse_unary(parser);
        return program_node(parser->program, node);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(prefix_operators); i++) {
        if (parser_accept(parser, prefix_operators[i].spelling)) {
            node.kind = prefix_operators[i].kind;
            node.op = prefix_operators[i].op;
            node.left = parse_unary(parser);
            return program_node(parser->program, node);
        }
    }
    return parse_postfix(parser);
}

static struct node *parse_nested(struct parser *parser, struct node *(*parse)(struct parser *))
{
    struct node *node =
        parser_nest(parser) ? parse(parser) : integer(parser, parser->token.at, &type_int, 0);
    parser->nesting--;
    return node;
}

static struct node *parse_unary(struct parser *parser)
{
    return parse_nested(parser, parse_prefixed);
}

static bool at_end_of_predicate(struct parser *parser)
{
    if (!parser->in_predicate || !token_is(parser->token, "/"))
        return false;
    struct token next = parser_after(parser, parser->token);
    return next.kind == TOKEN_END || token_is(next, "{");
}

static const struct binary_operator *next_operator(struct parser *parser, bool assigning)
{
    for (size_t i = 0; i < G_N_ELEMENTS(binary_operators); i++) {
        const struct binary_operator *binary = &binary_operators[i];
        const char *spelling = assigning ? binary->assigning : binary->spelling;
        if (spelling && token_is(parser->token, spelling))
            return at_end_of_predicate(parser) ? NULL : binary;
    }
    return NULL;
}

static struct node *parse_binary(struct parser *parser, int least_precedence)
{
    struct node *left = parse_unary(parser);
    const struct binary_operator *binary;
    while ((binary = next_operator(parser, false)) && binary->precedence >= least_precedence) {
        struct node node = {.kind = NODE_BINARY, .op = binary->op, .left = left};
        node.at = parser_advance(parser).at;
        node.right = parse_binary(parser, binary->precedence + 1);
        left = program_node(parser->program, node);
    }
    return left;
}

/* Tables of choices are chains of ?: with hundreds of links, so these do not count as nesting. */
struct node *parse_conditional(struct parser *parser)
{
    g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct node));
    struct node *last = parse_binary(parser, 1);
    while (token_is(parser->token, "?")) {
        struct node link = {.kind = NODE_CONDITIONAL, .at = parser_advance(parser).at};
        link.condition = last;
        link.left = parse_nested(parser, parse_expression);
        g_array_append_val(links, link);
        parser_expect(parser, ":");
        last = parse_binary(parser, 1);
    }
    for (guint i = links->len; i-- > 0;) {
        g_array_index(links, struct node, i).right = last;
        last = program_node(parser->program, g_array_index(links, struct node, i));
    }
    return last;
}

struct node *parse_assignment(struct parser *parser)
{
    struct node node = {.kind = NODE_ASSIGN, .left = parse_conditional(parser)};
    const struct binary_operator *binary = next_operator(parser, true);
    if (!binary && !token_is(parser->token, "="))
        return node.left;
    node.op = binary ? binary->op : OP_NONE;
    node.at = parser_advance(parser).at;
    node.right = parse_nested(parser, parse_assignment);
    return program_node(parser->program, node);
}

struct node *parse_expression(struct parser *parser)
{
    struct node *left = parse_assignment(parser);
    while (token_is(parser->token, ",")) {
        struct node node = {.kind = NODE_COMMA, .at = parser_advance(parser).at, .left = left};
        node.right = parse_assignment(parser);
        left = program_node(parser->program, node);
    }
    return left;
}
