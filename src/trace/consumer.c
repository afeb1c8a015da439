#include "trace/consumer.h"

#include <string.h>

#include "base/text.h"
#include "bpf/faults.h"
#include "trace/printa.h"

enum { FLOW_STEP = 2, FLOW_WIDTH = 38 };

void consumer_init(struct consumer *consumer, const struct buffers *buffers, GPtrArray *probes,
                   struct namer *namer, struct output *output)
{
    struct options *options = buffers->image->program->options;
    *consumer = (struct consumer){
        .image = buffers->image,
        .options = options,
        .probes = probes,
        .output = output,
        .printer = {output->text, namer, options},
        .flow_depths = g_hash_table_new(NULL, NULL),
    };
    decoder_init(&consumer->decoder, namer, buffers->state);
    tables_init(&consumer->tables, buffers, namer);
    speculations_init(&consumer->speculations, options->specsize);
}

void consumer_clear(struct consumer *consumer)
{
    decoder_clear(&consumer->decoder);
    tables_clear(&consumer->tables);
    speculations_clear(&consumer->speculations);
    g_hash_table_unref(consumer->flow_depths);
}

static void end_line(struct consumer *consumer)
{
    if (consumer->is_in_line)
        g_string_append_c(consumer->output->text, '\n');
    consumer->is_in_line = false;
}

static char *flow_line(struct consumer *consumer, const struct probe *probe, const char *name)
{
    bool enters = strcmp(probe->parts[PART_NAME], "entry") == 0;
    bool returns = strcmp(probe->parts[PART_NAME], "return") == 0;
    bool is_syscall = strcmp(probe->parts[PART_PROVIDER], "syscall") == 0;
    /* Several clauses of one firing move the flow only once. */
    bool moves = (enters || returns) && consumer->flow_probe != probe;
    consumer->flow_probe = probe;
    /* Each CPU has an idle thread with the id 0. */
    gpointer thread = GSIZE_TO_POINTER(consumer->thread ? consumer->thread : ~consumer->cpu);
    int depth = GPOINTER_TO_INT(g_hash_table_lookup(consumer->flow_depths, thread));
    if (moves && returns)
        depth = MAX(depth - FLOW_STEP, 0);
    const char *arrow = !moves       ? " |"
                        : enters     ? (is_syscall ? "=>" : "->")
                        : is_syscall ? "<="
                                     : "<-";
    char *line = g_strdup_printf("%3lu %*s %s %-*s ", consumer->cpu, depth, "", arrow, FLOW_WIDTH,
                                 moves ? probe->parts[PART_FUNCTION] : name);
    if (moves && enters)
        depth += FLOW_STEP;
    if (depth)
        g_hash_table_insert(consumer->flow_depths, thread, GINT_TO_POINTER(depth));
    else
        g_hash_table_remove(consumer->flow_depths, thread);
    return line;
}

static void start_line(struct consumer *consumer, const struct probe *probe)
{
    GString *out = consumer->output->text;
    bool flows = consumer->options->flowindent;
    end_line(consumer);
    if (consumer->options->quiet)
        return;
    if (!consumer->has_heading && flows)
        g_string_append_printf(out, "%3s %-41s\n", "CPU", "FUNCTION");
    else if (!consumer->has_heading)
        g_string_append_printf(out, "%3s %6s %32s\n", "CPU", "ID", "FUNCTION:NAME");
    consumer->has_heading = consumer->is_in_line = true;
    g_autofree char *name =
        g_strconcat(probe->parts[PART_FUNCTION], ":", probe->parts[PART_NAME], NULL);
    g_autofree char *line = flows
                                ? flow_line(consumer, probe, name)
                                : g_strdup_printf("%3lu %6u %32s ", consumer->cpu, probe->id, name);
    text_append_inert(out, line, strlen(line), "");
}

static char *describe_fault(enum fault fault, int64_t value)
{
    switch (fault) {
    case FAULT_BAD_ADDRESS:
        return g_strdup_printf("invalid address (0x%lx)", value);
    case FAULT_DIVIDE_BY_ZERO:
        return g_strdup("divide-by-zero");
    case FAULT_NO_SCRATCH:
        return g_strdup_printf("out of scratch space for %lu bytes; raise -x scratchsize", value);
    case FAULT_BAD_SIZE:
        return g_strdup_printf("invalid size (%ld)", value);
    case FAULT_BAD_INDEX:
        return g_strdup_printf("index out of bounds (%ld)", value);
    case FAULT_NO_COUNTER:
        return g_strdup(
            "the thread's count cannot be read: its counter was taken by another program, "
            "its CPU is new, or -x dynvarsize has no room for it");
    case FAULT_NO_SIGNAL:
        return g_strdup_printf("the signal was not sent (%s)", g_strerror((int)-value));
    default:
        return g_strdup_printf("illegal operation on the value %ld", value);
    }
}

