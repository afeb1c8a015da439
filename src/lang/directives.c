#include "lang/directives.h"

#include <string.h>

static char **split_words(struct location line)
{
    g_autofree char *text = g_strndup(line.source->text + line.offset + 1, line.length - 1);
    char *comment = strstr(text, "/*");
    comment = comment ? comment : strstr(text, "//");
    if (comment)
        *comment = '\0';
    GPtrArray *words = g_ptr_array_new();
    char *rest = NULL;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        g_ptr_array_add(words, g_strdup(word));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

static void set_option(struct program *program, struct location line, char **words)
{
    g_autoptr(GError) error = NULL;
    if (g_strv_length(words) != 1)
        program_fail(program, line, "D_PRAGMA_MALFORM",
                     "#pragma D option takes one NAME or NAME=VALUE, without spaces");
    else if (!options_assign(program->options, words[0], &error))
        program_fail(program, line, "D_PRAGMA_OPTSET", "%s", error->message);
    else if (program->string->size && program->string->size != (uint64_t)program->options->strsize)
        program_fail(program, line, "D_PRAGMA_OPTSET",
                     "set strsize before the declarations that use the size of a string");
}

/* Stability attributes and version bindings change nothing here, but must be well formed. */
static void check_annotation(struct program *program, struct location line, char **words)
{
    if (g_strv_length(words) < 3)
        program_fail(program, line, "D_PRAGMA_MALFORM", "#pragma D %s takes a value and a name",
                     words[0]);
    else if (strcmp(words[0], "attributes") == 0 && !g_pattern_match_simple("*?/?*", words[1]))
        program_fail(program, line, "D_PRAGMA_INVAL",
                     "attributes are written like Stable/Stable/Common");
    else if (strchr(words[2], ';'))
        program_fail(program, line, "D_PRAGMA_UNUSED", "'%s' is no name: drop the ;", words[2]);
}

static void check_dependency(struct program *program, struct location line, char **words)
{
    static const char *const built_in[] = {"errno.d", "procfs.d", "regs.d", "signal.d", NULL};
    if (g_strv_length(words) != 2)
        program_fail(program, line, "D_PRAGMA_MALFORM",
                     "#pragma D depends_on takes a class and a name");
    else if (strcmp(words[0], "library") == 0 && !g_strv_contains(built_in, words[1]))
        program_fail(program, line, "D_PRAGMA_DEPEND", "cpctrace has no library %s", words[1]);
}

static void apply_pragma(struct program *program, struct location line, char **words)
{
    const char *name = words[0] ? words[0] : "";
    if (strcmp(name, "option") == 0)
        set_option(program, line, words + 1);
    else if (strcmp(name, "attributes") == 0 || strcmp(name, "binding") == 0)
        check_annotation(program, line, words);
    else if (strcmp(name, "depends_on") == 0)
        check_dependency(program, line, words + 1);
    else if (strcmp(name, "error") == 0)
        program_fail(program, line, "D_PRAGERR", "the script stops itself with an error");
    else if (strcmp(name, "ident") != 0 && strcmp(name, "line") != 0)
        program_fail(program, line, "D_PRAGMA_INVAL",
                     "'%s' is no D pragma; options are set with #pragma D option NAME", name);
}

void directive_apply(struct program *program, struct location line)
{
    g_auto(GStrv) words = split_words(line);
    if (!words[0] || g_ascii_isdigit(words[0][0]) || strcmp(words[0], "ident") == 0 ||
        strcmp(words[0], "line") == 0)
        return;
    if (strcmp(words[0], "pragma") != 0) {
        program_fail(program, line, "D_PRAGCTL_INVAL", "#%s needs the preprocessor", words[0]);
        program_advise(program, "run the script with -C; comments are written /* so */");
    } else if (g_strcmp0(words[1], "D") == 0) {
        apply_pragma(program, line, words + 2);
    }
}
