#include "unit.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "os/os.h"
#include "programs.h"
#include "symbols/kernel.h"

static struct kernel_symbols *symbols;
static struct os real;

static int begin(void **state)
{
    (void)state;
    real = os;
    symbols = kernel_symbols_new();
    return 0;
}

static int end(void **state)
{
    (void)state;
    kernel_symbols_free(symbols);
    os = real;
    return 0;
}

static int open_in_scratch(const char *path)
{
    return real.open(strrchr(path, '/') + 1);
}

static void pretend(const char *kallsyms)
{
    assert_true(g_file_set_contents("kallsyms", kallsyms, -1, NULL));
    os.open = open_in_scratch;
}

static void assert_place(uint64_t address, const char *expected)
{
    struct place place;
    assert_true(kernel_symbols_resolve(symbols, address, &place, NULL));
    char text[200] = "-";
    if (place.module)
        snprintf(text, sizeof text, "%s`%s+%lu", place.module, place.function, place.offset);
    assert_string_equal(text, expected);
}

static uint64_t address_of(const char *module, const char *name)
{
    uint64_t address = 0;
    assert_true(kernel_symbols_find(symbols, module, name, &address, NULL));
    return address;
}

static void require_addresses(void)
{
    require("grep -q '^ffff.* T schedule$' /proc/kallsyms", "kernel addresses are hidden");
}

static void the_running_kernel_has_names(void **state)
{
    (void)state;
    require_addresses();
    uint64_t address = address_of(NULL, "schedule");
    shell("grep -q '^%lx T schedule$' /proc/kallsyms", address);
    assert_place(address + 4, "vmlinux`schedule+4");
    assert_place(0x400000, "-");
    assert_place(UINT64_MAX, "-");
}

static void a_bpf_program_ends_where_its_code_does(void **state)
{
    (void)state;
    require_addresses();
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "named_here", "GPL", code, 2, NULL);
    require("grep -q '_named_here.\\[bpf' /proc/kallsyms", "BPF programs are not listed");
    uint64_t start = 0;
    struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&start};
    assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof info}), 0);
    struct place place;
    assert_true(kernel_symbols_resolve(symbols, start + info.jited_prog_len - 1, &place, NULL));
    assert_string_equal(place.module, "bpf");
    assert_true(g_str_has_suffix(place.function, "_named_here"));
    assert_place(start + info.jited_prog_len, "-");
    close(fd);
}

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffff800000001000 T first\n"
                              "ffff800000001000 T _stext\n"
                              "ffff800000001100 t twice\n"
                              "ffff800000001200 t twice\n"
                              "ffff800000001300 T _etext\n"
                              "ffff800000005000 D jiffies\n"
                              "ffff800000006000 B _end\n"
                              "ffff700000002100 t $x\t[disk]\n"
                              "ffff700000002100 t later\t[disk]\n"
                              "ffff700000002000 t twice\t[disk]\n";

static void symbols_stay_within_their_owners(void **state)
{
    (void)state;
    pretend(listing);
    shell("echo 'disk 4096 0 - Live 0xffff700000002000' >modules");
    assert_place(0xffff800000001010, "vmlinux`first+16");
    assert_place(0xffff800000001400, "-");
    assert_place(0xffff800000005004, "vmlinux`jiffies+4");
    assert_place(0xffff800000007000, "-");
    assert_place(0xffff700000002004, "disk`twice+4");
    assert_place(0xffff700000002fff, "disk`later+3839");
    assert_place(0xffff700000003000, "-");
}

static void a_name_must_mean_one_thing(void **state)
{
    (void)state;
    pretend(listing);
    assert_int_equal(address_of(NULL, "jiffies"), 0xffff800000005000);
    assert_int_equal(address_of("disk", "twice"), 0xffff700000002000);
    g_autoptr(GError) ambiguous = NULL, missing = NULL;
    uint64_t address;
    assert_false(kernel_symbols_find(symbols, "vmlinux", "twice", &address, &ambiguous));
    assert_string_equal(ambiguous->message, "2 kernel symbols are named twice");
    assert_false(kernel_symbols_find(symbols, "disk", "first", &address, &missing));
    assert_int_equal(missing->code, ENOENT);
}

static void hidden_addresses_are_reported_with_the_cause(void **state)
{
    (void)state;
    pretend("0000000000000000 D jiffies\n0000000000000000 T first\n");
    shell("echo 2 >kptr_restrict");
    g_autoptr(GError) by_name = NULL, by_address = NULL;
    assert_false(kernel_symbols_find(symbols, NULL, "jiffies", &(uint64_t){0}, &by_name));
    assert_false(kernel_symbols_resolve(symbols, UINT64_MAX, &(struct place){0}, &by_address));
    assert_non_null(strstr(by_name->message, "kptr_restrict is 2"));
    assert_string_equal(by_address->message, by_name->message);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(the_running_kernel_has_names),
        TEST(a_bpf_program_ends_where_its_code_does),
        TEST(symbols_stay_within_their_owners),
        TEST(a_name_must_mean_one_thing),
        TEST(hidden_addresses_are_reported_with_the_cause),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
