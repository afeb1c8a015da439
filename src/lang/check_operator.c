/* Operators: C's type rules, and the folding of constants. */
#include "lang/checker.h"

static bool compare(enum operation op, __int128 a, __int128 b)
{
    if (a == b)
        return op == OP_EQUAL || op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL;
    return op == OP_NOT_EQUAL || (a < b ? op == OP_LESS || op == OP_LESS_EQUAL
                                        : op == OP_GREATER || op == OP_GREATER_EQUAL);
}

static __int128 exact_value(const struct node *node)
{
    return node->type->is_signed ? (__int128)node->value : (__int128)(uint64_t)node->value;
}

/* Correct in its low 64 bits always, and in all of them for 32-bit operands. */
static __int128 compute(enum operation op, __int128 a, __int128 b)
{
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return (__int128)((unsigned __int128)a * (unsigned __int128)b);
    case OP_DIVIDE:
        return a / b;
    case OP_REMAINDER:
        return a % b;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_SHIFT_LEFT:
        return (__int128)((unsigned __int128)a << (b & 63));
    case OP_SHIFT_RIGHT:
        return a >> (b & 63);
    case OP_LOGICAL_AND:
        return a && b;
    case OP_LOGICAL_OR:
        return a || b;
    case OP_LOGICAL_XOR:
        return !a != !b;
    default:
        return compare(op, a, b);
    }
}

static struct node *binary(struct checker *checker, enum operation op, const struct type *type,
                           struct node *left, struct node *right, struct location at)
{
    if ((op == OP_DIVIDE || op == OP_REMAINDER) && node_is_null(right))
        return checker_fail(checker, at, "D_DIV_ZERO", "this divides by zero");
    if (left->kind != NODE_INTEGER || right->kind != NODE_INTEGER)
        return checker_node(checker, (struct node){.kind = NODE_BINARY,
                                                   .op = op,
                                                   .at = at,
                                                   .type = type,
                                                   .left = left,
                                                   .right = right});
    __int128 value = compute(op, exact_value(left), exact_value(right));
    /* C leaves an overflowing int undefined; here 1 << 40 is the number that was meant. */
    if (type == &type_int && (value < INT32_MIN || value > INT32_MAX))
        type = &type_long;
    return checker_integer(checker, at, type, (int64_t)value);
}

static struct node *mismatch(struct checker *checker, const char *tag, struct node *left,
                             struct node *right, struct location at)
{
    return checker_fail(checker, at, tag, "'%.*s' cannot combine %s and %s", (int)at.length,
                        at.source->text + at.offset, checker_type_of(checker, left),
                        checker_type_of(checker, right));
}

/* As in C, a bit-field whose values all fit in an int counts as one, whatever its own type. */
static struct node *promote_bit_field(struct checker *checker, struct node *node)
{
    unsigned bits = node_bit_size(node);
    if (bits == 0 || bits > 32)
        return node;
    return convert(checker, node, bits < 32 || node->type->is_signed ? &type_int : &type_uint);
}

/* Brings both to one type, as comparisons and ?: need. */
static bool unify(struct checker *checker, struct node **left, struct node **right)
{
    const struct type *a = (*left)->type;
    const struct type *b = (*right)->type;
    const struct type *type;
    if (a->kind == TYPE_INTEGER && b->kind == TYPE_INTEGER)
        type = type_common(a, b);
    else if (a->kind == TYPE_STRING || b->kind == TYPE_STRING)
        type = checker->program->string;
    else
        type = convert_array(checker, a->kind == TYPE_INTEGER ? *right : *left)->type;
    struct node *first = convert_implicitly(checker, *left, type);
    struct node *second = convert_implicitly(checker, *right, type);
    if (!first || !second)
        return false;
    *left = first;
    *right = second;
    return true;
}

static struct node *check_comparison(struct checker *checker, enum operation op, struct node *left,
                                     struct node *right, struct location at)
{
    if (!unify(checker, &left, &right) ||
        (!type_is_scalar(left->type) && left->type->kind != TYPE_STRING))
        return mismatch(checker, "D_OP_INCOMPAT", left, right, at);
    return binary(checker, op, &type_int, left, right, at);
}

static struct node *pointee_size(struct checker *checker, struct node *pointer, struct location at)
{
    const struct type *base = pointer->type->base;
    if (base->kind == TYPE_STRING)
        base = program_sized_string(checker->program);
    if (!type_is_complete(base) || type_size(base) == 0)
        return checker_fail(checker, at, "D_OP_VFPTR",
                            "%s points to nothing of known size; cast it, to char * for bytes",
                            checker_type_of(checker, pointer));
    return checker_integer(checker, at, &type_long, (int64_t)type_size(base));
}

