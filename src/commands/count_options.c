#include "commands/count_options.h"

#include "base/arena.h"
#include "counters/set_syntax.h"

struct count_options count_options_new(void)
{
    return (struct count_options){.sets = {.specifications = g_ptr_array_new_with_free_func(g_free),
                                           .metrics = g_ptr_array_new_with_free_func(g_free)}};
}

void count_options_clear(struct count_options *options)
{
    g_ptr_array_unref(options->sets.specifications);
    g_ptr_array_unref(options->sets.metrics);
}

static bool add_metrics(struct count_options *options, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        if (!metrics_check_name(*name, error))
            return false;
        g_ptr_array_add(options->sets.metrics, g_strdup(*name));
    }
    return *names || metrics_check_name("", error);
}

bool count_options_apply(struct count_options *options, int option, const char *argument,
                         GError **error)
{
    switch (option) {
    case 'c': {
        g_autoptr(GPtrArray) pics = set_syntax_parse(argument, error);
        g_ptr_array_add(options->sets.specifications, g_strdup(argument));
        return pics;
    }
    case 'M':
        return add_metrics(options, argument, error);
    case 'n':
        return options->omits_header = true;
    case 't':
        return options->sets.adds_timestamp_counter = true;
    default:
        return options->shows_encodings = true;
    }
}
