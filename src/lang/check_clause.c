/* Statements and clauses, and the rules on which actions may follow which. */
#include <string.h>

#include "lang/checker.h"
#include "lang/parser.h"

struct clause_checker {
    struct checker checker;
    GPtrArray *printa_calls; /* checked last, when all aggregations are known */
    bool has_recorded, has_aggregated, has_speculated, has_committed;
};

static void check_speculation_order(struct clause_checker *state, const struct node *call)
{
    struct checker *checker = &state->checker;
    if (call->function->id == FUNCTION_COMMIT) {
        if (state->has_recorded || state->has_aggregated || state->has_speculated)
            checker_fail(checker, call->at, "D_COMM_DREC",
                         "commit() cannot share a clause with actions that record data");
        state->has_committed = true;
    } else if (call->function->id == FUNCTION_SPECULATE) {
        const char *tag = state->has_speculated  ? "D_SPEC_SPEC"
                          : state->has_committed ? "D_SPEC_COMM"
                                                 : "D_SPEC_DREC";
        if (state->has_recorded || state->has_aggregated || state->has_speculated ||
            state->has_committed)
            checker_fail(checker, call->at, tag, "speculate() must be its clause's first action");
        state->has_speculated = checker->clause->records = true;
    }
}

static void note_recording(struct clause_checker *state, const struct node *node)
{
    struct checker *checker = &state->checker;
    bool aggregates = node->kind == NODE_AGGREGATE;
    bool acts_at_once = aggregates || node->function->id == FUNCTION_EXIT ||
                        node->function->class == DESTRUCTIVE_ACTION;
    if (state->has_committed)
        checker_fail(checker, node->at, aggregates ? "D_AGG_COMM" : "D_DREC_COMM",
                     "this cannot share a clause with commit()");
    if (state->has_speculated && acts_at_once)
        checker_fail(checker, node->at, aggregates ? "D_AGG_SPEC" : "D_EXIT_SPEC",
                     "this could not be taken back, so it cannot follow speculate()");
    state->has_aggregated |= aggregates;
    state->has_recorded |= !aggregates;
    checker->clause->records |= !aggregates;
}

static struct node *check_action(struct clause_checker *state, const struct node *syntax)
{
    struct checker *checker = &state->checker;
    bool aggregates = syntax->kind == NODE_ASSIGN && syntax->op == OP_NONE &&
                      node_names_aggregation(syntax->left);
    struct node *node = aggregates ? check_aggregate(checker, syntax) : check(checker, syntax);
    if (node->kind == NODE_TRANSLATE)
        return node->left;
    if (node->kind == NODE_AGGREGATION)
        return checker_fail(checker, node->at, "D_AGG_NULL",
                            "an aggregation alone does nothing; assign to it, or printa() it");
    if (node->type->kind == TYPE_STACK || node->type->kind == TYPE_SYMBOL)
        node = checker_call(checker, "trace", node, NULL);
    if (node->kind == NODE_AGGREGATE)
        note_recording(state, node);
    if (node->kind != NODE_CALL || node->function->class == SUBROUTINE)
        return node;

    if (node->function->class == AGGREGATING)
        checker_fail(checker, node->at, "D_CG_EXPR",
                     "%s() must be assigned to an aggregation: @name = %s(...)",
                     node->function->name, node->function->name);
    else if (node->function->class == ACTION)
        check_speculation_order(state, node);
    else
        note_recording(state, node);
    if (node->function->id == FUNCTION_PRINTA)
        g_ptr_array_add(state->printa_calls, node);
    return node;
}

static struct node *check_statement(struct clause_checker *state, const struct node *syntax)
{
    struct checker *checker = &state->checker;
    struct node node = {.kind = NODE_BLOCK, .at = syntax->at, .type = &type_void};
    if (checker->program->error)
        return checker_node(checker, node);
    if (syntax->kind == NODE_IF) {
        node.kind = NODE_IF;
        node.condition = check_truth(checker, syntax->condition, "D_PRED_SCALAR");
        node.left = check_statement(state, syntax->left);
        node.right = syntax->right ? check_statement(state, syntax->right) : NULL;
    } else if (syntax->kind == NODE_BLOCK) {
        node.list = arena_list(checker->program->arena);
        FOR_EACH(struct node, statement, syntax->list)
            g_ptr_array_add(node.list, check_statement(state, statement));
    } else if (syntax->kind == NODE_COMMA) {
        node.list = arena_list(checker->program->arena);
        g_ptr_array_add(node.list, check_statement(state, syntax->left));
        g_ptr_array_add(node.list, check_statement(state, syntax->right));
    } else {
        return check_action(state, syntax);
    }
    return checker_node(checker, node);
}

/* NULL if the predicate reads a variable that only the clause's body may define. */
static struct node *check_predicate_first(struct checker *checker)
{
    struct program *program = checker->program;
    program->is_guessing = true;
    struct node *predicate = check_truth(checker, checker->clause->predicate, "D_PRED_SCALAR");
    program->is_guessing = false;
    if (!program->error || strcmp(program->error_tag, "D_IDENT_UNDEF") != 0)
        return predicate;
    g_clear_error(&program->error);
    return NULL;
}

static void check_clause(struct program *program, struct clause *clause, GPtrArray *printa_calls)
{
    struct clause_checker state = {.checker = {program, clause, NULL},
                                   .printa_calls = printa_calls};
    clause->locals = arena_table(program->arena, NULL, NULL);
    clause->records = clause->body->list->len == 0;
    struct node *predicate = clause->predicate ? check_predicate_first(&state.checker) : NULL;
    clause->body = check_statement(&state, clause->body);
    if (clause->predicate && !predicate)
        predicate = check_truth(&state.checker, clause->predicate, "D_PRED_SCALAR");
    clause->predicate = predicate;
}

static void check_all_assigned(struct program *program)
{
    FOR_EACH(struct aggregation, aggregation, program->aggregations) {
        if (aggregation->function || program->error)
            continue;
        struct suggestion suggestion = {.word = aggregation->name};
        FOR_EACH(struct aggregation, other, program->aggregations)
            if (other->function)
                suggestion_consider(&suggestion, other->name);
        program_fail(program, aggregation->first_use, "D_IDENT_UNDEF", "no clause assigns to %s",
                     aggregation->name);
        program_suggest(program, suggestion.best);
    }
}

bool program_check(struct program *program, GError **error)
{
    g_autoptr(GPtrArray) printa_calls = g_ptr_array_new();
    program_sized_string(program);
    FOR_EACH(struct clause, clause, program->clauses)
        if (!program->error)
            check_clause(program, clause, printa_calls);
    check_all_assigned(program);
    struct checker checker = {program, &(struct clause){0}, NULL};
    FOR_EACH(struct node, call, printa_calls)
        if (!program->error)
            check_printa(&checker, call);
    return program_take_error(program, error);
}

struct node *program_expression(struct program *program, const char *text, struct clause *uses,
                                GError **error)
{
    struct checker checker = {program, uses, NULL};
    struct node *node = check_value(&checker, parse_library_expression(program, text));
    return program_take_error(program, error) ? node : NULL;
}

const struct type *program_argument_type(struct program *program, struct typed_argument argument,
                                         GError **error)
{
    if (argument.type)
        return argument.type;
    struct checker checker = {program, &(struct clause){0}, NULL};
    struct node *node = check(&checker, parse_library_expression(program, argument.expression));
    return program_take_error(program, error) ? node->type : NULL;
}
