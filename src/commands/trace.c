/* cpctrace -n, -s and -l: running D scripts. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/arguments.h"
#include "commands/commands.h"
#include "trace/session.h"

static const char usage[] =
    "usage: cpctrace [OPTION]... {-n CLAUSES | -s FILE}... [-c COMMAND | -p PID] [ARGUMENT]...\n"
    "       cpctrace -l [-v] [-n DESCRIPTION]\n"
    "\n"
    "Runs a script in DTrace's D language, which takes root.\n"
    "\n"
    "  -n CLAUSES   trace with these clauses; a description of one part is a probe's name\n"
    "  -f CLAUSES   the same, where it is a function\n"
    "  -m CLAUSES   the same, where it is a module\n"
    "  -P CLAUSES   the same, where it is a provider\n"
    "  -s FILE      trace with the script in FILE; the arguments are its $1, $2 and so on\n"
    "  -c COMMAND   run COMMAND as $target, and end when it does\n"
    "  -p PID       take a running process as $target, and end when it does\n"
    "  -l           list probes instead of enabling them\n"
    "  -v           with -l, list their arguments too\n"
    "  -e           only compile\n"
    "  -q           print only what the script prints\n"
    "  -F           indent function entries and returns\n"
    "  -o FILE      append the output to FILE\n"
    "  -x NAME[=V]  set an option, such as cpcstats, cpcmin=EVENT:N or strsize=1k\n"
    "  -b SIZE      the same as -x bufsize=SIZE\n"
    "  -w           allow system(), raise(), stop() and freopen()\n"
    "  -Z           allow descriptions that match no probe\n"
    "  -C           run the C preprocessor first\n"
    "  -D NAME[=V]  with -C, define a macro\n"
    "  -U NAME      with -C, undefine one\n"
    "  -I FOLDER    with -C, look for headers there too\n"
    "  -V           print the version\n"
    "\n"
    "Examples:\n"
    "  # Which functions of a program take its cache misses?\n"
    "  cpctrace -c ./program -n '\n"
    "      cpc:::cache_misses-user-10000 /pid == $target/ { @[ufunc(arg1)] = sum(10000); }'\n"
    "  # Which system calls does a running process make? Ctrl-C ends it.\n"
    "  cpctrace -p 1234 -n 'syscall:::entry /pid == $target/ { @[probefunc] = count(); }'\n"
    "  # How much does a program ask of malloc?\n"
    "  cpctrace -c ./program -n 'pid$target:libc:malloc:entry { @bytes = quantize(arg0); }'\n";

struct command_line {
    struct session_request request;
    GPtrArray *preprocessor_flags;
    bool preprocesses;
    const char *text_to_show;
};

static bool add_script(struct session_request *request, bool is_file,
                       enum description_part last_part)
{
    struct script script = {.text = optarg, .is_file = is_file, .last_part = last_part};
    g_array_append_val(request->scripts, script);
    return true;
}

static bool set_target(struct session_request *request, int option, GError **error)
{
    guint64 pid = 0;
    if (request->command || request->pid)
        return fail(error, "there can be only one target: one -c or one -p");
    if (option == 'p' && !g_ascii_string_to_unsigned(optarg, 10, 1, INT32_MAX, &pid, NULL))
        return fail(error, "-p takes a process id, not '%s'", optarg);
    request->command = option == 'c' ? optarg : NULL;
    request->pid = (pid_t)pid;
    return true;
}

static bool apply_option(struct command_line *line, int option, const char *spelling,
                         GError **error)
{
    struct session_request *request = &line->request;
    switch (option) {
    case 'n':
    case 's':
        return add_script(request, option == 's', PART_NAME);
    case 'f':
        return add_script(request, false, PART_FUNCTION);
    case 'm':
        return add_script(request, false, PART_MODULE);
    case 'P':
        return add_script(request, false, PART_PROVIDER);
    case 'c':
    case 'p':
        return set_target(request, option, error);
    case 'x':
        return options_assign(&request->options, optarg, error);
    case 'b':
        return options_set(&request->options, "bufsize", optarg, false, error);
    case 'q':
    case 'F':
    case 'w':
    case 'Z': {
        static const char *const names[] = {
            ['q'] = "quiet", ['F'] = "flowindent", ['w'] = "destructive", ['Z'] = "zdefs"};
        return options_assign(&request->options, names[option], error);
    }
    case 'l':
    case 'e':
        request->goal = option == 'l' ? SESSION_LIST : SESSION_COMPILE;
        return true;
    case 'v':
        return request->is_verbose = true;
    case 'o':
        request->output_path = optarg;
        return true;
    case 'C':
        return line->preprocesses = true;
    case 'D':
    case 'U':
    case 'I':
        g_ptr_array_add(line->preprocessor_flags, g_strdup_printf("-%c%s", option, optarg));
        return true;
    case 'h':
    case 'V':
        line->text_to_show = option == 'h' ? usage : "cpctrace " CPCTRACE_VERSION "\n";
        return true;
    default:
        return arguments_fail_option(option, spelling, error);
    }
}

static bool parse_options(struct command_line *line, int argc, char **argv, GError **error)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};
    struct session_request *request = &line->request;
    for (int option; (option = getopt_long(argc, argv, ":b:c:CD:ef:FhI:lm:n:o:p:P:qs:U:vVwx:Z",
                                           long_options, NULL)) != -1;)
        if (!apply_option(line, option, argv[optind - 1], error))
            return false;
    while (optind < argc)
        g_ptr_array_add(request->macro_arguments, argv[optind++]);
    request->preprocessor_flags = line->preprocesses ? line->preprocessor_flags : NULL;
    if (line->preprocessor_flags->len > 0 && !line->preprocesses)
        diagnose("-D, -U and -I do nothing without -C");
    if (request->scripts->len > 0 || line->text_to_show)
        return true;
    if (request->goal == SESSION_LIST) {
        g_array_append_vals(request->scripts, &(struct script){":::", .last_part = PART_NAME}, 1);
        return true;
    }
    const char *word = request->macro_arguments->len ? request->macro_arguments->pdata[0] : NULL;
    if (word)
        return fail(error,
                    commands_include(word) ? "the command '%s' must come before its options"
                                           : "'%s' is no command; a script's file goes after -s",
                    word);
    return fail(error, "there is nothing to trace: give clauses with -n, or a script with -s");
}

/* The kernel passes all of a #! line's options as one argument, with any carriage return. */
static GPtrArray *split_interpreter_options(int argc, char **argv)
{
    GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < argc; i++) {
        bool is_joined = i == 1 && argc > 2 && argv[1][0] == '-' &&
                         g_file_test(argv[2], G_FILE_TEST_IS_EXECUTABLE) &&
                         g_pattern_match_simple("-*s", g_strchomp(argv[1]));
        g_auto(GStrv) words = NULL;
        if (is_joined && g_shell_parse_argv(argv[i], NULL, &words, NULL))
            for (char **word = words; *word; word++)
                g_ptr_array_add(arguments, g_strdup(*word));
        else
            g_ptr_array_add(arguments, g_strdup(argv[i]));
    }
    return arguments;
}

