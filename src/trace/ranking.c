#include "trace/ranking.h"

#include <string.h>

struct ordering {
    struct table *const *tables;
    unsigned count;
    const struct options *options;
    struct datum *these, *those; /* room for two rows' keys */
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_data(const struct datum *a, const struct datum *b)
{
    if (type_is_scalar(a->type))
        return a->type->is_signed ? COMPARE(a->number, b->number)
                                  : COMPARE((uint64_t)a->number, (uint64_t)b->number);
    int order = memcmp(a->bytes, b->bytes, MIN(a->length, b->length));
    return order ? order : COMPARE(a->length, b->length);
}

static guint first_key(const struct ordering *ordering, guint count)
{
    return ordering->options->aggsortkeypos < count ? ordering->options->aggsortkeypos : 0;
}

/* Rows lie all over the heap, so a sort that visits them for each comparison misses the cache. */
static void find_leads(const struct ordering *ordering, struct ranked *ranked)
{
    guint count = ordering->tables[0]->aggregation->keys->len;
    row_keys(ordering->tables[0], ranked->row, ordering->these);
    for (guint i = 0; i < MIN(count, RANKED_LEADS); i++) {
        const struct datum *key = &ordering->these[(first_key(ordering, count) + i) % count];
        if (!type_is_scalar(key->type)) {
            memcpy(&ranked->leads[i], key->bytes, MIN(key->length, WORD));
            ranked->leads[i] = GUINT64_FROM_BE(ranked->leads[i]);
            return;
        }
        ranked->leads[i] = (uint64_t)key->number ^ (uint64_t)key->type->is_signed << 63;
    }
}

static int compare_keys(const struct ordering *ordering, const struct ranked *a,
                        const struct ranked *b)
{
    for (int i = 0; i < RANKED_LEADS; i++)
        if (a->leads[i] != b->leads[i])
            return COMPARE(a->leads[i], b->leads[i]);
    const struct table *table = ordering->tables[0];
    guint count = table->aggregation->keys->len;
    guint first = first_key(ordering, count);
    row_keys(table, a->row, ordering->these);
    row_keys(table, b->row, ordering->those);
    int order = 0;
    for (guint i = 0; i < count && !order; i++)
        order = compare_data(&ordering->these[(first + i) % count],
                             &ordering->those[(first + i) % count]);
    return order;
}

static const struct table *sorting_table(const struct ordering *ordering, unsigned rank)
{
    unsigned first =
        ordering->options->aggsortpos < ordering->count ? ordering->options->aggsortpos : 0;
    return ordering->tables[rank == 0 ? first : rank - (rank <= first)];
}

/* Distributions of equal weight go by how often they saw zero. */
static int break_tie(const struct ordering *ordering, const struct ranked *a,
                     const struct ranked *b)
{
    int order = 0;
    for (unsigned i = 0; i < ordering->count && !order; i++) {
        const struct table *table = sorting_table(ordering, i);
        bool is_distribution = aggregation_is_distribution(table->aggregation);
        if (i == 0 && !is_distribution)
            continue;
        const struct row *first = table_find(table, a->row);
        const struct row *second = table_find(table, b->row);
        order = COMPARE(row_rank(table, first), row_rank(table, second));
        if (!order && is_distribution)
            order = COMPARE(row_count_in(first, 0), row_count_in(second, 0));
    }
    return order;
}

static gint compare_ranked(gconstpointer first, gconstpointer second, gpointer context)
{
    const struct ordering *ordering = context;
    const struct ranked *a = first;
    const struct ranked *b = second;
    int order = 0;
    if (!ordering->options->aggsortkey) {
        order = COMPARE(a->rank, b->rank);
        order = order ? order : break_tie(ordering, a, b);
    }
    order = order ? order : compare_keys(ordering, a, b);
    return ordering->options->aggsortrev ? -order : order;
}

static bool is_in_any(struct table *const *tables, unsigned count, const struct row *row)
{
    for (unsigned i = 0; i < count; i++)
        if (table_find(tables[i], row))
            return true;
    return false;
}

GArray *rank_rows(struct table *const *tables, unsigned count, const struct options *options)
{
    guint key_count = tables[0]->aggregation->keys->len;
    g_autofree struct datum *keys = g_new(struct datum, 2 * (size_t)key_count + 1);
    struct ordering ordering = {tables, count, options, keys, keys + key_count};
    const struct table *sorting = sorting_table(&ordering, 0);
    GArray *ranked =
        g_array_sized_new(false, false, sizeof(struct ranked), g_hash_table_size(tables[0]->rows));
    for (unsigned i = 0; i < count; i++) {
        GHashTableIter rows;
        gpointer row;
        for (g_hash_table_iter_init(&rows, tables[i]->rows);
             g_hash_table_iter_next(&rows, &row, NULL);) {
            if (is_in_any(tables, i, row))
                continue;
            struct ranked each = {
                row_rank(sorting, sorting == tables[i] ? row : table_find(sorting, row)),
                row,
                tables[i],
                {0}};
            find_leads(&ordering, &each);
            g_array_append_val(ranked, each);
        }
    }
    g_array_sort_with_data(ranked, compare_ranked, &ordering);
    return ranked;
}

void table_truncate(struct table *table, int64_t count)
{
    if (count == 0) {
        g_hash_table_remove_all(table->rows);
        return;
    }
    g_autoptr(GArray) ranked = rank_rows(&table, 1, &(struct options){.aggsortrev = count > 0});
    for (uint64_t i = count < 0 ? -(uint64_t)count : (uint64_t)count; i < ranked->len; i++)
        g_hash_table_remove(table->rows, g_array_index(ranked, struct ranked, i).row);
}
