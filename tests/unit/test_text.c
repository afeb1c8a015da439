#include "unit.h"

#include "base/text.h"

static void control_characters_become_text(void **state)
{
    (void)state;
    g_autoptr(GString) out = g_string_new(NULL);
    const char text[] = "a\033[2J\n\té\xff\xc2\x9b";
    text_append_inert(out, text, sizeof text - 1, "\n");
    assert_string_equal(out->str, "a\\x1b[2J\n\\x09é\\xff\\xc2\\x9b");
}

static void the_closest_word_is_suggested(void **state)
{
    (void)state;
    struct suggestion suggestion = {.word = "exename"};
    suggestion_consider(&suggestion, "timestamp");
    assert_null(suggestion.best);
    suggestion_consider(&suggestion, "execnames");
    suggestion_consider(&suggestion, "execname");
    assert_string_equal(suggestion.best, "execname");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_characters_become_text),
        cmocka_unit_test(the_closest_word_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
