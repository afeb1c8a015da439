/* A site's program: take a slot, fetch what the clauses use, run them, and hand in the record. */
#include <string.h>

#include "codegen/generator.h"

enum {
    /* Programs larger than this may be cut into functions, which do not have the context. */
    MOST_NODES_WITH_CONTEXT = 300,
    /* Keys such as execname take few values, however often the probe fires. */
    REPEATING_KEY_RATE = 4000,
    /* Probes no faster than this wake the consumer for each record. */
    PROMPT_RATE = 200,
};

/* The rows of a site with several probes, and the column of each clause that not all of them run.
 */
struct rows {
    uint32_t start, size;
    GHashTable *columns;
};

static GHashTable *find_columns(const struct site *site, GPtrArray *clauses)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    guint probe_count = 0;
    FOR_EACH(struct probe, probe, site->probes) {
        probe_count += probe != NULL;
        for (guint i = 0; probe && i < probe->clauses->len; i++) {
            gpointer clause = probe->clauses->pdata[i];
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, clause));
            g_hash_table_insert(counts, clause, GUINT_TO_POINTER(count + 1));
        }
    }
    GHashTable *columns = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct clause, clause, clauses)
        if (GPOINTER_TO_UINT(g_hash_table_lookup(counts, clause)) < probe_count)
            g_hash_table_insert(
                columns, clause,
                GUINT_TO_POINTER(sizeof(struct probe_row) + g_hash_table_size(columns)));
    return columns;
}

static struct rows write_rows(struct image *image, const struct site *site, GPtrArray *clauses)
{
    struct rows rows = {.columns = find_columns(site, clauses)};
    rows.size = round_up(sizeof(struct probe_row) + g_hash_table_size(rows.columns), WORD);
    rows.start = image_reserve(image, (size_t)rows.size * site->probes->len);
    FOR_EACH(struct probe, probe, site->probes) {
        if (!probe)
            continue;
        struct probe_row row = {.id = probe->id};
        for (int part = 0; part < PART_COUNT; part++)
            row.parts[part] = image_string(image, probe->parts[part]);
        uint8_t *bytes = image->initial->data + rows.start + (size_t)probe_index * rows.size;
        memcpy(bytes, &row, sizeof row);
        FOR_EACH(struct clause, clause, probe->clauses) {
            guint column = GPOINTER_TO_UINT(g_hash_table_lookup(rows.columns, clause));
            if (column)
                bytes[column] = true;
        }
    }
    return rows;
}

static const struct probe *only_probe(const struct site *site, guint *index)
{
    const struct probe *only = NULL;
    FOR_EACH(struct probe, probe, site->probes) {
        if (probe && only)
            return NULL;
        if (probe) {
            only = probe;
            *index = probe_index;
        }
    }
    return only;
}

static void clear_locals(struct generator *g, GPtrArray *clauses)
{
    g_autoptr(GHashTable) locals = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct clause, clause, clauses) {
        GHashTableIter each;
        gpointer variable;
        for (g_hash_table_iter_init(&each, clause->locals);
             g_hash_table_iter_next(&each, &variable, NULL);)
            g_hash_table_add(locals, variable);
    }
    FOR_EACH(struct variable, variable, g->program->variables) {
        if (!g_hash_table_contains(locals, variable))
            continue;
        struct spot spot = {REGION_SLOT, .offset = g->image->storage[variable->index].offset};
        spot_zero(g, spot,
                  variable->type->kind == TYPE_STRING ? 2 * WORD : variable_size(variable));
        ir_add(g->ir, (struct ir_instruction){.kind = IR_STATEMENT});
    }
}

/* A slot keeps what the last firing left in it. ERROR's clauses share it, so they count too. */
static void prepare_slot(struct generator *g, GPtrArray *own_clauses)
{
    g_autoptr(GPtrArray) clauses = g_ptr_array_copy(own_clauses, NULL, NULL);
    if (g->image->error_probe)
        g_ptr_array_extend(clauses, g->image->error_probe->clauses, NULL, NULL);
    struct clause usage = clauses_usage(clauses);
    if (clause_reads(&usage, BUILTIN_TIMESTAMP) || clause_reads(&usage, BUILTIN_WALLTIMESTAMP))
        ir_set(g->ir, SLOT_FIELD(timestamp), NUMBER(0));
    if (g->image->layout.thread_size)
        ir_set(g->ir, SLOT_FIELD(thread), NUMBER(0));
    for (int is_user = 0; is_user < 2; is_user++) {
        if (!clause_needs_stack(&usage, is_user))
            continue;
        spot_zero(g, (struct spot){REGION_SLOT, .offset = g->image->layout.stacks[is_user]},
                  sizeof(struct stack_buffer));
        if (!g->takes_stacks_late || clause_needs_stack(&g->image->error_usage, is_user))
            gen_take_stack(g, is_user);
    }
    clear_locals(g, clauses);
}

