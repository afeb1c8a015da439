#include <string.h>

#include "codegen/generator.h"

enum { LONGEST_INLINE_COMPARISON = 64 };

bool string_is_known(const struct node *node)
{
    if (node->kind == NODE_CONDITIONAL)
        return string_is_known(node->left) && string_is_known(node->right);
    return node->kind == NODE_STRING ||
           (node->kind == NODE_BUILTIN && node->builtin >= BUILTIN_PROBEPROV &&
            node->builtin <= BUILTIN_PROBENAME);
}

/* A copy, since the memory may change, or hold no zero byte within its `size`. */
static struct operand gen_text_at(struct generator *g, const struct node *cause, struct spot spot,
                                  uint64_t size)
{
    struct operand copy = spot_offset(g, spot_temporary(g, value_size(g->program->string)));
    struct operand limit = NUMBER(MIN(size, g->program->string->size));
    if (spot.region != REGION_KERNEL) {
        ir_call(g->ir, "string_copy", copy, spot_offset(g, spot), limit);
        return copy;
    }
    ir_call(g->ir, "string_load", gen_self(g), copy, spot_address(g, spot), limit);
    gen_check_fault(g, cause);
    return copy;
}

static struct operand gen_pointed_text(struct generator *g, const struct node *pointer)
{
    struct operand address = gen_value(g, pointer);
    if (address.kind == OPERAND_NUMBER && address.value == 0)
        return address;
    struct operand result = ir_register(g->ir);
    unsigned done = ir_label(g->ir);
    ir_move(g->ir, result, NUMBER(0));
    ir_jump_if(g->ir, BPF_JEQ, address, NUMBER(0), done);
    struct spot text = {REGION_KERNEL, address, 0, 0, 0};
    ir_move(g->ir, result, gen_text_at(g, pointer, text, UINT64_MAX));
    ir_place(g->ir, done);
    return result;
}

static struct operand gen_array_text(struct generator *g, const struct node *array)
{
    uint64_t size = type_size(array->type);
    return gen_text_at(g, array, gen_spot(g, array), size > 1 ? size : UINT64_MAX);
}

struct operand gen_string_or_null(struct generator *g, const struct node *node)
{
    if (!gen_may_go_on(g, node))
        return NUMBER(0);
    switch (node->kind) {
    case NODE_STRING:
        return NUMBER(image_string(g->image, node->text));
    case NODE_BUILTIN:
        return gen_builtin(g, node);
    case NODE_VARIABLE:
        return gen_string_variable(g, node);
    case NODE_CONDITIONAL:
        return gen_choice(g, node, gen_string_or_null);
    case NODE_COMMA:
        gen_discard(g, node->left);
        return gen_string_or_null(g, node->right);
    case NODE_ASSIGN:
        return gen_assign(g, node).operand;
    case NODE_CALL:
        return gen_subroutine(g, node);
    case NODE_CONVERT:
        return (type_is_scalar(node->left->type) ? gen_pointed_text : gen_array_text)(g,
                                                                                      node->left);
    default:
        return gen_array_text(g, node);
    }
}

struct operand gen_string(struct generator *g, const struct node *node)
{
    struct operand text = gen_string_or_null(g, node);
    if (!string_is_known(node) && node->kind != NODE_BUILTIN)
        gen_fault_if(g, node, BPF_JEQ, text, NUMBER(0), FAULT_BAD_ADDRESS, NUMBER(0));
    return text;
}

/* Zero if the string equals the literal. */
static struct operand gen_difference(struct generator *g, const struct node *node,
                                     const char *literal)
{
    struct ir *ir = g->ir;
    size_t size = strlen(literal) + 1;
    struct operand text = ir_state_pointer(ir, gen_string_or_null(g, node), false);
    struct operand difference = NUMBER(0);
    for (size_t done = 0; done < size; done += WORD) {
        uint64_t word = 0;
        size_t bytes = MIN(size - done, WORD);
        memcpy(&word, literal + done, bytes);
        struct operand part =
            ir_compute(ir, BPF_XOR, ir_load(ir, text, (int32_t)done, WORD), NUMBER(word));
        part = ir_compute(ir, BPF_LSH, part, NUMBER((WORD - bytes) * 8));
        difference = ir_compute(ir, BPF_OR, part, difference);
    }
    return difference;
}

static const char *short_literal(struct generator *g, const struct node *node)
{
    size_t longest = MIN(LONGEST_INLINE_COMPARISON, g->program->string->size);
    return node->kind == NODE_STRING && *node->text && strlen(node->text) <= longest ? node->text
                                                                                     : NULL;
}

/* Compares with zero as the left string does with the right one. NULL comes before any string. */
struct operand gen_string_order(struct generator *g, const struct node *comparison)
{
    const struct node *left = comparison->left;
    const struct node *right = comparison->right;
    if (comparison->op == OP_EQUAL || comparison->op == OP_NOT_EQUAL) {
        if (short_literal(g, right))
            return gen_difference(g, left, short_literal(g, right));
        if (short_literal(g, left))
            return gen_difference(g, right, short_literal(g, left));
    }
    struct operand first = gen_string_or_null(g, left);
    struct operand second = gen_string_or_null(g, right);
    if (second.kind == OPERAND_NUMBER && second.value == 0)
        return first;
    return ir_call(g->ir, "string_compare", gen_self(g), first, second);
}