static int run(struct command_line *line, GPtrArray *arguments)
{
    g_autoptr(GError) error = NULL;
    if (!parse_options(line, (int)arguments->len, (char **)arguments->pdata, &error)) {
        diagnose("%s\nSee cpctrace --help.", error->message);
        return EXIT_USAGE;
    }
    if (line->text_to_show) {
        fputs(line->text_to_show, stdout);
        if (line->text_to_show == usage)
            commands_print_summaries();
    }
    int status = EXIT_SUCCESS;
    if (line->text_to_show ? arguments_flush_help(&error)
                           : session_run(&line->request, &status, &error))
        return status;
    diagnose("%s", error->message);
    return EXIT_FAILURE;
}

int command_trace(int argc, char **argv)
{
    g_autoptr(GPtrArray) arguments = split_interpreter_options(argc, argv);
    g_autoptr(GArray) scripts = g_array_new(false, false, sizeof(struct script));
    g_autoptr(GPtrArray) macro_arguments = g_ptr_array_new();
    g_autoptr(GPtrArray) preprocessor_flags = g_ptr_array_new_with_free_func(g_free);
    struct command_line line = {
        .request = {.scripts = scripts, .macro_arguments = macro_arguments},
        .preprocessor_flags = preprocessor_flags,
    };
    options_init(&line.request.options);
    int status = run(&line, arguments);
    options_clear(&line.request.options);
    return status;
}
