#include "trace/histogram.h"

#include "bpf/buckets.h"

enum { BAR_WIDTH = 40 };

static const char bar[] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";

static int64_t bucket_of(const struct aggregation *aggregation, int64_t value)
{
    const int64_t *given = aggregation->parameters;
    switch (aggregation->function->id) {
    case FUNCTION_QUANTIZE:
        return bucket_power_of_two(value);
    case FUNCTION_LQUANTIZE:
        return bucket_linear(value, given[0], given[1], given[2]);
    default:
        return bucket_log_linear(value, given[0], given[1], given[2], given[3]);
    }
}

/* The bucket above or below, found by halving; at either end, the same one. */
static int64_t neighbour(const struct aggregation *aggregation, int64_t bucket, bool is_above)
{
    __int128 inside = bucket;
    __int128 outside = is_above ? INT64_MAX : INT64_MIN;
    while (ABS(outside - inside) > 1) {
        __int128 middle = (inside + outside) / 2;
        *(bucket_of(aggregation, (int64_t)middle) == bucket ? &inside : &outside) = middle;
    }
    return bucket_of(aggregation, (int64_t)outside);
}

static void print_label(GString *out, const struct aggregation *aggregation, int64_t bucket)
{
    const int64_t *given = aggregation->parameters;
    enum function_id id = aggregation->function->id;
    const char *relation = "";
    if (id != FUNCTION_QUANTIZE && bucket == given[1]) {
        relation = ">= ";
    } else if (id == FUNCTION_LQUANTIZE && bucket < given[0]) {
        relation = "< ";
        bucket = given[0];
    } else if (id == FUNCTION_LLQUANTIZE && bucket < 0 && -bucket == given[1]) {
        relation = "<= ";
    } else if (id == FUNCTION_LLQUANTIZE && bucket == 0 && given[0] > 1) {
        relation = "abs() < ";
        bucket = given[0];
    }
    g_autofree char *label = g_strdup_printf("%s%ld", relation, bucket);
    g_string_append_printf(out, "%16s ", label);
}

struct extent {
    int64_t first, last;
    long double total;
    bool has_positive, has_negative;
};

static struct extent measure(const struct aggregation *aggregation, const struct row *row)
{
    int64_t origin = aggregation->parameters[0];
    struct extent extent = {.first = origin, .last = origin};
    for (guint i = 0; row && i < row->buckets->len; i++) {
        struct bucket bucket = g_array_index(row->buckets, struct bucket, i);
        if (bucket.count == 0)
            continue;
        if (extent.total == 0)
            extent.first = bucket.name;
        extent.last = bucket.name;
        extent.total += bucket_magnitude(bucket.count);
        extent.has_positive |= bucket.count > 0;
        extent.has_negative |= bucket.count < 0;
    }
    extent.first = neighbour(aggregation, extent.first, false);
    extent.last = neighbour(aggregation, extent.last, true);
    return extent;
}

/* Negative counts go left of the axis, and positive ones right. */
static void print_bar(GString *out, const struct extent *extent, int64_t count)
{
    int left = !extent->has_negative ? 0 : extent->has_positive ? BAR_WIDTH / 2 : BAR_WIDTH;
    int right = BAR_WIDTH - left;
    int length = count ? (int)(bucket_magnitude(count) * (long double)(count < 0 ? left : right) /
                                   extent->total +
                               0.5L)
                       : 0;
    g_string_append_printf(out, "%*.*s|%-*.*s", left, count < 0 ? length : 0, bar, right,
                           count > 0 ? length : 0, bar);
}

void histogram_print(GString *out, const struct table *table, const struct row *row)
{
    const struct aggregation *aggregation = table->aggregation;
    struct extent extent = measure(aggregation, row);
    g_string_append_printf(out, "\n%16s %41s %-9s\n", "value",
                           "------------- Distribution -------------", "count");
    for (int64_t bucket = extent.first;; bucket = neighbour(aggregation, bucket, true)) {
        int64_t count = row_count_in(row, bucket);
        print_label(out, aggregation, bucket);
        print_bar(out, &extent, count);
        g_string_append_printf(out, " %-9ld\n", count / table->divisor);
        if (bucket == extent.last)
            return;
    }
}