static void fetch_arguments(struct generator *g, struct site *site, struct operand index,
                            uint32_t wanted)
{
    if (site->is_weighted)
        wanted |= 1U << ARGUMENT_PERIODS;
    for (unsigned argument = 0; argument < ARGUMENT_COUNT; argument++) {
        if (!(wanted >> argument & 1))
            continue;
        struct operand value = site->hooks->argument
                                   ? site->hooks->argument(site, g->ir, index, argument)
                                   : NO_OPERAND;
        ir_store(g->ir, g->arguments, (int32_t)argument * WORD, WORD,
                 value.kind == OPERAND_NONE ? NUMBER(0) : value);
    }
}

static void gen_clauses(struct generator *g, GPtrArray *clauses, GHashTable *columns, unsigned done)
{
    bool may_have_exited = false;
    bool error_may_exit = g->site && clause_calls(&g->image->error_usage, FUNCTION_EXIT);
    FOR_EACH(struct clause, clause, clauses) {
        ir_add(g->ir, (struct ir_instruction){.kind = IR_STATEMENT});
        if (may_have_exited && !(g->site && g->site->fires_after_exit))
            ir_jump_if(g->ir, BPF_JNE, ir_get(g->ir, CONTROL_FIELD(has_exited)), NUMBER(0), done);
        g->clause_end = ir_label(g->ir);
        guint column = columns ? GPOINTER_TO_UINT(g_hash_table_lookup(columns, clause)) : 0;
        if (column) {
            struct operand row = ir_state_pointer(g->ir, ir_get(g->ir, SLOT_FIELD(probe)), true);
            ir_jump_if(g->ir, BPF_JEQ, ir_load(g->ir, row, (int32_t)column, 1), NUMBER(0),
                       g->clause_end);
        }
        g->has_looked_for_thread = false;
        gen_clause(g, clause);
        ir_place(g->ir, g->clause_end);
        may_have_exited = clause_calls(clause, FUNCTION_EXIT) || (g->fault && error_may_exit);
    }
    ir_place(g->ir, done);
}

/* The CPU's first slot is nearly always free. Taking one is a full barrier, which cpctrace relies
 * on. */
static void take_slot(struct ir *ir, unsigned ignore)
{
    unsigned taken = ir_label(ir);
    struct operand cpu = ir_helper(ir, get_smp_processor_id, NO_OPERAND);
    struct operand self = ir_compute(
        ir, BPF_ADD, ir_compute(ir, BPF_MUL, cpu, LINKED("CPU_SLOTS_SIZE")), LINKED("SLOTS"));
    struct operand was_busy =
        ir_atomic(ir, BPF_XCHG, ir_state_pointer(ir, self, true), 0, WORD, NUMBER(1));
    ir_jump_if(ir, BPF_JEQ, was_busy, NUMBER(0), taken);
    ir_move(ir, self, ir_call(ir, "firing_take_other_slot", self));
    ir_jump_if(ir, BPF_JEQ, self, NUMBER(0), ignore);
    ir_place(ir, taken);
    ir_add(ir, (struct ir_instruction){IR_USE_SLOT, .in = {self}});
}

static void leave_slot(struct generator *g)
{
    struct ir *ir = g->ir;
    if (g->record_size) {
        unsigned empty = ir_label(ir);
        struct operand first_item = ir_compute(ir, BPF_ADD, ir_get(ir, SLOT_FIELD(record)),
                                               NUMBER(g->image->layout.record_header_size));
        ir_jump_if(ir, BPF_JEQ, ir_get(ir, SLOT_FIELD(record_end)), first_item, empty);
        if (g->program->options->flowindent)
            ir_store(ir, ir_state_pointer(ir, ir_get(ir, SLOT_FIELD(record)), true),
                     offsetof(struct record_header, thread), sizeof(uint32_t),
                     ir_helper(ir, get_current_pid_tgid, NO_OPERAND));
        if (g->site->rate <= PROMPT_RATE)
            ir_set(ir, SLOT_FIELD(is_urgent), NUMBER(1));
        ir_call(ir, "firing_submit", gen_self(g));
        ir_place(ir, empty);
    }
#ifdef __x86_64__
    ir_set(ir, SLOT_FIELD(is_busy), NUMBER(0));
#else
    /* A plain store could become visible before the firing's own. */
    ir_atomic(ir, BPF_XCHG, SLOT_FIELD(is_busy), 0, WORD, NUMBER(0));
#endif
}

