#include "codegen/generator.h"

/* Whether a key has so few values that new entries are rare, even at a very high rate of firing. */
static bool repeats(const struct node *key)
{
    static const uint32_t repeating =
        1U << BUILTIN_CPU | 1U << BUILTIN_EPID | 1U << BUILTIN_EXECNAME | 1U << BUILTIN_GID |
        1U << BUILTIN_ID | 1U << BUILTIN_PID | 1U << BUILTIN_TID | 1U << BUILTIN_UID;
    if (key->kind == NODE_BUILTIN && key->builtin == BUILTIN_ARGUMENT)
        return key->value == ARGUMENT_ERRNO;
    if (key->kind == NODE_BUILTIN && repeating >> key->builtin & 1)
        return true;
    return key->kind == NODE_INTEGER || string_is_known(key);
}

static struct operand gen_bucket(struct generator *g, const struct aggregation *aggregation,
                                 struct operand value)
{
    const int64_t *given = aggregation->parameters;
    switch (aggregation->function->id) {
    case FUNCTION_QUANTIZE:
        return ir_call(g->ir, "aggregation_quantize", value);
    case FUNCTION_LQUANTIZE:
        return ir_call(g->ir, "aggregation_lquantize", value, NUMBER(given[0]), NUMBER(given[1]),
                       NUMBER(given[2]));
    default:
        return ir_call(g->ir, "aggregation_llquantize", value, NUMBER(given[0]), NUMBER(given[1]),
                       NUMBER(given[2]), NUMBER(given[3]));
    }
}

/* A difference of clock or counter readings already spans the firings that did not happen. */
static bool spans_gaps(const struct clause *clause)
{
    return clause_reads(clause, BUILTIN_TIMESTAMP) || clause_reads(clause, BUILTIN_VTIMESTAMP) ||
           clause_reads(clause, BUILTIN_WALLTIMESTAMP) || clause_calls(clause, FUNCTION_CPCREAD) ||
           clause->arguments >> ARGUMENT_PERIODS & 1;
}

static struct operand gen_weight(struct generator *g, const struct aggregation *aggregation)
{
    if (!g->site || !g->site->is_weighted ||
        (aggregation->function->id == FUNCTION_SUM && spans_gaps(g->clause)))
        return NUMBER(1);
    return ir_load(g->ir, g->arguments, ARGUMENT_PERIODS * WORD, WORD);
}

static struct operand aggregated_at(struct ir *ir, struct operand offset)
{
    return ir_masked_pointer(ir, LINKED("AGGREGATIONS"), offset, LINKED("AGGREGATIONS_MASK"));
}

static void gen_update(struct generator *g, const struct aggregation *aggregation,
                       struct operand entry, struct operand amount)
{
    struct ir *ir = g->ir;
    enum function_id id = aggregation->function->id;
    if (id == FUNCTION_MIN || id == FUNCTION_MAX) {
        struct operand encoding = NUMBER(id == FUNCTION_MIN ? MIN_ENCODING : MAX_ENCODING);
        ir_call(ir, "aggregation_keep_greater", entry, ir_compute(ir, BPF_XOR, amount, encoding));
    } else if (aggregation_has_moments(aggregation)) {
        ir_call(ir, "aggregation_moments", entry, amount, gen_weight(g, aggregation));
    } else {
        struct operand sum = aggregated_at(ir, entry);
        amount = ir_compute(ir, BPF_MUL, amount, gen_weight(g, aggregation));
        ir_set(ir, sum, ir_compute(ir, BPF_ADD, ir_get(ir, sum), amount));
    }
}

static struct operand find_short(struct generator *g, struct spot key, struct spot end,
                                 uint32_t size)
{
    spot_zero(g, end, key.offset + KEY_BLOCK - end.offset);
    return ir_call(g->ir, "aggregation_find_short", gen_self(g), spot_offset(g, key), NUMBER(size));
}

/*
 * A statement mostly has the key that it had last. The first word of a key names the statement, and
 * is not found before the value that stands in for a dropped one, so each drop is still counted.
 */
static struct operand find_recent(struct generator *g, struct spot key, struct spot end,
                                  uint32_t size, uint64_t action)
{
    struct ir *ir = g->ir;
    unsigned differs = ir_label(ir), found = ir_label(ir);
    struct operand last_round = SLOT_FIELD(recent[action % RECENT_ENTRIES].round);
    struct operand last_value = SLOT_FIELD(recent[action % RECENT_ENTRIES].value);
    struct operand round = ir_get(ir, CONTROL_FIELD(aggregation_round));
    struct operand value = ir_get(ir, last_value);
    ir_jump_if(ir, BPF_JNE, ir_get(ir, last_round), round, differs);
    struct operand last_key = aggregated_at(ir, ir_compute(ir, BPF_SUB, value, NUMBER(KEY_BLOCK)));
    for (int32_t done = 0; done < end.offset - key.offset; done += WORD)
        ir_jump_if(ir, BPF_JNE, ir_load(ir, last_key, done, WORD),
                   ir_get(ir, spot_pointer(g, spot_plus(key, done))), differs);
    ir_jump(ir, found);
    ir_place(ir, differs);
    ir_set(ir, last_round, round);
    ir_move(ir, value, find_short(g, key, end, size));
    ir_set(ir, last_value, value);
    ir_place(ir, found);
    return value;
}

static struct operand gen_entry(struct generator *g, struct spot key, struct spot end,
                                uint32_t size, uint64_t action)
{
    if (end.region == REGION_SLOT && end.offset - key.offset <= KEY_BLOCK)
        return g->inlines_hits ? find_recent(g, key, end, size, action)
                               : find_short(g, key, end, size);
    return ir_call(g->ir, "aggregation_find", gen_self(g), spot_offset(g, key), spot_offset(g, end),
                   NUMBER(size));
}

void gen_aggregate(struct generator *g, const struct node *node)
{
    const struct aggregation *aggregation = node->aggregation;
    uint64_t key_limit = 2 * (uint64_t)WORD;
    bool is_repeating = true;
    FOR_EACH(struct node, key, node->list) {
        key_limit += field_size_limit(g, key);
        is_repeating &= repeats(key);
    }
    struct spot key = spot_temporary(g, key_limit + KEY_BLOCK);
    struct tuple tuple = tuple_start(key);
    FOR_EACH(struct node, each, node->list)
        tuple_add(g, &tuple, each);

    struct operand amount = node->left ? gen_value(g, node->left) : NUMBER(1);
    if (aggregation_is_distribution(aggregation)) {
        tuple_add_word(g, &tuple, NULL, gen_bucket(g, aggregation, amount));
        amount = gen_value(g, node->right);
    }
    uint64_t action = tuple_finish(g, &tuple, ACTION_AGGREGATE, node);
    spot_set_word(g, key, NUMBER((uint64_t)KEY_BLOCK << 32 | action));

    uint32_t size = aggregation_value_size(aggregation);
    gen_update(g, aggregation, gen_entry(g, key, tuple.next, size, action), amount);
    uint32_t entry_size = round_up(KEY_OFFSET + round_up(tuple.size, KEY_BLOCK) + size, CACHE_LINE);
    g->aggregation_size += entry_size;
    g->new_key_size += is_repeating ? 0 : entry_size;
}
