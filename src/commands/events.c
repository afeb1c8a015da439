/* cpctrace events: what can be counted. */
#include "base/arena.h"
#include "commands/arguments.h"
#include "commands/commands.h"
#include "counters/event.h"

static bool finish(void *request, char **operands, GError **error)
{
    *(char **)request = operands[0];
    return g_strv_length(operands) < 2 || fail(error, "there can be only one pattern");
}

static bool run(void *request, const struct print_options *print, int *status, GError **error)
{
    (void)status;
    const char *pattern = *(char **)request;
    struct sheet *sheet = sheet_new("events");
    sheet_add_column(sheet, (struct column){"event", .is_left_aligned = true});
    g_autoptr(GPtrArray) names = event_list();
    FOR_EACH(char, name, names)
        if (!pattern || g_pattern_match_simple(pattern, name))
            sheet_add_text(sheet, name);
    bool is_printed = print_sheet(print, sheet, error);
    sheet_free(sheet);
    return is_printed;
}

int command_events(int argc, char **argv)
{
    static const struct syntax syntax = {
        .usage = "usage: cpctrace events [--format=text|csv|json] [-o FILE] [PATTERN]\n",
        .short_options = "",
        .formats = "text|csv|json",
        .finish = finish,
        .run = run,
    };
    char *pattern = NULL;
    return arguments_run(&syntax, &pattern, argc, argv);
}
