#include "unit.h"

#include <errno.h>
#include <unistd.h>

#include "programs.h"
#include "symbols/binary.h"
#include "symbols/lines.h"
#include "symbols/procfs.h"

#define SUBJECT " " SUBJECTS "subject.c "

static struct binary *binary;

static int close_binary(void **state)
{
    (void)state;
    g_clear_pointer(&binary, binary_unref);
    return 0;
}

static void open_binary(const char *path)
{
    binary_unref(binary);
    binary = binary_open(path, NULL);
    assert_non_null(binary);
}

static void assemble(const char *text)
{
    assert_true(g_file_set_contents("code.s", text, -1, NULL));
    shell("gcc -shared -nostdlib code.s -o code.so");
    open_binary("code.so");
}

static const struct symbol *find(const char *name)
{
    size_t count;
    const struct symbol *symbols = binary_functions(binary, &count), *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(symbols[i].name, name) == 0) {
            assert_null(found);
            found = &symbols[i];
        }
    }
    return found;
}

static const char *name_at(uint64_t address)
{
    const struct symbol *symbol = binary_function_at(binary, address);
    return symbol ? binary_demangle(binary, symbol) : "-";
}

#define FUNCTION(name, size) ".type " name ", %function; .size " name ", " #size "; " name ":\n"

static void a_name_reaches_as_far_as_its_size(void **state)
{
    (void)state;
    assemble(FUNCTION("outer", 32) ".skip 8\n" FUNCTION("inner", 8) ".skip 40\n" FUNCTION(
        "sizeless", 0) ".skip 8\nlabel: .skip 8\n");
    uint64_t start = find("outer")->address;
    const char *expected[] = {"outer", "inner", "outer", "outer", "-", "-", "sizeless", "-"};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_string_equal(name_at(start + 8 * i), expected[i]);
    assert_string_equal(name_at(start + 31), "outer");
    assert_string_equal(name_at(start + 49), "-");
    assert_string_equal(name_at(start - 1), "-");
}

static void all_aliases_are_listed_and_the_public_one_is_shown(void **state)
{
    (void)state;
    assemble(".globl __lib_get; .weak get, get64\n" FUNCTION("g", 8) FUNCTION("__lib_get", 8)
                 FUNCTION("get64", 8) FUNCTION("get", 8) ".skip 8\n");
    size_t count;
    const struct symbol *symbols = binary_functions(binary, &count);
    assert_int_equal(count, 4);
    assert_string_equal(symbols[0].name, "get");
    assert_string_equal(name_at(find("__lib_get")->address + 4), "get");
}

static void names_are_demangled(void **state)
{
    (void)state;
    const char *pairs[][2] = {
        {"_ZN5shape4areaEid", "shape::area(int, double)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"_Znonsense", "_Znonsense"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *text =
            g_strdup_printf(".type %1$s, %%function; %1$s: .skip 4\n", pairs[i][0]);
        assemble(text);
        assert_string_equal(name_at(find(pairs[i][0])->address), pairs[i][1]);
    }
}

/* objdump names the stubs as well, by its own means. */
static void assert_stubs_match_objdump(const char *path)
{
    open_binary(path);
    shell("objdump -d %s | sed -n 's/ <\\([a-z_0-9]*@plt\\)>:$/ \\1/p' >stubs", path);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents("stubs", &text, NULL, NULL));
    assert_non_null(strstr(text, "dlopen@plt"));
    for (char *rest = g_strchomp(text), *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = g_ascii_strtoull(line, &line, 16);
        assert_string_equal(name_at(address), line + 1);
        assert_string_equal(name_at(address + 7), line + 1);
    }
}

static void stubs_are_named_after_their_targets(void **state)
{
    (void)state;
    const char *flags[] = {
        "",
        "-fuse-ld=lld",
        "-no-pie -Wl,-z,now",
#ifdef __x86_64__
        "-fcf-protection -Wl,-z,ibtplt",
#endif
    };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        shell("gcc %s" SUBJECT "-o stubbed", flags[i]);
        assert_stubs_match_objdump("stubbed");
    }
}

static void an_ifunc_is_marked_and_names_its_stub(void **state)
{
    (void)state;
    shell("echo 'static void real(void) {} static void *pick(void) { return real; }"
          "static void chosen(void) __attribute__((ifunc(\"pick\"))); int main() { chosen(); }' |"
          "gcc -xc - -o ifunc");
    open_binary("ifunc");
    assert_true(find("chosen")->is_ifunc);
    assert_false(find("pick")->is_ifunc);
    assert_true(find("chosen@plt")->is_stub);
}

