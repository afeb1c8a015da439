/* Scalar expressions and conditions. */
#include "codegen/generator.h"

static struct operand wrap(struct generator *g, struct operand value, const struct type *type)
{
    return ir_extend(g->ir, value, type->size * 8, type->is_signed);
}

struct operand gen_convert(struct generator *g, struct operand value, const struct type *from,
                           const struct type *to)
{
    if (to->is_bool)
        return ir_compare(g->ir, BPF_JNE, value, NUMBER(0));
    bool holds_all = from->is_signed == to->is_signed ? to->size >= from->size
                                                      : to->is_signed && to->size > from->size;
    return holds_all ? value : wrap(g, value, to);
}

static struct operand sign_of(struct generator *g, struct operand value)
{
    return ir_compute(g->ir, BPF_ARSH, value, NUMBER(63));
}

static struct operand negate_if(struct generator *g, struct operand value, struct operand sign)
{
    return ir_compute(g->ir, BPF_SUB, ir_compute(g->ir, BPF_XOR, value, sign), sign);
}

/* BPF before Linux 6.6 divides only unsigned numbers. */
static struct operand gen_division(struct generator *g, const struct node *node, bool is_signed,
                                   struct operand left, struct operand right)
{
    int code = node->op == OP_DIVIDE ? BPF_DIV : BPF_MOD;
    if (right.kind != OPERAND_NUMBER || right.value == 0)
        gen_fault_if(g, node, BPF_JEQ, right, NUMBER(0), FAULT_DIVIDE_BY_ZERO, NUMBER(0));
    if (!is_signed)
        return ir_compute(g->ir, code, left, right);
    struct operand left_sign = sign_of(g, left);
    struct operand right_sign = sign_of(g, right);
    left = negate_if(g, left, left_sign);
    struct operand result = ir_compute(g->ir, code, left, negate_if(g, right, right_sign));
    return negate_if(
        g, result, code == BPF_DIV ? ir_compute(g->ir, BPF_XOR, left_sign, right_sign) : left_sign);
}

struct operand gen_arithmetic(struct generator *g, const struct node *node, const struct type *type,
                              struct operand left, struct operand right)
{
    static const int codes[] = {
        [OP_ADD] = BPF_ADD, [OP_SUBTRACT] = BPF_SUB, [OP_MULTIPLY] = BPF_MUL,
        [OP_AND] = BPF_AND, [OP_OR] = BPF_OR,        [OP_XOR] = BPF_XOR,
    };
    switch (node->op) {
    case OP_DIVIDE:
    case OP_REMAINDER:
        return wrap(g, gen_division(g, node, type->is_signed, left, right), type);
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT: {
        int code = node->op == OP_SHIFT_LEFT ? BPF_LSH : type->is_signed ? BPF_ARSH : BPF_RSH;
        return wrap(g, ir_compute(g->ir, code, left, ir_compute(g->ir, BPF_AND, right, NUMBER(63))),
                    type);
    }
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return ir_compute(g->ir, codes[node->op], left, right);
    default:
        return wrap(g, ir_compute(g->ir, codes[node->op], left, right), type);
    }
}

static struct operand gen_truth(struct generator *g, const struct node *node)
{
    struct operand result = ir_register(g->ir);
    unsigned done = ir_label(g->ir);
    ir_move(g->ir, result, NUMBER(0));
    gen_jump_if(g, node, false, done);
    ir_move(g->ir, result, NUMBER(1));
    ir_place(g->ir, done);
    return result;
}

static void gen_jump_if_compares(struct generator *g, const struct node *node, bool truth,
                                 unsigned label)
{
    static const int conditions[2][6] = {
        {BPF_JEQ, BPF_JNE, BPF_JLT, BPF_JLE, BPF_JGT, BPF_JGE},
        {BPF_JEQ, BPF_JNE, BPF_JSLT, BPF_JSLE, BPF_JSGT, BPF_JSGE},
    };
    bool of_strings = node->left->type->kind == TYPE_STRING;
    int condition = conditions[of_strings || node->left->type->is_signed][node->op - OP_EQUAL];
    struct operand left = of_strings ? gen_string_order(g, node) : gen_value(g, node->left);
    struct operand right = of_strings ? NUMBER(0) : gen_value(g, node->right);
    ir_jump_if(g->ir, truth ? condition : ir_opposite(condition), left, right, label);
}

