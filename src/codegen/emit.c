#include "codegen/emit.h"

#include "codegen/select.h"

enum { PIECE_LENGTH = 4000, PASSED_LABEL = BPF_REG_2 };

struct emitter {
    struct arena *arena;
    const struct ir *ir;
    const struct home *homes;
    GArray *open_labels; /* that earlier pieces jump to, and that are not yet placed */
    unsigned next_label;
};

static const struct ir_instruction *instruction_at(const struct emitter *emitter, guint index)
{
    return &g_array_index(emitter->ir->instructions, struct ir_instruction, index);
}

static bool uses_context(const struct ir_instruction *instruction)
{
    for (int i = 0; i < IR_MOST_OPERANDS; i++)
        if (instruction->in[i].kind == OPERAND_CONTEXT)
            return true;
    return false;
}

/* Where each piece after the first starts, and last where the tail does. */
static GArray *find_cuts(const struct emitter *emitter)
{
    GArray *cuts = g_array_new(false, false, sizeof(guint));
    guint tail = 0;
    guint after_context = 0;
    for (; instruction_at(emitter, tail)->kind != IR_TAIL; tail++)
        if (uses_context(instruction_at(emitter, tail)))
            after_context = tail;
    guint start = 0;
    for (guint i = after_context; i < tail; i++) {
        if (instruction_at(emitter, i)->kind == IR_STATEMENT && i - start >= PIECE_LENGTH) {
            g_array_append_val(cuts, i);
            start = i;
        }
    }
    g_array_append_val(cuts, tail);
    return cuts;
}

static void select_range(struct emitter *emitter, struct selector *selector, guint start, guint end)
{
    for (guint i = start; i < end; i++)
        select_instruction(selector, instruction_at(emitter, i));
}

/* Each open label gets its jump; if it is not in this piece, leave_piece() passes it on. */
static void enter_piece(struct emitter *emitter, struct selector *selector)
{
    for (guint i = 0; i < emitter->open_labels->len; i++) {
        unsigned label = g_array_index(emitter->open_labels, unsigned, i);
        select_jump(selector, BPF_JEQ, PASSED_LABEL, (int32_t)label, label);
    }
}

static gint by_number(gconstpointer a, gconstpointer b)
{
    return (int)*(const unsigned *)a - (int)*(const unsigned *)b;
}

/* Leaves in r0 the label to go on at, or 0 to go on at the start of the next piece. */
static void leave_piece(struct emitter *emitter, struct selector *selector)
{
    g_array_set_size(emitter->open_labels, 0);
    GHashTableIter wanted;
    gpointer key;
    for (g_hash_table_iter_init(&wanted, selector->wanted);
         g_hash_table_iter_next(&wanted, &key, NULL);)
        g_array_append_vals(emitter->open_labels, &(unsigned){GPOINTER_TO_UINT(key)}, 1);
    g_array_sort(emitter->open_labels, by_number);

    unsigned done = ++emitter->next_label;
    select_into(selector, BPF_REG_0, NUMBER(0));
    for (guint i = 0; i < emitter->open_labels->len; i++) {
        unsigned label = g_array_index(emitter->open_labels, unsigned, i);
        select_jump(selector, BPF_JA, 0, 0, done);
        select_label(selector, label);
        select_into(selector, BPF_REG_0, NUMBER(label));
    }
    select_label(selector, done);
}

static bool add_function(struct emitter *emitter, struct selector *selector, const char *name,
                         unsigned argument_count, GPtrArray *functions, guint position)
{
    struct code *code = selector_finish(selector, emitter->arena);
    if (!code)
        return false;
    code->name = name;
    code->is_global = argument_count > 0;
    code->argument_count = argument_count;
    g_ptr_array_insert(functions, (gint)position, code);
    return true;
}

static bool emit_piece(struct emitter *emitter, const char *name, guint start, guint end,
                       GPtrArray *functions)
{
    struct selector selector;
    selector_init(&selector, emitter->homes);
    select_slot(&selector, BPF_REG_1);
    enter_piece(emitter, &selector);
    select_range(emitter, &selector, start, end);
    leave_piece(emitter, &selector);
    select_raw(&selector, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    return add_function(emitter, &selector, name, 2, functions, functions->len);
}

bool emit_functions(struct arena *arena, const struct ir *ir, const struct home *homes,
                    GPtrArray *functions)
{
    g_autoptr(GArray) open_labels = g_array_new(false, false, sizeof(unsigned));
    struct emitter emitter = {arena, ir, homes, open_labels, ir->label_count};
    g_autoptr(GArray) cuts = find_cuts(&emitter);
    const guint *starts = (guint *)cuts->data;
    guint position = functions->len;

    struct selector entry;
    selector_init(&entry, homes);
    if (ir->takes_slot)
        select_slot(&entry, BPF_REG_1);
    else
        select_raw(&entry, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, IR_CONTEXT_OFFSET, 0);
    select_range(&emitter, &entry, 0, starts[0]);

    bool fits = true;
    if (cuts->len > 1) {
        /* Jumps from before there is a slot go straight to the tail. */
        g_autoptr(GHashTable) to_tail = g_hash_table_new(NULL, NULL);
        for (guint i = starts[cuts->len - 1]; i < ir->instructions->len; i++) {
            gpointer label = GUINT_TO_POINTER(instruction_at(&emitter, i)->label);
            if (g_hash_table_remove(entry.wanted, label))
                g_hash_table_add(to_tail, label);
        }
        leave_piece(&emitter, &entry);
        for (guint i = 0; i + 1 < cuts->len; i++) {
            const char *name = arena_printf(arena, "%s_%u", ir->name, i + 1);
            fits &= emit_piece(&emitter, name, starts[i], starts[i + 1], functions);
            select_raw(&entry, BPF_ALU64 | BPF_MOV | BPF_X, PASSED_LABEL, BPF_REG_0, 0, 0);
            select_raw(&entry, BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_6,
                       offsetof(struct slot, self), 0);
            select_call(&entry, name);
        }
        g_hash_table_unref(entry.wanted);
        entry.wanted = g_steal_pointer(&to_tail);
    }
    select_range(&emitter, &entry, starts[cuts->len - 1], ir->instructions->len);
    return add_function(&emitter, &entry, ir->name, ir->takes_slot, functions, position) && fits;
}
