#include "trace/tables.h"

#include <string.h>

void tables_init(struct tables *tables, const struct buffers *buffers, struct namer *namer)
{
    GPtrArray *aggregations = buffers->image->program->aggregations;
    *tables =
        (struct tables){buffers, g_new(struct table, aggregations->len), aggregations->len, {0}};
    FOR_EACH(struct aggregation, aggregation, aggregations)
        table_init(&tables->each[aggregation_index], aggregation);
    decoder_init(&tables->decoder, namer, buffers->state);
}

void tables_clear(struct tables *tables)
{
    for (unsigned i = 0; i < tables->count; i++)
        table_clear(&tables->each[i]);
    g_free(tables->each);
    decoder_clear(&tables->decoder);
}

/* Returns the entry's size. */
static size_t merge_entry(struct tables *tables, const struct aggregation_entry *entry)
{
    const struct action *action = tables->buffers->image->actions->pdata[entry->action];
    const struct aggregation *aggregation = action->node->aggregation;
    const uint8_t *key = (const uint8_t *)entry + KEY_OFFSET;
    const struct datum *keys =
        decode_fields(&tables->decoder, action, key + sizeof(uint64_t), entry->time);
    table_add(&tables->each[aggregation->index], keys, key + entry->key_size);
    return round_up(KEY_OFFSET + entry->key_size + aggregation_value_size(aggregation), CACHE_LINE);
}

static uint64_t bytes_in_use(const struct buffers *buffers)
{
    return buffers->control->aggregation_used[buffers->control->aggregation_round & 1].bytes;
}

void tables_gather(struct tables *tables)
{
    const struct buffers *buffers = tables->buffers;
    if (bytes_in_use(buffers) == 0)
        return;
    uint64_t half = buffers->control->aggregation_round++ & 1;
    buffers_wait_for_firings(buffers);

    uint8_t *memory = buffers->aggregations + half * buffers->half_size;
    uint64_t first = aggregation_first_entry(buffers->half_size);
    uint64_t end = first;
    while (end < buffers->half_size && ((struct aggregation_entry *)(memory + end))->action) {
        const struct aggregation_entry *entry = (struct aggregation_entry *)(memory + end);
        ((uint32_t *)memory)[entry->hash & (buffers->half_size / BYTES_PER_BUCKET - 1)] = 0;
        end += merge_entry(tables, entry);
    }
    memset(memory + first, 0, end - first);
    buffers->control->aggregation_used[half].bytes = 0;
}

bool tables_need_gathering(const struct tables *tables)
{
    return tables->count > 0 && bytes_in_use(tables->buffers) >= tables->buffers->half_size / 8;
}
