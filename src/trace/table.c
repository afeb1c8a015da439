#include "trace/table.h"

#include <math.h>
#include <string.h>

typedef unsigned __int128 wide;

struct wide_moments {
    uint64_t count;
    uint64_t square_wraps; /* the bits of `squares` beyond 128 */
    wide sum, squares;
};

static guint hash_row(gconstpointer row)
{
    return ((const struct row *)row)->hash;
}

static gboolean same_key(gconstpointer first, gconstpointer second)
{
    const struct row *a = first;
    const struct row *b = second;
    return a->key_size == b->key_size && memcmp(a->key, b->key, a->key_size) == 0;
}

static void free_distribution_row(gpointer row)
{
    g_array_unref(((struct row *)row)->buckets);
    g_free(row);
}

static void free_moments_row(gpointer row)
{
    g_free(((struct row *)row)->moments);
    g_free(row);
}

void table_init(struct table *table, const struct aggregation *aggregation)
{
    GDestroyNotify free_row = aggregation_is_distribution(aggregation) ? free_distribution_row
                              : aggregation_has_moments(aggregation)   ? free_moments_row
                                                                       : g_free;
    *table = (struct table){aggregation, g_hash_table_new_full(hash_row, same_key, free_row, NULL),
                            g_string_new(NULL), 1, false};
}

void table_clear(struct table *table)
{
    g_hash_table_unref(table->rows);
    g_string_free(table->wanted, true);
}

static guint hash_words(const char *bytes, size_t size)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i += WORD) {
        hash = (hash ^ *(const uint64_t *)(bytes + i)) * HASH_MULTIPLIER;
        hash ^= hash >> 32;
    }
    return (guint)hash;
}

static struct row *row_for(struct table *table, const struct datum *keys)
{
    static const char zeros[sizeof(struct row)];
    GString *wanted = g_string_truncate(table->wanted, 0);
    g_string_append_len(wanted, zeros, sizeof(struct row));
    for (guint i = 0; i < table->aggregation->keys->len; i++) {
        bool is_scalar = type_is_scalar(keys[i].type);
        g_string_append_len(
            wanted, (const char *)&(int64_t){is_scalar ? keys[i].number : keys[i].length}, WORD);
        if (!is_scalar) {
            g_string_append_len(wanted, keys[i].bytes, keys[i].length);
            g_string_append_len(wanted, zeros, -keys[i].length % WORD);
        }
    }
    struct row *like = (struct row *)wanted->str;
    like->key_size = wanted->len - sizeof(struct row);
    like->hash = hash_words(like->key, like->key_size);
    struct row *row = g_hash_table_lookup(table->rows, like);
    if (row)
        return row;
    row = g_memdup2(like, wanted->len);
    if (aggregation_is_distribution(table->aggregation))
        row->buckets = g_array_new(false, false, sizeof(struct bucket));
    else if (aggregation_has_moments(table->aggregation))
        row->moments = g_new0(struct wide_moments, 1);
    g_hash_table_add(table->rows, row);
    return row;
}