static void file_offsets_lead_to_the_code(void **state)
{
    (void)state;
    shell("gcc -no-pie" SUBJECT "-o fixed");
    open_binary("fixed");
    uint64_t address = find("alpha")->address, offset, back;
    assert_true(binary_file_offset(binary, address, &offset));
    shell("objdump -dF fixed | grep -q '<alpha> (File Offset: 0x%lx):'", offset);
    assert_true(binary_address_at(binary, offset, &back));
    assert_int_equal(back, address);
    assert_false(binary_file_offset(binary, 1, &offset));
}

static void assert_has_lines(const char *path)
{
    open_binary(path);
    const struct symbol *alpha = find("alpha");
    assert_non_null(alpha);
    struct source_line line;
    assert_true(binary_line(binary, alpha->address + alpha->size / 2, &line));
    assert_true(g_str_has_suffix(line.file, "/subject.c"));
    shell("sed -n %dp" SUBJECT "| grep -q 'the line of NAME'", line.number);
    assert_false(binary_line(binary, find("_start")->address, &line));
}

static void lines_come_from_dwarf_4_and_5(void **state)
{
    (void)state;
    const char *compilers[] = {"gcc -gdwarf-4", "gcc -gdwarf-5 -gz", "gcc -g -gsplit-dwarf",
                               "clang -gdwarf-4", "clang -gdwarf-5 -ffunction-sections"};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        shell("%s" SUBJECT "-o lined", compilers[i]);
        assert_has_lines("lined");
    }
}

static void a_linked_debug_file_counts_only_if_it_is_of_this_build(void **state)
{
    (void)state;
    for (const char *const *id = (const char *[]){"sha1", "none", NULL}; *id; id++) {
        shell("mkdir -p .debug; gcc -g -Wl,--build-id=%s" SUBJECT "-o full;"
              "objcopy --only-keep-debug full .debug/bare.dbg;"
              "objcopy --strip-all --add-gnu-debuglink=.debug/bare.dbg full bare",
              *id);
        assert_has_lines("bare");
        uint64_t address = find("alpha")->address;

        shell("gcc -g -DNAME=gamma_ -Wl,--build-id=%s" SUBJECT "-o full;"
              "objcopy --only-keep-debug full .debug/bare.dbg",
              *id);
        open_binary("bare");
        assert_string_equal(name_at(address), "-");
        assert_false(binary_line(binary, address, &(struct source_line){0}));
    }
}

static void the_debug_file_of_libc_is_found_by_build_id(void **state)
{
    (void)state;
    require("dpkg -s libc6-dbg >/dev/null 2>&1", "libc6-dbg is not installed");
    g_autoptr(GArray) mappings = procfs_mappings(getpid(), NULL);
    for (guint i = 0; i < mappings->len; i++) {
        const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
        g_autofree char *path = code_mapping_reachable_path(mapping);
        if (path && g_str_has_suffix(mapping->path, "/libc.so.6"))
            open_binary(path);
    }
    struct source_line line;
    assert_true(binary_line(binary, find("_int_malloc")->address, &line));
    assert_true(g_str_has_suffix(line.file, "malloc.c"));
}

static void what_is_not_an_elf_file_is_refused(void **state)
{
    (void)state;
    shell("mkfifo pipe; : >empty; echo text >text");
    const char *paths[] = {"pipe", "empty", "text", "."};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(binary_open(paths[i], &error));
        assert_int_equal(error->code, ENOEXEC);
    }
}

static void look_up_everything(struct binary *damaged, void *named)
{
    size_t count;
    for (const struct symbol *symbol = binary_functions(damaged, &count); count--; symbol++) {
        const char *name =
            binary_demangle(damaged, binary_function_at(damaged, symbol->address) ?: symbol);
        *(unsigned *)named += strcmp(name, "alpha") == 0;
        binary_line(damaged, symbol->address, &(struct source_line){0});
    }
}

static void damaged_files_are_survived(void **state)
{
    (void)state;
    shell("gcc -g -O2 -Wl,-z,noseparate-code" SUBJECT "-o whole");
    unsigned named = 0;
    for_each_damaged_copy("whole", look_up_everything, &named);
    assert_in_range(named, 500, 1499);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, close_binary)
    const struct CMUnitTest tests[] = {
        TEST(a_name_reaches_as_far_as_its_size),
        TEST(all_aliases_are_listed_and_the_public_one_is_shown),
        TEST(names_are_demangled),
        TEST(stubs_are_named_after_their_targets),
        TEST(an_ifunc_is_marked_and_names_its_stub),
        TEST(file_offsets_lead_to_the_code),
        TEST(lines_come_from_dwarf_4_and_5),
        TEST(a_linked_debug_file_counts_only_if_it_is_of_this_build),
        TEST(the_debug_file_of_libc_is_found_by_build_id),
        TEST(what_is_not_an_elf_file_is_refused),
        TEST(damaged_files_are_survived),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
