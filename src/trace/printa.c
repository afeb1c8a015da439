#include "trace/printa.h"

#include "trace/histogram.h"
#include "trace/ranking.h"

static void print_value(const struct printer *printer, const struct conversion *conversion,
                        const struct table *table, const struct ranked *key)
{
    const struct row *row = table == key->table ? key->row : table_find(table, key->row);
    if (aggregation_is_distribution(table->aggregation)) {
        histogram_print(printer->out, table, row);
        return;
    }
    struct datum result = {.type = &type_long, .number = row_result(table, row) / table->divisor};
    if (conversion)
        print_converted(printer, conversion, &result);
    else
        print_key(printer, &result);
}

static void print_formatted_row(const struct printer *printer, const struct format *format,
                                struct table *const *tables, unsigned count,
                                const struct ranked *key, const struct datum *keys)
{
    unsigned next_table = 0;
    for (const struct conversion *conversion = format->conversions;; conversion++) {
        g_string_append_len(printer->out, conversion->prefix, (gssize)conversion->prefix_length);
        if (!conversion->letter)
            return;
        struct conversion settled = conversion_settle(conversion, &keys);
        if (!conversion->takes_aggregation) {
            print_converted(printer, &settled, keys++);
            continue;
        }
        print_value(printer, &settled, tables[next_table], key);
        next_table += next_table + 1 < count;
    }
}

void print_tables(const struct printer *printer, struct output *output, const struct format *format,
                  struct table *const *tables, unsigned count)
{
    guint key_count = tables[0]->aggregation->keys->len;
    g_autofree struct datum *keys = g_new(struct datum, key_count + 1);
    g_autoptr(GArray) ranked = rank_rows(tables, count, printer->options);
    for (guint i = 0; i < ranked->len; i++) {
        const struct ranked *key = &g_array_index(ranked, struct ranked, i);
        row_keys(tables[0], key->row, keys);
        if (format) {
            print_formatted_row(printer, format, tables, count, key, keys);
        } else {
            for (guint j = 0; j < key_count; j++)
                print_key(printer, &keys[j]);
            for (unsigned j = 0; j < count; j++)
                print_value(printer, NULL, tables[j], key);
            g_string_append_c(printer->out, '\n');
        }
        output_flush_if_long(output);
    }
    for (unsigned i = 0; i < count; i++)
        tables[i]->is_printed = true;
}