static struct node *check_pointer_arithmetic(struct checker *checker, enum operation op,
                                             struct node *left, struct node *right,
                                             struct location at)
{
    if (op == OP_ADD && left->type->kind == TYPE_INTEGER) {
        struct node *integer = left;
        left = right;
        right = integer;
    }
    if (op == OP_ADD && left->type->kind == TYPE_STRING && right->type->kind == TYPE_INTEGER)
        return checker_call(checker, "substr", left, right);
    left = convert_array(checker, left);
    right = convert_array(checker, right);
    if (left->type->kind != TYPE_POINTER)
        return mismatch(checker, "D_OP_INCOMPAT", left, right, at);
    if (right->type->kind == TYPE_INTEGER) {
        struct node *bytes =
            binary(checker, OP_MULTIPLY, &type_long, convert(checker, right, &type_long),
                   pointee_size(checker, left, at), at);
        return binary(checker, op, left->type, left, bytes, at);
    }
    if (op == OP_ADD || !type_equal(left->type, right->type))
        return mismatch(checker, "D_OP_INCOMPAT", left, right, at);
    return binary(checker, OP_DIVIDE, &type_long, binary(checker, op, &type_long, left, right, at),
                  pointee_size(checker, left, at), at);
}

struct node *check_binary(struct checker *checker, enum operation op, struct node *left,
                          struct node *right, struct location at)
{
    left = promote_bit_field(checker, left);
    right = promote_bit_field(checker, right);
    if (operation_compares(op))
        return check_comparison(checker, op, left, right, at);
    if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR || op == OP_LOGICAL_XOR) {
        if (!type_is_scalar(left->type) || !type_is_scalar(right->type))
            return mismatch(checker, "D_OP_SCALAR", left, right, at);
        return binary(checker, op, &type_int, left, right, at);
    }
    if (left->type->kind != TYPE_INTEGER || right->type->kind != TYPE_INTEGER) {
        if (op != OP_ADD && op != OP_SUBTRACT)
            return mismatch(checker, "D_OP_INT", left, right, at);
        struct node *node = check_pointer_arithmetic(checker, op, left, right, at);
        if (left->type->kind == TYPE_STRING && right->type->kind == TYPE_STRING)
            program_advise(checker->program, "strings are joined with strjoin()");
        return node;
    }
    if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) {
        const struct type *type = type_promote(left->type);
        return binary(checker, op, type, convert(checker, left, type), right, at);
    }
    const struct type *type = type_common(left->type, right->type);
    return binary(checker, op, type, convert(checker, left, type), convert(checker, right, type),
                  at);
}

struct node *check_unary(struct checker *checker, const struct node *syntax)
{
    struct location at = syntax->at;
    if (syntax->op == OP_NOT) {
        struct node *truth = check_truth(checker, syntax->left, "D_OP_SCALAR");
        return binary(checker, OP_EQUAL, &type_int, truth,
                      checker_integer(checker, at, truth->type, 0), at);
    }
    struct node *operand = promote_bit_field(checker, check_value(checker, syntax->left));
    if (operand->type->kind != TYPE_INTEGER)
        return checker_fail(checker, at, "D_OP_ARITH", "this operator takes an integer, not %s",
                            checker_type_of(checker, operand));
    const struct type *type = type_promote(operand->type);
    operand = convert(checker, operand, type);
    if (syntax->op == OP_NEGATE)
        return binary(checker, OP_SUBTRACT, type, checker_integer(checker, at, type, 0), operand,
                      at);
    if (syntax->op == OP_COMPLEMENT)
        return binary(checker, OP_XOR, type, operand, checker_integer(checker, at, type, -1), at);
    return operand;
}

struct node *check_truth(struct checker *checker, const struct node *syntax, const char *tag)
{
    struct node *node = check_value(checker, syntax);
    if (type_is_scalar(node->type))
        return node;
    struct node *harmless = checker_fail(checker, syntax->at, tag,
                                         "a condition must be an integer or a pointer, not %s",
                                         checker_type_of(checker, node));
    if (node->type->kind == TYPE_STRING)
        program_advise(checker->program, "compare it with \"\"");
    return harmless;
}

struct node *check_conditional(struct checker *checker, const struct node *syntax)
{
    struct node node = *syntax;
    node.condition = check_truth(checker, syntax->condition, "D_OP_SCALAR");
    node.left = promote_bit_field(checker, check_value(checker, syntax->left));
    node.right = promote_bit_field(checker, check_value(checker, syntax->right));
    enum type_kind kind = node.left->type->kind;
    if (kind == TYPE_VOID || kind == TYPE_STACK || kind == TYPE_SYMBOL)
        return checker_fail(checker, node.at, "D_OP_ACT",
                            "?: chooses between values; for actions, stacks and symbols use if");
    if (!unify(checker, &node.left, &node.right))
        return mismatch(checker, "D_OP_INCOMPAT", node.left, node.right, node.at);
    if (node.condition->kind == NODE_INTEGER)
        return node.condition->value ? node.left : node.right;
    node.type = node.left->type;
    return checker_node(checker, node);
}
