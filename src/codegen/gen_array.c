/*
 * Associative arrays, in the kernel's hash maps. A key is the variable's number, for self-> the
 * thread's serial number, and then each subscript at its full size.
 */
#include <errno.h>

#include "codegen/generator.h"

static const struct array_map *map_of(struct generator *g, const struct node *element)
{
    return g->image->storage[element->variable->index].map;
}

static void put_subscript(struct generator *g, struct spot spot, const struct node *subscript)
{
    if (type_is_scalar(subscript->type)) {
        spot_set_word(g, spot, gen_value(g, subscript));
        return;
    }
    spot_zero(g, spot, value_size(subscript->type));
    if (subscript->type->kind == TYPE_STRING) {
        struct operand text = gen_string(g, subscript);
        ir_call(g->ir, "string_copy", spot_offset(g, spot), text, NUMBER(subscript->type->size));
    } else {
        spot_copy(g, spot, gen_spot(g, subscript), type_size(subscript->type), subscript);
    }
}

struct spot gen_array_key(struct generator *g, const struct node *element)
{
    struct spot key = spot_temporary(g, map_of(g, element)->key_size);
    struct spot next = spot_plus(key, WORD);
    spot_set_word(g, key, NUMBER(element->variable->index));
    if (element->variable->scope == SCOPE_THREAD) {
        struct spot header = gen_thread_block(g, NUMBER(1));
        spot_set_word(g, next, ir_get(g->ir, spot_pointer(g, header)));
        next.offset += WORD;
    }
    FOR_EACH(struct node, subscript, element->list) {
        put_subscript(g, next, subscript);
        next.offset += value_size(subscript->type);
    }
    return key;
}

static struct operand gen_lookup(struct generator *g, const struct node *element, struct spot key)
{
    return ir_track(g->ir, ir_helper(g->ir, map_lookup_elem, LINKED(map_of(g, element)->name),
                                     spot_pointer(g, key)));
}

static void gen_delete(struct generator *g, const struct node *element, struct spot key)
{
    struct operand failure =
        ir_helper(g->ir, map_delete_elem, LINKED(map_of(g, element)->name), spot_pointer(g, key));
    ir_call(g->ir, "array_note_failure", failure, NUMBER(-ENOENT));
}

static void gen_update(struct generator *g, const struct node *element, struct spot key,
                       struct spot value, int flags)
{
    struct operand failure = ir_helper(g->ir, map_update_elem, LINKED(map_of(g, element)->name),
                                       spot_pointer(g, key), spot_pointer(g, value), NUMBER(flags));
    ir_call(g->ir, "array_note_failure", failure, NUMBER(-EEXIST));
}

struct spot gen_array_room(struct generator *g, const struct node *element)
{
    return spot_temporary(g, map_of(g, element)->value_size);
}

struct spot gen_array_read(struct generator *g, const struct node *element, struct spot key,
                           struct spot copy)
{
    struct ir *ir = g->ir;
    uint32_t size = map_of(g, element)->value_size;
    spot_zero(g, copy, size);
    struct operand found = gen_lookup(g, element, key);
    unsigned done = ir_label(ir);
    ir_jump_if(ir, BPF_JEQ, found, NUMBER(0), done);
    if (size == WORD)
        spot_set_word(g, copy, ir_get(ir, found));
    else
        ir_helper(ir, probe_read_kernel, spot_pointer(g, copy), NUMBER(size), found);
    ir_place(ir, done);
    return copy;
}

void gen_array_write(struct generator *g, const struct node *element, struct spot key,
                     struct spot value, struct operand is_kept)
{
    struct ir *ir = g->ir;
    bool is_known = is_kept.kind == OPERAND_NUMBER;
    unsigned delete = ir_label(ir);
    unsigned done = ir_label(ir);
    if (!is_known)
        ir_jump_if(ir, BPF_JEQ, is_kept, NUMBER(0), delete);
    else if (is_kept.value == 0)
        ir_jump(ir, delete);
    gen_update(g, element, key, value, BPF_ANY);
    ir_jump(ir, done);
    ir_place(ir, delete);
    gen_delete(g, element, key);
    ir_place(ir, done);
}

struct operand gen_array_add(struct generator *g, const struct node *element, struct spot key,
                             struct operand addend)
{
    struct ir *ir = g->ir;
    unsigned size = element->type->size;
    unsigned add = ir_label(ir);
    unsigned done = ir_label(ir);
    struct operand old = ir_register(ir);
    struct operand found = gen_lookup(g, element, key);
    ir_move(ir, old, NUMBER(0));
    ir_jump_if(ir, BPF_JNE, found, NUMBER(0), add);

    struct spot zero = spot_temporary(g, WORD);
    spot_zero(g, zero, WORD);
    gen_update(g, element, key, zero, BPF_NOEXIST);
    ir_move(ir, found, gen_lookup(g, element, key));
    ir_jump_if(ir, BPF_JEQ, found, NUMBER(0), done);

    ir_place(ir, add);
    ir_move(ir, old, ir_atomic(ir, BPF_ADD | BPF_FETCH, found, 0, size, addend));
    ir_jump_if(ir, BPF_JNE, ir_extend(ir, ir_compute(ir, BPF_ADD, old, addend), size * 8, false),
               NUMBER(0), done);
    gen_delete(g, element, key);
    ir_place(ir, done);
    return old;
}
