#include "lang/checker.h"

struct node *checker_node(struct checker *checker, struct node node)
{
    checker->clause->node_count++;
    return program_node(checker->program, node);
}

struct node *checker_integer(struct checker *checker, struct location at, const struct type *type,
                             int64_t value)
{
    return checker_node(checker, (struct node){.kind = NODE_INTEGER,
                                               .at = at,
                                               .type = type,
                                               .value = type_wrap(type, value)});
}

struct node *checker_fail(struct checker *checker, struct location at, const char *tag,
                          const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    program_fail(checker->program, at, tag, "%s", message);
    struct node harmless = {.kind = NODE_INTEGER, .at = at, .type = &type_int};
    return arena_copy(checker->program->arena, &harmless, sizeof harmless);
}

const char *checker_type_of(struct checker *checker, const struct node *node)
{
    return node->kind == NODE_AGGREGATION ? "an aggregation"
                                          : type_name(checker->program->arena, node->type);
}

static struct node *check_comma(struct checker *checker, const struct node *syntax)
{
    struct node node = *syntax;
    node.left = check_value(checker, syntax->left);
    node.right = check_value(checker, syntax->right);
    node.type = node.right->type;
    if (node.left->type->kind == TYPE_VOID || node.right->type->kind == TYPE_VOID)
        return checker_fail(checker, syntax->at, "D_OP_ACT",
                            "inside an expression, both sides of a comma need a value");
    return checker_node(checker, node);
}

static struct node *check_by_kind(struct checker *checker, const struct node *syntax)
{
    struct node node = *syntax;
    switch (syntax->kind) {
    case NODE_STRING:
        node.type = checker->program->string;
        return checker_node(checker, node);
    case NODE_NAME:
        return check_name(checker, syntax);
    case NODE_KERNEL_SYMBOL:
        return check_kernel_symbol(checker, syntax);
    case NODE_AGGREGATION:
        return check_aggregation(checker, syntax);
    case NODE_UNARY:
        return check_unary(checker, syntax);
    case NODE_BINARY:
        node.left = check_value(checker, syntax->left);
        node.right = check_value(checker, syntax->right);
        return check_binary(checker, node.op, node.left, node.right, node.at);
    case NODE_CONDITIONAL:
        return check_conditional(checker, syntax);
    case NODE_COMMA:
        return check_comma(checker, syntax);
    case NODE_ASSIGN:
        return check_assignment(checker, syntax);
    case NODE_CAST:
        return check_cast(checker, syntax);
    case NODE_STRINGOF:
        return check_stringof(checker, syntax);
    case NODE_SIZEOF:
        return check_sizeof(checker, syntax);
    case NODE_ADDRESS:
        return check_address(checker, syntax);
    case NODE_DEREFERENCE:
        return check_dereference(checker, check(checker, syntax->left), syntax->at);
    case NODE_MEMBER:
    case NODE_ARROW:
        return check_member(checker, syntax);
    case NODE_SUBSCRIPT:
        return check_subscript(checker, syntax);
    case NODE_TRANSLATE:
        return check_translate(checker, syntax);
    case NODE_CALL:
        return check_call(checker, syntax);
    default:
        return checker_integer(checker, syntax->at, syntax->type, syntax->value);
    }
}

struct node *check(struct checker *checker, const struct node *syntax)
{
    struct program *program = checker->program;
    if (program->error || program->depth > EXPRESSION_DEPTH_LIMIT)
        return checker_fail(checker, syntax->at, "D_LIMIT",
                            "with its inlines expanded, this is over the limit of %d levels",
                            EXPRESSION_DEPTH_LIMIT);
    program->depth++;
    struct node *node = check_by_kind(checker, syntax);
    program->depth--;
    return node;
}

/* A translation is only a promise of members until something needs all of it. */
struct node *checker_settle(struct checker *checker, struct node *node)
{
    if (node->kind != NODE_TRANSLATE || node->list)
        return node;
    if (node->type->kind != TYPE_POINTER)
        return expand_whole_translation(checker, node);
    struct node *harmless =
        checker_fail(checker, node->at, "D_CAST_INVAL", "a translated %s has no address",
                     checker_type_of(checker, node));
    program_advise(checker->program, "take one of its members with ->");
    return harmless;
}

struct node *check_value(struct checker *checker, const struct node *syntax)
{
    return checker_settle(checker, check(checker, syntax));
}

int64_t check_constant(struct program *program, const struct node *syntax, const char *tag)
{
    struct checker checker = {program, &(struct clause){0}, NULL};
    struct node *node = check_value(&checker, syntax);
    if (node->kind != NODE_INTEGER || node->type->kind != TYPE_INTEGER)
        node = checker_fail(&checker, syntax->at, tag, "this must be an integer constant");
    return node->value;
}
