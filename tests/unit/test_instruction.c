#include "symbols/function_name.h"
#include "symbols/instruction.h"
#include "unit.h"

#include <glib.h>

enum { BASE = 0x10000 };

static struct instruction arm64_at(const uint32_t *words, size_t index)
{
    struct instruction_stream stream = {
        .bytes = (const uint8_t *)words, .size = 4 * (index + 1), .address = BASE};
    struct instruction instruction;
    for (size_t i = 0; i <= index; i++)
        assert_true(instruction_next_arm64(&stream, &instruction));
    return instruction;
}

static struct instruction arm64(uint32_t word)
{
    return arm64_at(&word, 0);
}

static void arm64_branches_have_their_targets_and_conditions(void **state)
{
    (void)state;
    assert_int_equal(arm64(0x17ffffff).target, BASE - 4);           /* b .-4 */
    assert_int_equal(arm64(0x94000002).kind, INSTRUCTION_CALL);     /* bl .+8 */
    assert_int_equal(arm64(0xd65f03c0).kind, INSTRUCTION_RETURN);   /* ret */
    assert_int_equal(arm64(0xd61f0200).computed_target.base, 16);   /* br x16 */
    assert_non_null(arm64(0xd65f0bff).obstacle);                    /* retaa */
    assert_int_equal(arm64(0x35000043).condition.mask, UINT32_MAX); /* cbnz w3, .+8 */
    assert_int_equal(arm64(0x35000043).condition.test, BRANCH_UNLESS_ZERO);
    assert_int_equal(arm64(0xb6f80041).condition.mask, UINT64_C(1) << 63); /* tbz x1, 63, .+8 */
    uint64_t if_higher = arm64(0x54000048).condition.mask;                 /* b.hi .+8 */
    for (unsigned flags = 0; flags < 16; flags++)
        assert_int_equal(if_higher >> flags & 1,
                         (flags & (ARM64_CARRY | ARM64_ZERO)) == ARM64_CARRY);
}

static void arm64_builds_an_address_in_two_steps(void **state)
{
    (void)state;
    const uint32_t words[] = {0xb0000001, 0x91004020}; /* adrp x1, .+0x1000; add x0, x1, 16 */
    assert_int_equal(arm64_at(words, 1).kind, INSTRUCTION_TAKES_ADDRESS);
    assert_int_equal(arm64_at(words, 1).target, BASE + 0x1010);
}

#ifdef __x86_64__
static struct instruction x86(const char *bytes, size_t size)
{
    struct instruction_stream stream = {
        .bytes = (const uint8_t *)bytes, .size = size, .address = BASE};
    struct instruction instruction;
    assert_true(instruction_next_x86(&stream, &instruction));
    assert_int_equal(instruction.size, size);
    return instruction;
}
#define X86(bytes) x86(bytes, sizeof(bytes) - 1)

static bool branches(struct instruction jump, uint64_t left, uint64_t right)
{
    uint64_t difference = left - right;
    int64_t unused;
    unsigned flags = (left < right) * X86_CARRY | (left == right) * X86_ZERO |
                     (unsigned)(difference >> 63) * X86_SIGN |
                     __builtin_sub_overflow((int64_t)left, (int64_t)right, &unused) * X86_OVERFLOW;
    return jump.condition.mask >> flags & 1;
}

static void x86_conditions_agree_with_c(void **state)
{
    (void)state;
    const int64_t values[] = {INT64_MIN, -1, 0, 1, INT64_MAX};
    for (size_t i = 0; i < 25; i++) {
        int64_t a = values[i / 5], b = values[i % 5];
        assert_int_equal(branches(X86("\x7c\x00"), a, b), a < b);
        assert_int_equal(branches(X86("\x7f\x00"), a, b), a > b);
        assert_int_equal(branches(X86("\x75\x00"), a, b), a != b);
        assert_int_equal(branches(X86("\x0f\x86\0\0\0\0"), a, b), (uint64_t)a <= (uint64_t)b);
    }
}

static void x86_indirect_jumps_say_where_their_target_is(void **state)
{
    (void)state;
    struct user_value relative = X86("\xff\x25\x10\0\0\0").computed_target; /* jmp *16(%rip) */
    assert_true(relative.is_in_memory && relative.base == X86_PC);
    assert_int_equal(relative.displacement, 22);
    struct user_value indexed = X86("\x42\xff\x24\xcb").computed_target; /* jmp *(%rbx,%r9,8) */
    assert_true(indexed.base == X86_BX && indexed.index == X86_R9 && indexed.scale == 3);
    assert_int_equal(X86("\x3e\xff\xe0").kind, INSTRUCTION_TABLE_JUMP); /* notrack jmp *%rax */
}

static void x86_instructions_that_a_uprobe_would_harm_are_marked(void **state)
{
    (void)state;
    assert_non_null(X86("\xc5\xfd\xeb\xc1").obstacle);     /* vpor, with the opcode of jmp */
    assert_non_null(X86("\xc5\xfd\x74\xc1").obstacle);     /* vpcmpeqb, with that of je */
    assert_non_null(X86("\xf3\xa4").obstacle);             /* rep movsb */
    assert_non_null(X86("\x0f\x05").obstacle);             /* syscall */
    assert_null(X86("\xf3\xc3").obstacle);                 /* rep ret */
    assert_null(X86("\x66\x0f\xeb\xc1").obstacle);         /* por */
    assert_true(X86("\xc5\xf9\x6e\xc6").keeps_arguments);  /* vmovd %esi, %xmm0 */
    assert_false(X86("\xc5\xf9\x7e\xc6").keeps_arguments); /* vmovd %xmm0, %esi */
}
#endif

static void check_name(const char *linked, const char *readable, const char *source)
{
    struct function_name name = function_name_of(linked);
    assert_string_equal(name.readable, readable);
    assert_string_equal(name.source, source);
    assert_true(function_name_may_be(linked, source));
    function_name_clear(&name);
}

static void a_clone_answers_to_its_functions_name_and_a_piece_does_not(void **state)
{
    (void)state;
    check_name("f.constprop.0.isra.0", "f.constprop.0.isra.0", "f");
    check_name("f.part.0", "f.part.0", "f.part.0");
    check_name("f.isra.0.cold", "f.isra.0.cold", "f.isra.0.cold");
    check_name("_ZN2ns3boxIiE3getEv.isra.0", "ns::box<int>::get.isra.0", "ns::box::get");
    check_name("_Z4nameB5cxx11v", "name[abi:cxx11]", "name");
    check_name("_ZN1aD2Ev", "a::~a", "a::~a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm64_branches_have_their_targets_and_conditions),
        cmocka_unit_test(arm64_builds_an_address_in_two_steps),
#ifdef __x86_64__
        cmocka_unit_test(x86_conditions_agree_with_c),
        cmocka_unit_test(x86_indirect_jumps_say_where_their_target_is),
        cmocka_unit_test(x86_instructions_that_a_uprobe_would_harm_are_marked),
#endif
        cmocka_unit_test(a_clone_answers_to_its_functions_name_and_a_piece_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