/* The index of the bucket, or of where it belongs. */
static guint bucket_index(const GArray *buckets, int64_t name)
{
    guint low = 0;
    for (guint high = buckets->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(buckets, struct bucket, middle).name < name)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t wrapping_sum(int64_t a, uint64_t b)
{
    return (int64_t)((uint64_t)a + b);
}

static void add_to_bucket(GArray *buckets, int64_t name, uint64_t count)
{
    guint index = bucket_index(buckets, name);
    if (index == buckets->len || g_array_index(buckets, struct bucket, index).name != name)
        g_array_insert_vals(buckets, index, &(struct bucket){name, 0}, 1);
    struct bucket *bucket = &g_array_index(buckets, struct bucket, index);
    bucket->count = wrapping_sum(bucket->count, count);
}

void table_add(struct table *table, const struct datum *keys, const void *value)
{
    const struct aggregation *aggregation = table->aggregation;
    struct row *row = row_for(table, keys);
    uint64_t word = *(const uint64_t *)value;
    if (aggregation_is_distribution(aggregation)) {
        add_to_bucket(row->buckets, keys[aggregation->keys->len].number, word);
    } else if (aggregation_has_moments(aggregation)) {
        const struct moments *moments = value;
        row->moments->count += moments->count;
        row->moments->sum += (wide)moments->sum[1] << 64 | moments->sum[0];
        wide squares = (wide)moments->squares[1] << 64 | moments->squares[0];
        row->moments->squares += squares;
        row->moments->square_wraps += moments->squares[2] + (row->moments->squares < squares);
    } else if (aggregation->function->id == FUNCTION_MIN) {
        int64_t least = (int64_t)(word ^ MIN_ENCODING);
        row->number = row->is_set ? MIN(row->number, least) : least;
    } else if (aggregation->function->id == FUNCTION_MAX) {
        int64_t most = (int64_t)(word ^ MAX_ENCODING);
        row->number = row->is_set ? MAX(row->number, most) : most;
    } else {
        row->number = wrapping_sum(row->number, word);
    }
    row->is_set = true;
}

void table_zero(struct table *table)
{
    GHashTableIter rows;
    struct row *row;
    for (g_hash_table_iter_init(&rows, table->rows);
         g_hash_table_iter_next(&rows, (gpointer *)&row, NULL);) {
        row->is_set = false;
        if (aggregation_is_distribution(table->aggregation))
            g_array_set_size(row->buckets, 0);
        else if (aggregation_has_moments(table->aggregation))
            *row->moments = (struct wide_moments){0};
        else
            row->number = 0;
    }
}

const struct row *table_find(const struct table *table, const struct row *like)
{
    return g_hash_table_lookup(table->rows, like);
}

static uint64_t square_root(wide value)
{
    uint64_t root = (uint64_t)MIN(sqrtl((long double)value), (long double)INT64_MAX);
    while ((wide)root * root > value)
        root--;
    while (root < INT64_MAX && (wide)(root + 1) * (root + 1) <= value)
        root++;
    return root;
}

/* Taken about the mean's whole part, so that large values with a small spread lose nothing. */
static int64_t standard_deviation(const struct wide_moments *moments, __int128 mean)
{
    wide count = moments->count;
    wide rest = moments->sum - count * (wide)mean;
    wide deviations = moments->squares - (wide)mean * (moments->sum + rest);
    deviations -= (rest * rest + count - 1) / count;

    /* That is exact, but for its bits beyond 128, which floating point gives. */
    long double sum = (long double)(__int128)moments->sum;
    long double missing =
        (long double)moments->squares - sum * sum / count - (long double)deviations;
    wide wraps = (uint64_t)(moments->square_wraps + ldexpl(missing, -128) + 0.5L);
    wide high = wraps << 64 | deviations >> 64;
    wide low = high % count << 64 | (uint64_t)deviations;
    return (int64_t)square_root((high / count << 64) + low / count);
}

int64_t row_result(const struct table *table, const struct row *row)
{
    if (!row || !row->is_set)
        return 0;
    if (!aggregation_has_moments(table->aggregation))
        return row->number;
    __int128 mean = (__int128)row->moments->sum / row->moments->count;
    return table->aggregation->function->id == FUNCTION_AVG
               ? (int64_t)mean
               : standard_deviation(row->moments, mean);
}

long double row_rank(const struct table *table, const struct row *row)
{
    if (!row || !aggregation_is_distribution(table->aggregation))
        return row_result(table, row);
    long double total = 0;
    for (guint i = 0; i < row->buckets->len; i++) {
        struct bucket bucket = g_array_index(row->buckets, struct bucket, i);
        total += (long double)bucket.name * bucket.count;
    }
    return total;
}

int64_t row_count_in(const struct row *row, int64_t bucket)
{
    guint index = row ? bucket_index(row->buckets, bucket) : 0;
    const struct bucket *found = row && index < row->buckets->len
                                     ? &g_array_index(row->buckets, struct bucket, index)
                                     : NULL;
    return found && found->name == bucket ? found->count : 0;
}

void row_keys(const struct table *table, const struct row *row, struct datum *keys)
{
    const char *next = row->key;
    FOR_EACH(const struct type, type, table->aggregation->keys) {
        struct datum key = {type, *(const int64_t *)next, .is_literal = type->kind == TYPE_SYMBOL};
        next += WORD;
        if (!type_is_scalar(type)) {
            key.bytes = next;
            key.length = key.number;
            next += (size_t)(key.length + WORD - 1) / WORD * WORD;
        }
        keys[type_index] = key;
    }
}
