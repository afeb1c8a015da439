/* Writing fields, as codegen/actions.h describes them. */
#include "codegen/generator.h"

static bool is_literal(const struct node *node)
{
    if (node->kind == NODE_CONDITIONAL)
        return is_literal(node->left) && is_literal(node->right);
    return node->kind == NODE_STRING || node->kind == NODE_INTEGER;
}

static struct field describe(struct generator *g, const struct node *node)
{
    const struct type *type = node->type;
    struct field field = {FIELD_WORD, node, WORD, is_literal(node)};
    if (node->kind == NODE_INTEGER || node->kind == NODE_STRING) {
        field.kind = FIELD_CONSTANT;
        field.size = 0;
    } else if (string_is_known(node)) {
        field.kind = FIELD_KNOWN_STRING;
    } else if (type->kind == TYPE_STRING) {
        bool is_name = node->kind == NODE_BUILTIN && type->size >= TASK_NAME_SIZE;
        field.kind = is_name ? FIELD_SHORT_STRING : FIELD_STRING;
        field.size = is_name ? TASK_NAME_SIZE : value_size(g->program->string);
    } else if (type->kind == TYPE_STACK) {
        field.kind = FIELD_STACK;
        field.size = (type->is_user + 1 + node->value) * WORD;
    } else if (type->kind == TYPE_SYMBOL && type->is_user) {
        field.kind = FIELD_USER_ADDRESS;
        field.size = 2 * WORD;
    } else if (!type_is_scalar(type) && type->kind != TYPE_SYMBOL) {
        field.kind = FIELD_BYTES;
        field.size = type_size(type);
    }
    return field;
}

uint32_t field_size_limit(struct generator *g, const struct node *value)
{
    return round_up(describe(g, value).size, WORD);
}

/* Both kinds of tuple start with a word that names their action, which is written last. */
struct tuple tuple_start(struct spot start)
{
    return (struct tuple){spot_plus(start, WORD), g_array_new(false, false, sizeof(struct field)),
                          WORD};
}

struct tuple tuple_start_item(struct generator *g)
{
    return tuple_start(spot_in_state(ir_get(g->ir, SLOT_FIELD(record_end))));
}

static void note_field(struct generator *g, struct tuple *tuple, struct field field)
{
    g_array_append_val(tuple->fields, field);
    tuple->size += round_up(MIN(field.size, VARIABLES_SIZE_LIMIT), WORD);
    if (field.node && g->record_size + tuple->size > VARIABLES_SIZE_LIMIT)
        program_fail(g->program, field.node->at, "D_LIMIT",
                     "with this, one firing records more than the limit of %d MiB",
                     VARIABLES_SIZE_LIMIT >> 20);
}

static void put_word(struct generator *g, struct tuple *tuple, struct operand word)
{
    spot_set_word(g, tuple->next, word);
    tuple->next.offset += WORD;
}

void tuple_add_word(struct generator *g, struct tuple *tuple, const struct node *node,
                    struct operand word)
{
    note_field(g, tuple, (struct field){FIELD_WORD, node, WORD, false});
    put_word(g, tuple, word);
}

void tuple_add_bytes(struct generator *g, struct tuple *tuple, const struct node *node,
                     struct spot from, uint32_t size)
{
    note_field(g, tuple, (struct field){FIELD_BYTES, node, size, false});
    if (size % WORD)
        spot_set_word(g, spot_plus(tuple->next, size - size % WORD), NUMBER(0));
    spot_copy(g, tuple->next, from, size, node);
    tuple->next.offset += (int64_t)round_up(size, WORD);
}

static void put_stack(struct generator *g, struct tuple *tuple, const struct node *node)
{
    if (node->type->is_user)
        put_word(g, tuple, gen_process_identity(g));
    struct spot stack = gen_stack(g, node->type->is_user);
    tuple->next = spot_in_state(ir_call(g->ir, "stack_append", spot_offset(g, tuple->next),
                                        spot_offset(g, stack), NUMBER(node->value)));
}

void tuple_add(struct generator *g, struct tuple *tuple, const struct node *value)
{
    struct field field = describe(g, value);
    const struct node *scalar = value->type->kind == TYPE_SYMBOL ? value->list->pdata[0] : value;
    switch (field.kind) {
    case FIELD_CONSTANT:
        break;
    case FIELD_USER_ADDRESS:
        put_word(g, tuple, gen_process_identity(g));
        put_word(g, tuple, gen_value(g, scalar));
        break;
    case FIELD_WORD:
        put_word(g, tuple, gen_value(g, scalar));
        break;
    case FIELD_KNOWN_STRING:
        put_word(g, tuple, gen_string(g, value));
        break;
    case FIELD_STRING: {
        struct operand text = gen_string(g, value);
        tuple->next =
            spot_in_state(ir_call(g->ir, "string_append", spot_offset(g, tuple->next), text));
        break;
    }
    case FIELD_SHORT_STRING:
        gen_task_name(g, tuple->next);
        tuple->next.offset += field.size;
        break;
    case FIELD_BYTES:
        tuple_add_bytes(g, tuple, value, gen_spot(g, value), field.size);
        return;
    case FIELD_STACK:
        put_stack(g, tuple, value);
        break;
    }
    note_field(g, tuple, field);
}

uint32_t tuple_finish(struct generator *g, struct tuple *tuple, enum action_kind kind,
                      const struct node *node)
{
    struct arena *arena = g->program->arena;
    GArray *fields = tuple->fields;
    struct action action = {kind, node, g->clause,
                            arena_copy(arena, fields->data, fields->len * sizeof(struct field)),
                            fields->len};
    g_array_unref(fields);
    g_ptr_array_add(g->image->actions, arena_copy(arena, &action, sizeof action));
    return g->image->actions->len - 1;
}

void tuple_finish_item(struct generator *g, struct tuple *tuple, enum action_kind kind,
                       const struct node *node)
{
    struct ir *ir = g->ir;
    struct operand header = NUMBER(tuple_finish(g, tuple, kind, node));
    if (kind != ACTION_CALL)
        header =
            ir_compute(ir, BPF_OR, ir_compute(ir, BPF_LSH, gen_probe_id(g), NUMBER(32)), header);
    spot_set_word(g, spot_in_state(ir_get(ir, SLOT_FIELD(record_end))), header);
    ir_set(ir, SLOT_FIELD(record_end), spot_offset(g, tuple->next));
    g->record_size += tuple->size;
}