void gen_jump_if(struct generator *g, const struct node *condition, bool truth, unsigned label)
{
    enum operation op = condition->kind == NODE_BINARY ? condition->op : OP_NONE;
    if (!gen_may_go_on(g, condition))
        return;
    if (operation_compares(op)) {
        gen_jump_if_compares(g, condition, truth, label);
    } else if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR) {
        bool deciding = op == OP_LOGICAL_OR;
        unsigned past = ir_label(g->ir);
        gen_jump_if(g, condition->left, deciding, deciding == truth ? label : past);
        gen_jump_if(g, condition->right, truth, label);
        ir_place(g->ir, past);
    } else {
        ir_jump_if(g->ir, truth ? BPF_JNE : BPF_JEQ, gen_value(g, condition), NUMBER(0), label);
    }
}

static struct operand gen_binary(struct generator *g, const struct node *node)
{
    if (node->op == OP_LOGICAL_XOR) {
        struct operand left = gen_truth(g, node->left);
        return ir_compute(g->ir, BPF_XOR, left, gen_truth(g, node->right));
    }
    if (operation_compares(node->op) || node->op == OP_LOGICAL_AND || node->op == OP_LOGICAL_OR)
        return gen_truth(g, node);
    struct operand left = gen_value(g, node->left);
    return gen_arithmetic(g, node, node->type, left, gen_value(g, node->right));
}

struct operand gen_choice(struct generator *g, const struct node *node,
                          struct operand (*gen)(struct generator *, const struct node *))
{
    struct operand result = ir_register(g->ir);
    unsigned otherwise = ir_label(g->ir);
    unsigned done = ir_label(g->ir);
    gen_jump_if(g, node->condition, false, otherwise);
    ir_move(g->ir, result, gen(g, node->left));
    ir_jump(g->ir, done);
    ir_place(g->ir, otherwise);
    ir_move(g->ir, result, gen(g, node->right));
    ir_place(g->ir, done);
    return result;
}

static struct operand gen_conversion(struct generator *g, const struct node *node)
{
    const struct node *from = node->left;
    if (type_is_scalar(from->type))
        return gen_convert(g, gen_value(g, from), from->type, node->type);
    struct spot spot = from->type->kind == TYPE_STRING ? spot_in_state(gen_string_or_null(g, from))
                                                       : gen_addressed(g, from);
    return gen_convert(g, spot_address(g, spot), &type_ulong, node->type);
}

struct operand gen_value(struct generator *g, const struct node *node)
{
    if (!gen_may_go_on(g, node))
        return NUMBER(0);
    switch (node->kind) {
    case NODE_INTEGER:
        return NUMBER(node->value);
    case NODE_BUILTIN:
        return gen_builtin(g, node);
    case NODE_BINARY:
        return gen_binary(g, node);
    case NODE_CONDITIONAL:
        return gen_choice(g, node, gen_value);
    case NODE_COMMA:
        gen_discard(g, node->left);
        return gen_value(g, node->right);
    case NODE_ASSIGN:
        return gen_assign(g, node).operand;
    case NODE_ADDRESS:
        return spot_address(g, gen_addressed(g, node->left));
    case NODE_CONVERT:
        return gen_conversion(g, node);
    case NODE_CALL:
        return gen_subroutine(g, node);
    default:
        return spot_load(g, gen_spot(g, node), node);
    }
}

void gen_discard(struct generator *g, const struct node *node)
{
    if (node->type->kind == TYPE_VOID)
        gen_subroutine(g, node);
    else
        gen_any(g, node);
}
