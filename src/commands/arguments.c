#include "commands/arguments.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "os/os.h"

enum { OPTION_HELP = 0x100, OPTION_FORMAT };

#define LONGEST_SECONDS 1e9

bool arguments_fail_option(int result, const char *spelling, GError **error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_letter = optopt > 0 && optopt < OPTION_HELP && !g_str_has_prefix(spelling, "--");
    return fail(error, result == ':' ? "%s needs an argument" : "there is no option %s",
                is_letter ? letter : spelling);
}

bool arguments_parse_pid(const char *text, pid_t *pid, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT32_MAX, &number, NULL))
        return fail(error, "expected a process id, not '%s'", text);
    *pid = (pid_t)number;
    return true;
}

bool arguments_parse_seconds(const char *text, const char *what, uint64_t *ns, GError **error)
{
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return fail(error, "%s is a number of seconds, such as 5 or 0.25, not '%s'", what, text);
    *ns = llround(seconds * 1e9);
    return true;
}

bool arguments_parse_count(const char *text, const char *what, uint64_t *count, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, count, NULL) ||
           fail(error, "%s is a whole number from 1 up, not '%s'", what, text);
}

static bool choose_format(const struct syntax *syntax, struct print_options *print, GError **error)
{
    g_auto(GStrv) formats = g_strsplit(syntax->formats, "|", -1);
    print->format = optarg;
    return g_strv_contains((const char *const *)formats, optarg) ||
           fail(error, "--format takes %s, not '%s'", syntax->formats, optarg);
}

static GArray *all_long_options(const struct syntax *syntax)
{
    static const struct option shared[] = {{"help", no_argument, NULL, OPTION_HELP},
                                           {"format", required_argument, NULL, OPTION_FORMAT}};
    GArray *options = g_array_new(true, true, sizeof(struct option));
    g_array_append_vals(options, shared, syntax->formats ? 2 : 1);
    for (const struct option *own = syntax->long_options; own && own->name; own++)
        g_array_append_vals(options, own, 1);
    return options;
}

static bool parse(const struct syntax *syntax, void *request, int argc, char **argv,
                  struct print_options *print, int *help_option, GError **error)
{
    const char *own = syntax->short_options;
    bool stops_early = *own == '+';
    bool has_own_h = strchr(own, 'h');
    g_autofree char *letters = g_strconcat(stops_early ? "+:" : ":", own + stops_early,
                                           has_own_h ? "" : "h", syntax->formats ? "o:" : "", NULL);
    g_autoptr(GArray) long_options = all_long_options(syntax);
    __typeof__(getopt_long) *next =
        syntax->long_options_take_one_dash ? getopt_long_only : getopt_long;
    optind = 0;
    for (int option; (option = next(argc, argv, letters, (void *)long_options->data, NULL)) >= 0;) {
        if (option == OPTION_HELP || (option == 'h' && !has_own_h)) {
            *help_option = option;
            return true;
        }
        if (option == ':' || option == '?')
            return arguments_fail_option(option, argv[optind - 1], error);
        if (option == 'o' && syntax->formats)
            print->path = optarg;
        else if (option == OPTION_FORMAT ? !choose_format(syntax, print, error)
                                         : !syntax->apply(request, option, optarg, error))
            return false;
    }
    return syntax->finish(request, argv + optind, error);
}

bool arguments_flush_help(GError **error)
{
    return (fflush(stdout) != EOF && !ferror(stdout)) ||
           fail_errno(error, errno, "cannot write the output");
}

static bool print_help(const struct syntax *syntax, int option, GError **error)
{
    bool is_extended = option == 'h' && syntax->extend_help;
    printf("%s%s", syntax->usage, is_extended ? "\n" : "");
    return arguments_flush_help(error) && (!is_extended || syntax->extend_help(error));
}

int arguments_run(const struct syntax *syntax, void *request, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    struct print_options print = {0};
    int help_option = 0;
    if (!parse(syntax, request, argc, argv, &print, &help_option, &error)) {
        diagnose("%s\nSee cpctrace %s --help.", error->message, argv[0]);
        return EXIT_USAGE;
    }
    int status = EXIT_SUCCESS;
    if (help_option ? print_help(syntax, help_option, &error)
                    : syntax->run(request, &print, &status, &error))
        return status;
    os_check_trials(&error);
    diagnose("%s", error->message);
    return EXIT_FAILURE;
}