/* Leaves the probe's row in `row`, unless there is only one probe. */
static struct operand select_probe(struct generator *g, struct site *site, const struct rows *rows,
                                   guint only_index, unsigned ignore, struct operand *row)
{
    struct ir *ir = g->ir;
    struct operand index = site->hooks->select ? site->hooks->select(site, ir, ignore) : NUMBER(0);
    if (g->probe) {
        if (index.kind != OPERAND_NUMBER)
            ir_jump_if(ir, BPF_JNE, index, NUMBER(only_index), ignore);
        index = NUMBER(only_index);
    } else {
        ir_jump_if(ir, BPF_JGE, index, NUMBER(site->probes->len), ignore);
        *row = ir_compute(ir, BPF_ADD, ir_compute(ir, BPF_MUL, index, NUMBER(rows->size)),
                          NUMBER(rows->start));
        ir_jump_if(ir, BPF_JEQ, ir_load(ir, ir_state_pointer(ir, *row, true), 0, sizeof(uint32_t)),
                   NUMBER(0), ignore);
    }
    if (site->hooks->confirm)
        site->hooks->confirm(site, ir, index, ignore);
    return index;
}

static void note_rates(struct generator *g, const struct site *site, const struct clause *usage)
{
    struct image *image = g->image;
    uint64_t repeating_rate =
        MIN(site->rate, (uint64_t)REPEATING_KEY_RATE * image->machine.cpu_limit);
    image->layout.record_size = MAX(image->layout.record_size, g->record_size);
    image->record_rate += (usage->records ? site->rate : repeating_rate) * g->record_size;
    image->aggregation_rate += site->rate * g->new_key_size + repeating_rate * g->aggregation_size;
    image->aggregation_burst = MAX(image->aggregation_burst, g->aggregation_size);
}

static void gen_firing(struct generator *g, struct site *site, unsigned ignore)
{
    struct ir *ir = g->ir;
    g_autoptr(GPtrArray) clauses = site_clauses(site);
    struct clause usage = clauses_usage(clauses);
    guint only_index = 0;
    g->probe = only_probe(site, &only_index);
    g->takes_stacks_late = usage.node_count <= MOST_NODES_WITH_CONTEXT;
    g->inlines_hits = g->takes_stacks_late && site->rate >= SITE_UNLIMITED_RATE;
    struct rows rows = g->probe ? (struct rows){0} : write_rows(g->image, site, clauses);
    site->first_row = rows.start;
    site->row_size = rows.size;
    struct operand row = NO_OPERAND;
    struct operand index = select_probe(g, site, &rows, only_index, ignore, &row);

    take_slot(ir, ignore);
    unsigned done = ir_label(ir);
    if (!site->is_on_request)
        ir_jump_if(ir, BPF_JEQ, ir_get(ir, CONTROL_FIELD(is_active)), NUMBER(0), done);
    if (!g->probe)
        ir_set(ir, SLOT_FIELD(probe), row);
    fetch_arguments(g, site, index, usage.arguments);
    prepare_slot(g, clauses);
    gen_clauses(g, clauses, rows.columns, done);
    leave_slot(g);
    note_rates(g, site, &usage);
    g_clear_pointer(&rows.columns, g_hash_table_unref);
}

struct ir *generate_site(struct image *image, struct site *site)
{
    struct generator g = {image, image->program, ir_new("probe", false), site,
                          .arguments = SLOT_FIELD(arguments)};
    unsigned ignore = ir_label(g.ir);
    if (site->probes->len > 0)
        gen_firing(&g, site, ignore);
    ir_add(g.ir, (struct ir_instruction){.kind = IR_TAIL});
    ir_place(g.ir, ignore);
    struct operand result = site->hooks->leave ? site->hooks->leave(site, g.ir) : NUMBER(0);
    ir_add(g.ir, (struct ir_instruction){IR_RETURN, .in = {result}});
    return g.ir;
}

struct ir *generate_error_routine(struct image *image)
{
    struct generator g = {image, image->program, ir_new("error_probe", true),
                          .probe = image->error_probe, .arguments = SLOT_FIELD(error_arguments)};
    gen_clauses(&g, image->error_probe->clauses, NULL, ir_label(g.ir));
    ir_add(g.ir, (struct ir_instruction){.kind = IR_TAIL});
    ir_add(g.ir, (struct ir_instruction){IR_RETURN, .in = {NUMBER(0)}});
    image->error_record_size = g.record_size;
    image->aggregation_burst = g.aggregation_size;
    return g.ir;
}
