/* The compiler and the consumer under the sanitizers. Answers are checked in tests/e2e. */
#include "unit.h"

#include <string.h>
#include <unistd.h>

#include <glib/gstdio.h>

#include "trace/session.h"

static const char script[] =
    "#pragma D option quiet\n"
    "struct s { int list[4]; string name; long bits : 5; union { char c; short h; }; } s, t[int];\n"
    "typedef struct { int next; } out_t; enum { A = 1 << 2, B }; self long n; this int (*p)[2];\n"
    "translator out_t < int n > { next = n + B; };\n"
    "inline int twice[int n] = n > 0 ? n + n : -n;\n"
    "BEGIN /pid != 0 && execname != \"\"/ {\n"
    "  s.list[1] = twice[3] / 2; s.name = strjoin(\"a\", lltostr(s.list[1])); s.bits = -3;\n"
    "  t[1] = s;\n"
    "  self->n += xlate<out_t>(2).next; this->m = (char *)alloca(8); this->m[0] = 'x';\n"
    "  if (self->n == 7) printf(\"%-3s|%*d|%c\\n\", t[1].name, 3, s.bits, *this->m);\n"
    "  else exit(1);\n"
    "  @q[s.name, 1] = quantize(5); @a[s.name, 1] = stddev(4); @k[stack()] = count(); trunc(@k);\n"
    "  @q[\"b\", 2] = quantize(-1); trunc(@q, 1); clear(@q); trunc(@q);\n"
    "  printa(\"%s %d %@d\\n\", @a);\n"
    "  id_ = speculation();\n"
    "}\n"
    "BEGIN { speculate(id_); trace(sizeof(struct s) > offsetof(struct s, name)); }\n"
    "BEGIN { commit(id_); }\n"
    "syscall::*read*:entry, BEGIN /probename == \"BEGIN\"/ { exit(0); }\n";

static bool run(const char *text, enum session_goal goal, const char *output, GError **error)
{
    g_autoptr(GArray) scripts = g_array_new(false, false, sizeof(struct script));
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_array_append_vals(scripts, &(struct script){text, .last_part = PART_NAME}, 1);
    struct session_request request = {goal, scripts, arguments, .output_path = output};
    options_init(&request.options);
    int status;
    bool succeeded = session_run(&request, &status, error);
    options_clear(&request.options);
    return succeeded && status == 0;
}

static void a_script_runs_cleanly(void **state)
{
    (void)state;
    if (geteuid() != 0) {
        print_message("tracing needs root\n");
        skip();
    }
    g_autofree char *path = NULL;
    g_autofree char *output = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_autoptr(GError) error = NULL;
    if (!run(script, SESSION_RUN, path, &error))
        fail_msg("%s", error ? error->message : "it exited with a failure");
    assert_true(g_file_get_contents(path, &output, NULL, NULL));
    g_unlink(path);
    assert_string_equal(output, "a3 | -3|x\na3 1 0\n1\n");
}

static void assert_compiles_or_is_explained(const char *text)
{
    g_autoptr(GError) error = NULL;
    if (run(text, SESSION_COMPILE, NULL, &error))
        return;
    assert_non_null(error);
    if (!strchr(error->message, '^') && !strstr(error->message, "has no clause"))
        fail_msg("no place is shown for\n%s\nin: %s", text, error->message);
}

static void a_script_cut_short_is_explained(void **state)
{
    (void)state;
    for (size_t length = 0; length < sizeof script; length += 7) {
        g_autofree char *start = g_strndup(script, length);
        assert_compiles_or_is_explained(start);
    }
}

static void a_script_with_misplaced_words_is_explained(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(GStrv) words = g_regex_split_simple("(\\w+|\\W)", script, 0, 0);
    int count = (int)g_strv_length(words);
    for (int round = 0; round < 400; round++) {
        int place = g_rand_int_range(random, 0, count) | 1;
        char *own = words[place % count];
        words[place % count] = words[(g_rand_int_range(random, 0, count) | 1) % count];
        g_autofree char *changed = g_strjoinv("", words);
        words[place % count] = own;
        assert_compiles_or_is_explained(changed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_runs_cleanly),
        cmocka_unit_test(a_script_cut_short_is_explained),
        cmocka_unit_test(a_script_with_misplaced_words_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
