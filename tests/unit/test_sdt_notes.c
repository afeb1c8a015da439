#include "programs.h"
#include "symbols/flow.h"
#include "symbols/sdt_notes.h"
#include "unit.h"

static struct code_reader *reader;
static uint64_t global;

static int build_subject(void **state)
{
    if (scratch_enter(state) != 0)
        return -1;
    shell("gcc -O2 -o marked " TESTS_DIR "/workloads/marked.c");
    struct binary *binary = binary_open("marked", NULL);
    reader = code_reader_open(binary, NULL);
    binary_unref(binary);
    return code_reader_find_symbol(reader, "global", &global) ? 0 : -1;
}

static int remove_subject(void **state)
{
    code_reader_free(reader);
    return scratch_leave(state);
}

static struct user_value x86(const char *text)
{
    return sdt_argument_x86(text, (struct sdt_place){reader, 0x100});
}

static struct user_value arm64(const char *text)
{
    return sdt_argument_arm64(text, (struct sdt_place){reader, 0x100});
}

static void check(struct user_value value, int size, bool is_in_memory, uint8_t base,
                  int64_t displacement)
{
    assert_true(value.size == size && value.is_in_memory == is_in_memory);
    assert_int_equal(value.base, base);
    assert_int_equal(value.displacement, displacement);
}

static void x86_operands(void **state)
{
    (void)state;
    check(x86("-4@%r10d"), -4, false, X86_R10, 0);
    check(x86("%rdi"), 8, false, X86_DI, 0);
    check(x86("-8@$-5"), -8, false, NO_REGISTER, -5);
    check(x86("8f@-0x18(%rbp)"), 8, true, X86_BP, -24);
    check(x86("4@8+global(%rip)"), 4, true, X86_PC, (int64_t)global + 8 - 0x100);
    check(x86("2@global-2(,%rsi,2)"), 2, true, NO_REGISTER, (int64_t)global - 2);
    assert_int_equal(x86("1@%ah").low_bit, 8);
    struct user_value indexed = x86("8@(%rax,%rdx,8)");
    assert_true(indexed.index == X86_DX && indexed.scale == 3);
}

static void arm64_operands(void **state)
{
    (void)state;
    check(arm64("-4@w19"), -4, false, 19, 0);
    check(arm64("8@xzr"), 8, false, NO_REGISTER, 0);
    check(arm64("-4@-5"), -4, false, NO_REGISTER, -5);
    check(arm64("8@[sp, 24]"), 8, true, ARM64_SP, 24);
    check(arm64("8@[x29, #-8]"), 8, true, 29, -8);
    check(arm64("4@[x0, #:lo12:global+8]"), 4, true, 0, (int64_t)(global + 8) & 0xfff);
    struct user_value indexed = arm64("4@[x1, w2, sxtw 2]");
    assert_true(indexed.index == 2 && indexed.scale == 2 && indexed.index_size == -4);
}

static void what_cannot_be_read_has_no_size(void **state)
{
    (void)state;
    const char *texts[] = {"8f@%xmm0", "8@%fs:16", "8@nowhere(%rip)", "16@%rax", "8@(%rax",
                           "8@",       "8f@v0",    "8@[x0, ",         "8@x31",   ""};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_true(x86(texts[i]).size == 0 && arm64(texts[i]).size == 0);
}

static void spaces_in_brackets_do_not_divide_arguments(void **state)
{
    (void)state;
    g_auto(GStrv) each = sdt_split_arguments(" 8@[sp, 8]  -4@w0");
    assert_true(g_strv_equal((const char **)each, (const char *[]){"8@[sp, 8]", "-4@w0", NULL}));
}

static void read_notes_and_code(struct binary *binary, void *note_count)
{
    struct code_reader *damaged = code_reader_open(binary, NULL);
    if (!damaged)
        return;
    struct arena *arena = arena_new();
    GPtrArray *notes = sdt_notes_read(arena, damaged);
    FOR_EACH(struct sdt_note, note, notes) {
        g_auto(GStrv) texts = sdt_split_arguments(note->arguments);
        for (char **text = texts; *text; text++)
            sdt_argument(*text, (struct sdt_place){damaged, note->address});
        ++*(unsigned *)note_count;
    }
    size_t count;
    const struct symbol *symbols = binary_functions(binary, &count);
    for (size_t i = 0; i < count; i++) {
        struct flow flow;
        if (flow_analyse(damaged, &symbols[i], &flow, NULL))
            assert_in_range(flow_part(&flow, 0)->entry_step, 0, flow.steps->len - 1);
        flow_clear(&flow);
    }
    arena_free(arena);
    code_reader_free(damaged);
}

static void damaged_files_are_survived(void **state)
{
    (void)state;
    unsigned note_count = 0;
    for_each_damaged_copy("marked", read_notes_and_code, &note_count);
    assert_true(note_count > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_operands),
        cmocka_unit_test(arm64_operands),
        cmocka_unit_test(what_cannot_be_read_has_no_size),
        cmocka_unit_test(spaces_in_brackets_do_not_divide_arguments),
        cmocka_unit_test(damaged_files_are_survived),
    };
    return cmocka_run_group_tests(tests, build_subject, remove_subject);
}
