#include "lang/checker.h"

bool node_is_null(const struct node *node)
{
    return node->kind == NODE_INTEGER && node->value == 0;
}

unsigned node_bit_size(const struct node *node)
{
    while (node->kind == NODE_COMMA || node->kind == NODE_ASSIGN)
        node = node->kind == NODE_COMMA ? node->right : node->left;
    return node->kind == NODE_MEMBER ? node->member->bit_size : 0;
}

struct node *convert(struct checker *checker, struct node *node, const struct type *type)
{
    /* Converted even to its own type, a bit-field is no longer promoted as one. */
    if (node->type == type ? !node_bit_size(node)
                           : !type_is_scalar(type) && type_equal(node->type, type))
        return node;
    if (node->kind == NODE_INTEGER && type_is_scalar(type))
        return checker_integer(checker, node->at, type, node->value);
    return checker_node(
        checker, (struct node){.kind = NODE_CONVERT, .at = node->at, .type = type, .left = node});
}

struct node *convert_array(struct checker *checker, struct node *node)
{
    if (node->type->kind != TYPE_ARRAY)
        return node;
    return convert(checker, node, type_pointer(checker->program->arena, node->type->base));
}

static bool pointers_agree(const struct type *a, const struct type *b)
{
    a = a->base;
    b = b->base;
    return a->kind == TYPE_VOID || b->kind == TYPE_VOID || type_equal(a, b) ||
           (a->kind == TYPE_INTEGER && b->kind == TYPE_INTEGER && a->size == b->size);
}

static bool converts_implicitly(const struct node *node, const struct type *type)
{
    const struct type *from = node->type;
    switch (type->kind) {
    case TYPE_INTEGER:
        return from->kind == TYPE_INTEGER;
    case TYPE_POINTER:
        if (from->kind == TYPE_POINTER || from->kind == TYPE_ARRAY)
            return pointers_agree(from, type);
        if (from->kind == TYPE_STRING)
            return type_is_text(type) || type->base->kind == TYPE_VOID;
        return node_is_null(node);
    case TYPE_STRING:
        return type_is_text(from) || node_is_null(node);
    case TYPE_VOID:
        return false;
    default:
        return type_equal(from, type);
    }
}

struct node *convert_implicitly(struct checker *checker, struct node *node, const struct type *type)
{
    return converts_implicitly(node, type) ? convert(checker, node, type) : NULL;
}

static bool has_address_value(const struct type *type)
{
    return type_is_scalar(type) || type->kind == TYPE_ARRAY || type->kind == TYPE_STRING;
}

struct node *check_cast(struct checker *checker, const struct node *syntax)
{
    struct node *operand = check_value(checker, syntax->left);
    const struct type *type = syntax->type;
    bool is_valid = type_is_scalar(type) || type->kind == TYPE_STRING
                        ? has_address_value(operand->type)
                        : type->kind != TYPE_VOID && type_equal(type, operand->type);
    if (!is_valid)
        return checker_fail(checker, syntax->at, "D_CAST_INVAL", "%s cannot be cast to %s",
                            checker_type_of(checker, operand),
                            type_name(checker->program->arena, type));
    return convert(checker, operand, type);
}

struct node *check_stringof(struct checker *checker, const struct node *syntax)
{
    struct node *operand = check_value(checker, syntax->left);
    if (!has_address_value(operand->type))
        return checker_fail(checker, syntax->at, "D_STRINGOF_TYPE",
                            "stringof takes an address or an array, not %s",
                            checker_type_of(checker, operand));
    return convert(checker, operand, checker->program->string);
}
