/*
 * Variables and assignment.
 *
 * A word before each string variable tells whether it is NULL. Memory starts as zeros, and then
 * global and this-> strings are "", while self-> strings and array elements are NULL; so the word
 * is set for NULL in the first kinds, and set for a string in the others.
 */
#include "codegen/generator.h"

static bool is_dynamic(const struct variable *variable)
{
    return variable->keys || variable->scope == SCOPE_THREAD;
}

/* Nearly every thread with a block has it in the first cell that bpf/threads.c would try. */
static void try_first_cell(struct ir *ir, struct operand block, unsigned found)
{
    unsigned elsewhere = ir_label(ir);
    struct operand task = ir_helper(ir, get_current_task, NO_OPERAND);
    struct operand hash = ir_compute(ir, BPF_MUL, task, NUMBER(HASH_MULTIPLIER));
    struct operand cell =
        ir_compute(ir, BPF_AND, ir_compute(ir, BPF_RSH, hash, NUMBER(32)), LINKED("THREAD_MASK"));
    struct operand owner = ir_compute(ir, BPF_ADD, ir_compute(ir, BPF_MUL, cell, NUMBER(WORD)),
                                      LINKED("THREAD_OWNERS"));
    ir_jump_if(ir, BPF_JNE, ir_get(ir, ir_state_pointer(ir, owner, true)), task, elsewhere);
    ir_move(ir, block,
            ir_compute(ir, BPF_ADD, ir_compute(ir, BPF_MUL, cell, LINKED("THREAD_SIZE")),
                       LINKED("THREAD_BLOCKS")));
    ir_set(ir, SLOT_FIELD(thread), block);
    ir_jump(ir, found);
    ir_place(ir, elsewhere);
}

/* `creates` is NO_OPERAND to read; else a thread without a block gets one, unless it is zero. */
struct spot gen_thread_block(struct generator *g, struct operand creates)
{
    struct ir *ir = g->ir;
    unsigned known = ir_label(ir);
    struct operand block = ir_get(ir, SLOT_FIELD(thread));
    ir_jump_if(ir, BPF_JNE, block, NUMBER(0), known);
    if (g->inlines_hits && !g->has_looked_for_thread)
        try_first_cell(ir, block, known);
    g->has_looked_for_thread = true;
    const char *routine = creates.kind == OPERAND_NONE ? "thread_to_read" : "thread_to_write";
    ir_move(ir, block, ir_call(ir, routine, gen_self(g), creates));
    ir_place(ir, known);
    return spot_in_state(block);
}

static struct spot variable_spot(struct generator *g, const struct variable *variable,
                                 struct operand creates)
{
    uint32_t offset = g->image->storage[variable->index].offset;
    if (variable->scope == SCOPE_CLAUSE)
        return (struct spot){REGION_SLOT, .offset = offset};
    if (variable->scope == SCOPE_GLOBAL)
        return spot_plus(spot_in_state(NUMBER(0)), offset);
    return spot_plus(gen_thread_block(g, creates), offset);
}

struct spot gen_variable(struct generator *g, const struct node *node)
{
    if (!node->list)
        return variable_spot(g, node->variable, NO_OPERAND);
    struct spot key = gen_array_key(g, node);
    return gen_array_read(g, node, key, gen_array_room(g, node));
}

struct operand gen_string_variable(struct generator *g, const struct node *node)
{
    struct spot spot = gen_variable(g, node);
    struct operand flag = ir_get(g->ir, spot_pointer(g, spot));
    struct operand is_set = ir_compute(g->ir, BPF_XOR, flag, NUMBER(!is_dynamic(node->variable)));
    return ir_compute(g->ir, BPF_MUL, spot_offset(g, spot_plus(spot, WORD)), is_set);
}

static const struct node *root_of(const struct node *node)
{
    while ((node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT) &&
           node->left->type->kind != TYPE_STRING)
        node = node->left;
    return node;
}

static struct spot descend(struct generator *g, const struct node *node, struct spot root)
{
    return node == root_of(node) ? root : gen_part(g, node, descend(g, node->left, root));
}

struct spot gen_addressed(struct generator *g, const struct node *node)
{
    const struct node *root = root_of(node);
    if (root->kind != NODE_VARIABLE || root->list)
        return gen_spot(g, node);
    return descend(g, node, variable_spot(g, root->variable, NUMBER(1)));
}

struct value gen_any(struct generator *g, const struct node *node)
{
    if (type_is_scalar(node->type))
        return (struct value){.operand = gen_value(g, node)};
    if (node->type->kind == TYPE_STRING)
        return (struct value){.operand = gen_string_or_null(g, node)};
    if (node->type->kind == TYPE_STACK || node->type->kind == TYPE_SYMBOL)
        return (struct value){0};
    return (struct value){.spot = gen_spot(g, node)};
}

static void store_string(struct generator *g, struct spot spot, const struct node *target,
                         struct operand text)
{
    uint64_t size = type_size(target->type);
    if (target->kind == NODE_VARIABLE && target->type->kind == TYPE_STRING) {
        int condition = is_dynamic(target->variable) ? BPF_JNE : BPF_JEQ;
        spot_set_word(g, spot, ir_compare(g->ir, condition, text, NUMBER(0)));
        spot = spot_plus(spot, WORD);
        size++;
    }
    if (size > 0)
        ir_call(g->ir, "string_copy", spot_offset(g, spot_writable(g, spot, size, target)), text,
                NUMBER(MIN(size - 1, g->program->string->size)));
}

