/* The consumer's half of each action. */
#include "trace/consumer.h"
#include "trace/dump.h"
#include "trace/printa.h"
#include "trace/ranking.h"
#include "trace/shell.h"

/* Gathering once for a firing means that nothing arrives between its printa() and its trunc(). */
static struct table *table_of(struct consumer *consumer, const struct node *call, guint argument)
{
    if (!consumer->has_gathered)
        tables_gather(&consumer->tables);
    consumer->has_gathered = true;
    return &consumer->tables
                .each[((const struct node *)call->list->pdata[argument])->aggregation->index];
}

static void consume_printa(struct consumer *consumer, const struct node *call)
{
    g_autofree struct table **tables = g_new(struct table *, call->list->len);
    for (guint i = 0; i < call->list->len; i++)
        tables[i] = table_of(consumer, call, i);
    if (!call->format)
        g_string_append_c(consumer->output->text, '\n');
    print_tables(&consumer->printer, consumer->output, call->format, tables, call->list->len);
}

static void consume_print(struct consumer *consumer, const struct datum *data)
{
    GString *out = consumer->output->text;
    const struct type *type = data[1].type;
    if (type->kind == TYPE_POINTER) {
        g_string_append_printf(out, "0x%lx = *", data[0].number);
        type = type->base;
    }
    g_string_append_c(out, '\n');
    dump_typed(out, type, data[1].bytes, MIN(data[1].length, consumer->options->printsize));
}

static bool consume_setopt(struct consumer *consumer, const struct datum *data, unsigned count,
                           GError **error)
{
    g_autofree char *name = g_strndup(data[0].bytes, data[0].length);
    g_autofree char *value = count > 1 ? g_strndup(data[1].bytes, data[1].length) : NULL;
    return options_set(consumer->options, name, value, true, error);
}

static bool consume_freopen(struct consumer *consumer, const struct node *call,
                            const struct datum *data, GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    struct printer printer = consumer->printer;
    printer.out = path;
    print_formatted(&printer, call->format, data);
    return output_redirect(consumer->output, path->str, error);
}

static bool carry_out(struct consumer *consumer, const struct node *call, const struct datum *data,
                      unsigned count, GError **error)
{
    switch (call->function->id) {
    case FUNCTION_PRINTF:
        print_formatted(&consumer->printer, call->format, data);
        return true;
    case FUNCTION_TRACE:
        print_traced(&consumer->printer, data);
        return true;
    case FUNCTION_TRACEMEM:
        dump_bytes(consumer->output->text, data[0].bytes, CLAMP(data[1].number, 0, data[0].length));
        return true;
    case FUNCTION_PRINT:
        consume_print(consumer, data);
        return true;
    case FUNCTION_PRINTA:
        consume_printa(consumer, call);
        return true;
    case FUNCTION_CLEAR:
        table_zero(table_of(consumer, call, 0));
        return true;
    case FUNCTION_TRUNC:
        table_truncate(table_of(consumer, call, 0), data[0].number);
        return true;
    case FUNCTION_NORMALIZE:
        if (data[0].number <= 0)
            return fail(error, "normalize() needs a positive divisor, not %ld", data[0].number);
        table_of(consumer, call, 0)->divisor = data[0].number;
        return true;
    case FUNCTION_DENORMALIZE:
        table_of(consumer, call, 0)->divisor = 1;
        return true;
    case FUNCTION_SETOPT:
        return consume_setopt(consumer, data, count, error);
    case FUNCTION_FREOPEN:
        return consume_freopen(consumer, call, data, error);
    case FUNCTION_FTRUNCATE:
        return output_truncate(consumer->output, error);
    default:
        output_flush(consumer->output, NULL);
        return shell_run(&consumer->printer, call->format, data, error);
    }
}

void consume_call(struct consumer *consumer, const struct node *call, const struct datum *data,
                  unsigned count)
{
    g_autoptr(GError) error = NULL;
    if (carry_out(consumer, call, data, count, &error))
        return;
    g_autofree char *where = location_describe(call->at);
    output_flush(consumer->output, NULL);
    diagnose("error at %s: %s", where, error->message);
}
