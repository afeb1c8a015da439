#include "trace/shell.h"

#include <signal.h>
#include <string.h>

/* The quote that is open at the end of a command, or 0. Each $( starts afresh. */
static char open_quote(const char *command)
{
    g_autoptr(GString) open = g_string_new(" ");
    for (const char *c = command; *c; c++) {
        char innermost = open->str[open->len - 1];
        bool is_quoted = innermost == '\'' || innermost == '"';
        if ((*c == innermost && *c != ' ' && *c != '(') || (*c == ')' && innermost == '('))
            g_string_truncate(open, open->len - 1);
        else if (innermost == '\'')
            continue;
        else if (*c == '\\' && c[1])
            c++;
        else if (*c == '`' || (!is_quoted && strchr("'\"(", *c)))
            g_string_append_c(open, *c);
        else if (*c == '$' && c[1] == '(')
            g_string_append_c(open, *++c);
    }
    char innermost = open->str[open->len - 1];
    return innermost == '\'' || innermost == '"' ? innermost : '\0';
}

static void append_variable(GString *command, const char *name)
{
    char quote = open_quote(command->str);
    const char *around = quote == '"' ? "" : "\"";
    g_string_append_printf(command, "%s%s${%s}%s%s", quote == '\'' ? "'" : "", around, name, around,
                           quote == '\'' ? "'" : "");
}

static void restore_signals(gpointer unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool shell_run(const struct printer *printer, const struct format *format, const struct datum *data,
               GError **error)
{
    g_autoptr(GString) command = g_string_new(NULL);
    g_auto(GStrv) environment = g_get_environ();
    for (const struct conversion *conversion = format->conversions;; conversion++) {
        g_string_append(command, conversion->prefix);
        if (!conversion->letter)
            break;
        struct conversion settled = conversion_settle(conversion, &data);
        struct datum datum = *data++;
        bool is_own = strchr("diouxXp", conversion->letter) ||
                      (datum.is_literal && datum.type->kind == TYPE_STRING);
        g_autoptr(GString) text = g_string_new(NULL);
        /* A file's name must arrive as it is, even if a terminal could not show it. */
        datum.is_literal = true;
        print_converted(
            &(struct printer){is_own ? command : text, printer->namer, printer->options}, &settled,
            &datum);
        if (!is_own) {
            g_autofree char *name =
                g_strdup_printf("CPCTRACE_%td", conversion - format->conversions + 1);
            environment = g_environ_setenv(environment, name, text->str, true);
            append_variable(command, name);
        }
    }
    return g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", command->str, NULL}, environment,
                        G_SPAWN_CHILD_INHERITS_STDIN, restore_signals, NULL, NULL, NULL, NULL,
                        error);
}