void gen_store(struct generator *g, struct spot spot, const struct node *target,
               const struct node *source, struct value value)
{
    if (type_is_scalar(source->type))
        spot_store(g, spot, target, value.operand);
    else if (source->type->kind == TYPE_STRING)
        store_string(g, spot, target, value.operand);
    else
        spot_copy(g, spot, value.spot, type_size(target->type), source);
}

/*
 * Where an assignment goes. An element of an associative array is changed in a copy, which is taken
 * last: a subscript or the right side may change another part of the same element.
 */
struct destination {
    const struct node *root;
    struct spot key, element, spot;
};

static struct destination open_destination(struct generator *g, const struct node *target,
                                           struct operand creates)
{
    struct destination to = {.root = root_of(target)};
    if (to.root->kind != NODE_VARIABLE) {
        to.spot = gen_spot(g, target);
        return to;
    }
    if (!to.root->list) {
        to.element = variable_spot(g, to.root->variable, creates);
    } else {
        to.key = gen_array_key(g, to.root);
        to.element = gen_array_room(g, to.root);
    }
    to.spot = descend(g, target, to.element);
    return to;
}

static bool is_copy(const struct destination *to)
{
    return to->root->kind == NODE_VARIABLE && to->root->list;
}

static void fill_destination(struct generator *g, const struct destination *to)
{
    if (is_copy(to))
        gen_array_read(g, to->root, to->key, to->element);
}

static void close_destination(struct generator *g, const struct destination *to,
                              struct operand is_kept)
{
    if (is_copy(to))
        gen_array_write(g, to->root, to->key, to->element, is_kept);
}

/* What a bit-field keeps of a value. */
static struct operand as_stored(struct generator *g, struct spot spot, const struct node *target,
                                struct operand value)
{
    return spot.bit_size ? ir_extend(g->ir, value, spot.bit_size, target->type->is_signed) : value;
}

static struct value gen_plain_assignment(struct generator *g, const struct node *node)
{
    const struct node *target = node->left;
    struct value value = gen_any(g, node->right);
    /* Zero gives a dynamic variable's memory back. */
    struct operand is_kept = value.operand;
    if (target->kind != NODE_VARIABLE || is_kept.kind == OPERAND_NONE)
        is_kept = NUMBER(target->kind != NODE_VARIABLE || node->right->kind != NODE_CONVERT);
    struct destination to = open_destination(g, target, is_kept);
    if (target != to.root)
        fill_destination(g, &to);
    gen_store(g, to.spot, target, node->right, value);
    close_destination(g, &to, is_kept);
    value.operand = as_stored(g, to.spot, target, value.operand);
    return value;
}

static struct operand gen_updated(struct generator *g, const struct node *node, struct operand old,
                                  struct operand right)
{
    const struct type *type = node->operation_type;
    struct operand left = gen_convert(g, old, node->type, type);
    return gen_convert(g, gen_arithmetic(g, node, type, left, right), type, node->type);
}

/* Counting in a variable that all CPUs share loses nothing. */
static bool adds_atomically(const struct node *node)
{
    const struct node *target = node->left;
    return (node->op == OP_ADD || node->op == OP_SUBTRACT) && !node->right->has_effects &&
           target->kind == NODE_VARIABLE && target->variable->scope == SCOPE_GLOBAL &&
           target->type->size >= 4;
}

static struct value gen_atomic_assignment(struct generator *g, const struct node *node)
{
    const struct node *target = node->left;
    struct spot key = target->list ? gen_array_key(g, target) : (struct spot){0};
    struct operand right = gen_value(g, node->right);
    struct operand addend =
        node->op == OP_ADD ? right : ir_compute(g->ir, BPF_SUB, NUMBER(0), right);
    struct operand old = target->list ? gen_array_add(g, target, key, addend)
                                      : ir_atomic(g->ir, BPF_ADD | BPF_FETCH,
                                                  spot_pointer(g, gen_variable(g, target)), 0,
                                                  target->type->size, addend);
    old = gen_convert(g, old, &type_ulong, target->type);
    return (struct value){.operand = node->is_postfix ? old : gen_updated(g, node, old, right)};
}

struct value gen_assign(struct generator *g, const struct node *node)
{
    if (node->op == OP_NONE)
        return gen_plain_assignment(g, node);
    if (adds_atomically(node))
        return gen_atomic_assignment(g, node);
    const struct node *target = node->left;
    struct destination to = open_destination(g, target, NUMBER(1));
    fill_destination(g, &to);
    struct operand old = spot_load(g, to.spot, target);
    struct operand right = gen_value(g, node->right);
    if (node->right->has_effects)
        fill_destination(g, &to);
    struct operand updated = gen_updated(g, node, old, right);
    spot_store(g, to.spot, target, updated);
    close_destination(g, &to, target == to.root ? updated : NUMBER(1));
    return (struct value){.operand =
                              node->is_postfix ? old : as_stored(g, to.spot, target, updated)};
}
