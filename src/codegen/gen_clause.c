/* A clause's predicate and statements, and what happens when one of them faults. */
#include "codegen/generator.h"

enum { IR_LIMIT = 800000 };

/* ERROR's arguments. */
enum { ERROR_PROBE = 1, ERROR_CLAUSE, ERROR_SITE, ERROR_FAULT, ERROR_VALUE };

static void abandon_clause(struct generator *g, const struct node *cause)
{
    GArray *sites = g->image->fault_sites;
    ir_set(g->ir, SLOT_FIELD(fault_site), NUMBER(sites->len));
    g_array_append_val(sites, cause->at);
    if (!g->fault)
        g->fault = ir_label(g->ir);
    if (g->is_recording && !g->rollback)
        g->rollback = ir_label(g->ir);
    ir_jump(g->ir, g->is_recording ? g->rollback : g->fault);
}

void gen_fault_if(struct generator *g, const struct node *cause, int condition, struct operand left,
                  struct operand right, enum fault fault, struct operand value)
{
    unsigned fine = ir_label(g->ir);
    ir_jump_if(g->ir, ir_opposite(condition), left, right, fine);
    ir_set(g->ir, SLOT_FIELD(fault), NUMBER(fault));
    ir_set(g->ir, SLOT_FIELD(fault_value), value);
    abandon_clause(g, cause);
    ir_place(g->ir, fine);
}

void gen_check_fault(struct generator *g, const struct node *cause)
{
    unsigned fine = ir_label(g->ir);
    ir_jump_if(g->ir, BPF_JEQ, ir_get(g->ir, SLOT_FIELD(fault)), NUMBER(FAULT_NONE), fine);
    abandon_clause(g, cause);
    ir_place(g->ir, fine);
}

/* Inlines share their arguments' trees, so a small script can stand for a huge one. */
bool gen_may_go_on(struct generator *g, const struct node *node)
{
    if (g->ir->instructions->len > IR_LIMIT || ++g->nodes_visited > IR_LIMIT)
        program_fail(g->program, node->at, "D_LIMIT",
                     "by here, this probe's clauses are too long for one BPF program");
    else if (g->next_temporary > 2 * VARIABLES_SIZE_LIMIT)
        program_fail(g->program, node->at, "D_LIMIT",
                     "this statement's values are over the limit of %d MiB",
                     VARIABLES_SIZE_LIMIT >> 20);
    return !g->program->error;
}

static void start_statement(struct generator *g)
{
    ir_add(g->ir, (struct ir_instruction){.kind = IR_STATEMENT});
    g->next_temporary = g->image->layout.temporaries;
}

static void gen_statement(struct generator *g, const struct node *node)
{
    if (!gen_may_go_on(g, node))
        return;
    start_statement(g);
    if (node->kind == NODE_BLOCK) {
        FOR_EACH(struct node, statement, node->list)
            gen_statement(g, statement);
    } else if (node->kind == NODE_IF) {
        unsigned otherwise = ir_label(g->ir);
        unsigned done = ir_label(g->ir);
        gen_jump_if(g, node->condition, false, otherwise);
        gen_statement(g, node->left);
        if (node->right)
            ir_jump(g->ir, done);
        ir_place(g->ir, otherwise);
        if (node->right)
            gen_statement(g, node->right);
        ir_place(g->ir, done);
    } else if (node->kind == NODE_AGGREGATE) {
        gen_aggregate(g, node);
    } else if (node->kind == NODE_CALL && node->function->class != SUBROUTINE) {
        gen_action(g, node);
    } else {
        gen_discard(g, node);
    }
}

static bool always_records(const struct node *node)
{
    if (node->kind == NODE_CALL)
        return node->function->class == RECORDING_ACTION ||
               node->function->class == DESTRUCTIVE_ACTION ||
               node->function->id == FUNCTION_SPECULATE;
    for (guint i = 0; node->kind == NODE_BLOCK && i < node->list->len; i++)
        if (always_records(node->list->pdata[i]))
            return true;
    return false;
}

static void gen_body(struct generator *g, const struct clause *clause)
{
    struct ir *ir = g->ir;
    if (clause->records) {
        ir_set(ir, SLOT_FIELD(clause_start), ir_get(ir, SLOT_FIELD(record_end)));
        struct tuple item = tuple_start_item(g);
        tuple_finish_item(g, &item, ACTION_CLAUSE, clause->body);
        g->is_recording = true;
    }
    gen_statement(g, clause->body);
    g->is_recording = false;
    if (!clause->records || clause->body->list->len == 0 || always_records(clause->body))
        return;
    /* Its actions are all under conditions; if none ran, nothing of it is to be shown. */
    struct operand start = ir_get(ir, SLOT_FIELD(clause_start));
    ir_jump_if(ir, BPF_JNE, ir_get(ir, SLOT_FIELD(record_end)),
               ir_compute(ir, BPF_ADD, start, NUMBER(sizeof(struct item_header))), g->clause_end);
    ir_set(ir, SLOT_FIELD(record_end), start);
}

static void fire_error_probe(struct generator *g)
{
    struct ir *ir = g->ir;
    const struct operand values[] = {
        [ERROR_PROBE] = gen_probe_id(g),
        [ERROR_CLAUSE] = NUMBER(g->clause->index),
        [ERROR_SITE] = ir_get(ir, SLOT_FIELD(fault_site)),
        [ERROR_FAULT] = ir_get(ir, SLOT_FIELD(fault)),
        [ERROR_VALUE] = ir_get(ir, SLOT_FIELD(fault_value)),
    };
    for (int i = ERROR_PROBE; i <= ERROR_VALUE; i++)
        ir_store(ir, SLOT_FIELD(error_arguments), i * WORD, WORD, values[i]);
    ir_set(ir, SLOT_FIELD(fault), NUMBER(FAULT_NONE));
    ir_call(ir, g->image->error_ir->name, gen_self(g));
    g->record_size += g->image->error_record_size;
}

static void gen_fault_handler(struct generator *g)
{
    struct ir *ir = g->ir;
    ir_jump(ir, g->clause_end);
    if (g->rollback) {
        ir_place(ir, g->rollback);
        ir_set(ir, SLOT_FIELD(record_end), ir_get(ir, SLOT_FIELD(clause_start)));
    }
    ir_place(ir, g->fault);
    struct tuple item = tuple_start_item(g);
    tuple_add_word(g, &item, NULL, ir_get(ir, SLOT_FIELD(fault_site)));
    tuple_add_word(g, &item, NULL, ir_get(ir, SLOT_FIELD(fault)));
    tuple_add_word(g, &item, NULL, ir_get(ir, SLOT_FIELD(fault_value)));
    tuple_finish_item(g, &item, ACTION_FAULT, g->clause->body);
    if (g->site && g->image->error_ir)
        fire_error_probe(g);
    else
        ir_set(ir, SLOT_FIELD(fault), NUMBER(FAULT_NONE));
}

void gen_clause(struct generator *g, const struct clause *clause)
{
    g->clause = clause;
    g->fault = g->rollback = 0;
    if (g->image->layout.scratch_size)
        ir_set(g->ir, SLOT_FIELD(scratch_used), NUMBER(0));
    if (clause_calls(clause, FUNCTION_STRTOK))
        ir_set(g->ir, SLOT_FIELD(next_token), NUMBER(0));
    if (clause->predicate) {
        start_statement(g);
        gen_jump_if(g, clause->predicate, false, g->clause_end);
    }
    gen_body(g, clause);
    if (g->fault)
        gen_fault_handler(g);
}
