#include "trace/listing.h"

#include <string.h>

#include "base/text.h"

#define ROW "%5s %10s %17s %33s %s"

static bool list_arguments(struct catalog *catalog, const struct probe *probe, GString *out,
                           GError **error)
{
    g_string_append(out, "\n\tArgument Types\n");
    struct typed_argument argument = {0};
    unsigned count = 0;
    for (; probe->provider->typed_argument &&
           probe->provider->typed_argument(catalog, probe, count, &argument);
         argument = (struct typed_argument){0}) {
        const struct type *type = program_argument_type(catalog->program, argument, error);
        if (!type)
            return false;
        g_string_append_printf(out, "\t\targs[%u]: %s\n", count++, type_name(catalog->arena, type));
    }
    g_string_append(out, count ? "\n" : "\t\tNone\n\n");
    return true;
}

bool list_probes(struct catalog *catalog, bool is_verbose, struct output *output, GError **error)
{
    g_string_append_printf(output->text, ROW "\n", "ID", "PROVIDER", "MODULE", "FUNCTION", "NAME");
    FOR_EACH(struct probe, probe, catalog->probes) {
        if (!probe->clauses)
            continue;
        g_autofree char *id = g_strdup_printf("%u", probe->id);
        g_autofree char *row =
            g_strdup_printf(ROW, id, probe->parts[PART_PROVIDER], probe->parts[PART_MODULE],
                            probe->parts[PART_FUNCTION], probe->parts[PART_NAME]);
        text_append_inert(output->text, row, strlen(row), "");
        g_string_append_c(output->text, '\n');
        if (is_verbose && !list_arguments(catalog, probe, output->text, error))
            return false;
    }
    return output_flush(output, error);
}
