#include "unit.h"

#include <glib/gstdio.h>
#include <jansson.h>
#include <math.h>
#include <unistd.h>

#include "output/printer.h"

#define TEST(function) cmocka_unit_test_setup_teardown(function, make_folder, remove_folder)

static char *folder, *path, *content;

static int make_folder(void **state)
{
    (void)state;
    folder = g_dir_make_tmp("cpctrace-XXXXXX", NULL);
    path = g_build_filename(folder, "out", NULL);
    return 0;
}

/* Fails if anything else was left there. */
static int remove_folder(void **state)
{
    (void)state;
    unlink(path);
    int result = rmdir(folder);
    g_free(folder);
    g_free(path);
    g_clear_pointer(&content, g_free);
    return result;
}

static const char *written(void)
{
    g_free(content);
    assert_true(g_file_get_contents(path, &content, NULL, NULL));
    return content;
}

static struct sheet *example(const char *name)
{
    struct sheet *sheet = sheet_new("rows");
    sheet_add_column(sheet, (struct column){"name", .is_left_aligned = true});
    sheet_add_column(sheet, (struct column){"calls_total", "calls", .help = "Calls."});
    sheet_add_column(sheet, (struct column){"share", .help = "Share.", .use = SHOWN_IN_DATA});
    sheet_add_text(sheet, name);
    sheet_add_count(sheet, 1234567);
    sheet_mark(sheet, "*");
    sheet_add_real(sheet, 0.1);
    sheet_add_text(sheet, "日本");
    sheet_add_missing(sheet, NULL);
    sheet_add_real(sheet, NAN);
    return sheet;
}

static const char *printed(const char *format, const char *name)
{
    struct sheet *sheet = example(name);
    assert_true(print_sheet(&(struct print_options){format, .path = path}, sheet, NULL));
    sheet_free(sheet);
    return written();
}

static void text_is_aligned_and_cannot_drive_a_terminal(void **state)
{
    (void)state;
    assert_string_equal(printed("text", "a\033[2J\n"), "name            calls\n"
                                                       "a\\x1b[2J\\x0a 1234567*\n"
                                                       "日本                -\n");
}

static void csv_is_quoted_and_holds_no_formula(void **state)
{
    (void)state;
    assert_string_equal(printed("csv", "f<a, \"b\">"),
                        "name,calls_total,share\n\"f<a, \"\"b\"\">\",1234567,0.1\n日本,,\n");
    static const char *const cases[][2] = {
        {"=1+1", "\n'=1+1,"}, {" @x", "\n' @x,"}, {"-1", "\n'-1,"}, {"\t=1", "\n\\x09=1,"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *csv = printed("csv", cases[i][0]);
        assert_contains(csv, cases[i][1]);
    }
}

static void json_is_one_document_however_it_is_added(void **state)
{
    (void)state;
    struct printer *printer = printer_open(&(struct print_options){"json", .path = path}, NULL);
    for (int i = 0; i < 3; i++) {
        struct sheet *sheet = i < 2 ? example("\xff\"") : sheet_new("empty");
        sheet_note(sheet, "once");
        printer_add(printer, sheet);
        printer_add(printer, sheet);
        assert_true(printer_flush(printer, NULL));
        sheet_free(sheet);
    }
    assert_true(printer_close(printer, NULL));
    json_t *document = json_loads(written(), JSON_REJECT_DUPLICATES, NULL);
    const char *name, *note;
    json_int_t calls;
    assert_int_equal(json_unpack(document, "{s:[oo{s:s,s:I}{s:n}!],s:[!],s:[s!]!}", "rows",
                                 &(json_t *){0}, &(json_t *){0}, "name", &name, "calls_total",
                                 &calls, "share", "empty", "notes", &note),
                     0);
    assert_string_equal(name, "\\xff\"");
    assert_int_equal(calls, 1234567);
    assert_string_equal(note, "once");
    json_decref(document);
}

static void prometheus_replaces_the_file_and_omits_what_is_missing(void **state)
{
    (void)state;
    GStatBuf first, second;
    printed("prometheus", "old");
    g_stat(path, &first);
    assert_string_equal(printed("prometheus", "a\"\n"),
                        "# HELP calls_total Calls.\n# TYPE calls_total counter\n"
                        "calls_total{name=\"a\\\"\\\\x0a\"} 1234567\n"
                        "# HELP share Share.\n# TYPE share gauge\n"
                        "share{name=\"a\\\"\\\\x0a\"} 0.1\n");
    g_stat(path, &second);
    assert_int_not_equal(first.st_ino, second.st_ino);
}

static void prometheus_writes_through_a_link(void **state)
{
    (void)state;
    g_autofree char *real = g_build_filename(folder, "real", NULL);
    assert_int_equal(symlink(real, path), 0);
    for (int i = 0; i < 2; i++) {
        const char *text = printed("prometheus", "a");
        assert_contains(text, "calls_total");
        assert_true(g_file_test(path, G_FILE_TEST_IS_SYMLINK));
    }
    unlink(real);
}

static void a_failed_write_is_an_error(void **state)
{
    (void)state;
    g_autoptr(GError) error = NULL;
    struct sheet *sheet = example("a");
    assert_false(print_sheet(&(struct print_options){.path = "/dev/full"}, sheet, &error));
    assert_contains(error->message, "No space left");
    sheet_free(sheet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_is_aligned_and_cannot_drive_a_terminal),
        TEST(csv_is_quoted_and_holds_no_formula),
        TEST(json_is_one_document_however_it_is_added),
        TEST(prometheus_replaces_the_file_and_omits_what_is_missing),
        TEST(prometheus_writes_through_a_link),
        TEST(a_failed_write_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
