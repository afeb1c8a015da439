#include <string.h>

#include "lang/checker.h"

enum { LEVEL_LIMIT = UINT16_MAX };

bool node_names_aggregation(const struct node *syntax)
{
    while (syntax->kind == NODE_SUBSCRIPT)
        syntax = syntax->left;
    return syntax->kind == NODE_AGGREGATION;
}

struct node *check_aggregation(struct checker *checker, const struct node *syntax)
{
    struct program *program = checker->program;
    struct node node = *syntax;
    node.type = &type_void;
    node.aggregation = g_hash_table_lookup(program->names->aggregations, syntax->text);
    if (!node.aggregation) {
        node.aggregation = ARENA_NEW(program->arena, struct aggregation);
        node.aggregation->name = syntax->text;
        node.aggregation->index = program->aggregations->len;
        node.aggregation->first_use = syntax->at;
        g_ptr_array_add(program->aggregations, node.aggregation);
        g_hash_table_insert(program->names->aggregations, (char *)syntax->text, node.aggregation);
    }
    return checker_node(checker, node);
}

struct parameter_rule {
    const char *name, *tag;
    int64_t least, most;
};

static void read_parameters(struct checker *checker, const struct node *call,
                            const struct parameter_rule *rules, int64_t *parameters)
{
    for (int i = 0; rules[i].name; i++) {
        const struct node *argument = call->list->pdata[i + 1];
        parameters[i] = argument->value;
        if (argument->kind != NODE_INTEGER || argument->value < rules[i].least ||
            argument->value > rules[i].most)
            checker_fail(checker, argument->at, rules[i].tag,
                         "the %s of %s() must be a constant from %ld to %ld", rules[i].name,
                         call->function->name, rules[i].least, rules[i].most);
    }
}

static void check_linear(struct checker *checker, const struct node *call, int64_t *parameters)
{
    static const struct parameter_rule rules[] = {
        {"lower bound", "D_LQUANT_BASEVAL", INT32_MIN, INT32_MAX},
        {"upper bound", "D_LQUANT_LIMVAL", INT32_MIN, INT32_MAX},
        {"step", "D_LQUANT_STEPVAL", 1, LEVEL_LIMIT},
        {0},
    };
    read_parameters(checker, call, rules, parameters);
    if (checker->program->error)
        return;
    int64_t range = parameters[1] - parameters[0];
    int64_t levels = range / parameters[2];
    if (range <= 0)
        checker_fail(checker, call->at, "D_LQUANT_MISMATCH",
                     "the upper bound must be above the lower one");
    else if (levels == 0)
        checker_fail(checker, call->at, "D_LQUANT_STEPLARGE", "the step is larger than the range");
    else if (levels > LEVEL_LIMIT)
        checker_fail(checker, call->at, "D_LQUANT_STEPSMALL",
                     "this makes %ld rows, over the limit of %d; take larger steps", levels,
                     LEVEL_LIMIT);
    parameters[1] = parameters[0] + levels * parameters[2];
}

/* 0 if it does not fit in 64 bits. */
static uint64_t power(uint64_t factor, int64_t exponent)
{
    uint64_t result = 1;
    while (exponent-- > 0)
        if (__builtin_mul_overflow(result, factor, &result))
            return 0;
    return result;
}

static void check_log_linear(struct checker *checker, const struct node *call, int64_t *parameters)
{
    static const struct parameter_rule rules[] = {
        {"factor", "D_LLQUANT_FACTORVAL", 2, LEVEL_LIMIT},
        {"low magnitude", "D_LLQUANT_LMAGVAL", 0, 63},
        {"high magnitude", "D_LLQUANT_HMAGVAL", 0, 63},
        {"number of steps", "D_LLQUANT_STEPVAL", 1, LEVEL_LIMIT},
        {0},
    };
    read_parameters(checker, call, rules, parameters);
    if (checker->program->error)
        return;
    int64_t factor = parameters[0];
    int64_t low = parameters[1];
    int64_t steps = parameters[3];
    uint64_t first_range = power(factor, MAX(low, 1) + 1);
    if (parameters[2] < low)
        checker_fail(checker, call->at, "D_LLQUANT_HMAGVAL",
                     "the high magnitude is below the low one");
    else if (!power(factor, parameters[2] + 1))
        checker_fail(checker, call->at, "D_LLQUANT_HMAGVAL",
                     "the high magnitude reaches beyond 64 bits");
    else if (steps <= factor ? factor % steps : steps % factor || first_range % steps)
        checker_fail(checker, call->at, "D_LLQUANT_STEPVAL",
                     "the steps must divide the factor, or be a multiple of it that divides %lu",
                     first_range);
    parameters[0] = (int64_t)power(factor, low);
    parameters[1] = (int64_t)power(factor, parameters[2] + 1);
    parameters[2] = factor;
}

static void define_or_match(struct checker *checker, const struct node *name,
                            const struct node *call, GPtrArray *keys, const int64_t *parameters)
{
    struct aggregation *aggregation = name->aggregation;
    if (!aggregation->function) {
        aggregation->function = call->function;
        aggregation->keys = checker_key_types(checker, keys);
        memcpy(aggregation->parameters, parameters, sizeof aggregation->parameters);
    } else if (aggregation->function != call->function) {
        checker_fail(checker, call->at, "D_AGG_REDEF", "%s is a %s() elsewhere", aggregation->name,
                     aggregation->function->name);
    } else if (memcmp(aggregation->parameters, parameters, sizeof aggregation->parameters) != 0) {
        checker_fail(checker, call->at, "D_QUANT_MATCH", "%s has other bounds or steps elsewhere",
                     aggregation->name);
    } else {
        checker_match_keys(checker, keys, aggregation->keys, name);
    }
}

struct node *check_aggregate(struct checker *checker, const struct node *syntax)
{
    const struct node *target = syntax->left;
    bool has_keys = target->kind == NODE_SUBSCRIPT;
    if (has_keys && target->left->kind != NODE_AGGREGATION)
        return checker_fail(checker, target->at, "D_AGG_MDIM",
                            "keys go in one pair of brackets: @name[a, b]");
    struct node *name = check_aggregation(checker, has_keys ? target->left : target);
    struct node node = {.kind = NODE_AGGREGATE, .at = target->at, .type = &type_void};
    node.aggregation = name->aggregation;
    node.list =
        has_keys ? check_keys(checker, target->list, true) : arena_list(checker->program->arena);

    const struct node *call = check(checker, syntax->right);
    if (call->kind != NODE_CALL || call->function->class != AGGREGATING)
        return checker_fail(checker, syntax->right->at, "D_AGG_FUNC",
                            "an aggregation is assigned count(), sum(), min(), max(), avg(), "
                            "stddev(), quantize(), lquantize() or llquantize()");
    int64_t parameters[4] = {0};
    enum function_id id = call->function->id;
    if (id == FUNCTION_LQUANTIZE)
        check_linear(checker, call, parameters);
    else if (id == FUNCTION_LLQUANTIZE)
        check_log_linear(checker, call, parameters);
    node.left = call->list->len > 0 ? call->list->pdata[0] : NULL;
    node.right = call->list->len > 1 ? call->list->pdata[call->list->len - 1] : NULL;
    define_or_match(checker, name, call, node.list, parameters);
    return checker_node(checker, node);
}
