/* Where a value is in memory: members, elements, what pointers point to, and whole translations. */
#include "codegen/generator.h"

static struct spot gen_element(struct generator *g, const struct node *node, struct spot array)
{
    struct ir *ir = g->ir;
    struct operand index = gen_value(g, node->right);
    /* A string has room for its limit and a zero byte. */
    uint64_t bound =
        node->left->type->kind == TYPE_STRING ? node->left->type->size + 1 : (uint64_t)node->value;
    if (bound && (index.kind != OPERAND_NUMBER || (uint64_t)index.value >= bound))
        gen_fault_if(g, node->right, BPF_JGE, index, NUMBER(bound), FAULT_BAD_INDEX, index);
    struct operand bytes = ir_compute(ir, BPF_MUL, index, NUMBER(type_size(node->type)));
    if (bound && bytes.kind == OPERAND_NUMBER && (uint64_t)index.value < bound)
        return spot_plus(array, bytes.value);
    /* With no bound to check, the element is reached as through any pointer. */
    enum region region = bound && array.region != REGION_KERNEL ? REGION_STATE : REGION_KERNEL;
    struct operand start = region == REGION_KERNEL ? spot_address(g, array) : spot_offset(g, array);
    struct operand place = ir_register(ir);
    ir_move(ir, place, ir_compute(ir, BPF_ADD, start, bytes));
    return (struct spot){.region = region, .base = place};
}

struct spot gen_part(struct generator *g, const struct node *node, struct spot whole)
{
    if (node->kind == NODE_ELEMENT)
        return gen_element(g, node, whole);
    if (!node->member->bit_size)
        return spot_plus(whole, (int64_t)node->member->bit_offset / 8);
    whole.bit_offset = node->member->bit_offset;
    whole.bit_size = node->member->bit_size;
    return whole;
}

static struct spot gen_translation(struct generator *g, const struct node *node)
{
    struct spot whole = spot_temporary(g, type_size(node->type));
    spot_zero(g, whole, value_size(node->type));
    FOR_EACH(struct node, member, node->list) {
        struct value value = gen_any(g, member->left);
        gen_store(g, gen_part(g, member, whole), member, member->left, value);
    }
    return whole;
}

static struct operand gen_copy(struct generator *g, const struct node *node)
{
    struct spot copy = spot_temporary(g, type_size(node->type));
    spot_copy(g, copy, gen_spot(g, node), type_size(node->type), node);
    return spot_offset(g, copy);
}

struct spot gen_spot(struct generator *g, const struct node *node)
{
    if (!gen_may_go_on(g, node))
        return spot_in_state(NUMBER(0));
    switch (node->kind) {
    case NODE_VARIABLE:
        return gen_variable(g, node);
    case NODE_DEREFERENCE:
        return (struct spot){.region = REGION_KERNEL, .base = gen_value(g, node->left)};
    case NODE_MEMBER:
    case NODE_ELEMENT:
        return gen_part(g, node,
                        node->left->type->kind == TYPE_STRING
                            ? spot_in_state(gen_string(g, node->left))
                            : gen_spot(g, node->left));
    case NODE_TRANSLATE:
        return gen_translation(g, node);
    case NODE_CONDITIONAL:
        return spot_in_state(gen_choice(g, node, gen_copy));
    case NODE_COMMA:
        gen_discard(g, node->left);
        return gen_spot(g, node->right);
    case NODE_ASSIGN:
        return gen_assign(g, node).spot;
    default: { /* 0, converted to a struct */
        struct spot zeros = spot_temporary(g, type_size(node->type));
        spot_zero(g, zeros, value_size(node->type));
        return zeros;
    }
    }
}