static void report_fault(struct consumer *consumer, const struct probe *probe,
                         const struct datum *data)
{
    g_autofree char *where = location_describe(
        g_array_index(consumer->image->fault_sites, struct location, data[0].number));
    g_autofree char *what = describe_fault(data[1].number, data[2].number);
    end_line(consumer);
    output_flush(consumer->output, NULL);
    diagnose("error on probe ID %u (%s:%s:%s:%s): %s at %s", probe->id, probe->parts[PART_PROVIDER],
             probe->parts[PART_MODULE], probe->parts[PART_FUNCTION], probe->parts[PART_NAME], what,
             where);
}

static const struct action *action_at(const struct consumer *consumer, const uint8_t *item)
{
    return consumer->image->actions->pdata[((const struct item_header *)item)->action];
}

static const uint8_t *item_after(const struct consumer *consumer, const uint8_t *item)
{
    return fields_end(action_at(consumer, item), item + sizeof(struct item_header));
}

static bool is_call_of(const struct action *action, enum function_id function)
{
    return action->kind == ACTION_CALL && action->node->function->id == function;
}

/* If the clause that starts at `start` speculates, holds its items and returns their end. */
static const uint8_t *hold_if_speculative(struct consumer *consumer, const uint8_t *start,
                                          const uint8_t *end)
{
    const struct clause *clause = action_at(consumer, start)->clause;
    if (!clause_calls(clause, FUNCTION_SPECULATE))
        return NULL;
    uint64_t token = 0;
    const uint8_t *item = item_after(consumer, start);
    for (; item < end && action_at(consumer, item)->kind == ACTION_CALL &&
           action_at(consumer, item)->clause == clause;
         item = item_after(consumer, item))
        if (is_call_of(action_at(consumer, item), FUNCTION_SPECULATE))
            token = *(const uint64_t *)(item + sizeof(struct item_header));
    if (token)
        speculations_hold(&consumer->speculations, token,
                          &(struct speculated){consumer->cpu, consumer->time, item - start}, start);
    return token ? item : NULL;
}

static void consume_items(struct consumer *consumer, const uint8_t *item, const uint8_t *end,
                          bool is_committed);

static void end_speculation(struct consumer *consumer, uint64_t token, bool commits)
{
    g_autoptr(GPtrArray) clauses = speculations_take(&consumer->speculations, token);
    uint64_t cpu = consumer->cpu;
    uint64_t time = consumer->time;
    for (guint i = 0; commits && i < clauses->len; i++) {
        const struct speculated *clause = clauses->pdata[i];
        consumer->cpu = clause->cpu;
        consumer->time = clause->time;
        consumer->flow_probe = NULL;
        consume_items(consumer, clause->items, clause->items + clause->size, true);
    }
    consumer->cpu = cpu;
    consumer->time = time;
}

static void consume_item(struct consumer *consumer, const struct item_header *item)
{
    const struct action *action = consumer->image->actions->pdata[item->action];
    const struct datum *data =
        decode_fields(&consumer->decoder, action, (const uint8_t *)(item + 1), consumer->time);
    if (action->kind == ACTION_CLAUSE)
        start_line(consumer, consumer->probes->pdata[item->probe - 1]);
    else if (action->kind == ACTION_FAULT)
        report_fault(consumer, consumer->probes->pdata[item->probe - 1], data);
    else if (is_call_of(action, FUNCTION_COMMIT) || is_call_of(action, FUNCTION_DISCARD))
        end_speculation(consumer, data[0].number, is_call_of(action, FUNCTION_COMMIT));
    else if (!is_call_of(action, FUNCTION_SPECULATE))
        consume_call(consumer, action->node, data, action->field_count);
}

static void consume_items(struct consumer *consumer, const uint8_t *item, const uint8_t *end,
                          bool is_committed)
{
    while (item < end) {
        bool starts_clause = action_at(consumer, item)->kind == ACTION_CLAUSE;
        const uint8_t *held =
            starts_clause && !is_committed ? hold_if_speculative(consumer, item, end) : NULL;
        if (!held)
            consume_item(consumer, (const struct item_header *)item);
        item = held ? held : item_after(consumer, item);
    }
}

void consumer_take(struct consumer *consumer, const uint8_t *record, size_t size)
{
    size_t header_size = consumer->image->layout.record_header_size;
    if (size < header_size)
        return;
    consumer->cpu = ((const struct record_header *)record)->cpu;
    consumer->thread = ((const struct record_header *)record)->thread;
    consumer->time = *(const uint64_t *)(record + header_size - sizeof(uint64_t));
    consumer->has_gathered = false;
    consumer->flow_probe = NULL;
    consume_items(consumer, record + header_size, record + size, false);
    end_line(consumer);
    output_flush_if_long(consumer->output);
}

void consumer_finish(struct consumer *consumer)
{
    GString *out = consumer->output->text;
    tables_gather(&consumer->tables);
    g_string_append_c(out, '\n');
    bool is_first = true;
    for (unsigned i = 0; i < consumer->tables.count; i++) {
        struct table *table = &consumer->tables.each[i];
        if (table->is_printed || g_hash_table_size(table->rows) == 0)
            continue;
        if (!is_first && !aggregation_is_distribution(table->aggregation))
            g_string_append_c(out, '\n');
        is_first = false;
        print_tables(&consumer->printer, consumer->output, NULL, &table, 1);
    }
}
