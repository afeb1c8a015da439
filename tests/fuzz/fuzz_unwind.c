/*
 * Unwind tables, and the notes of USDT probes. An input is an ELF file, or else the contents of
 * .eh_frame. Its bytes are also the stack that is walked with the table.
 */
#include "bpf/unwind_walk.h"
#include "harness.h"
#include "symbols/sdt_notes.h"
#include "symbols/stack_walker.h"

enum { STACK_ADDRESS = 0x10000, MOST_FRAMES = 32, WALKS = 8 };

static struct binary *binary;

/* The file is mapped at address 0. */
REPLACES(spaces_locate);
bool __wrap_spaces_locate(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                          struct binary **found, uint64_t *offset)
{
    (void)spaces, (void)pid, (void)time;
    *found = binary_ref(binary);
    *offset = address;
    return true;
}

static const char *file_with_eh_frame(const uint8_t *data, size_t size)
{
    struct skeleton {
        Elf64_Ehdr file;
        Elf64_Phdr code;
        Elf64_Shdr sections[3];
        char names[16];
    };
    const struct skeleton skeleton = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = UNWIND_ARM64 ? EM_AARCH64 : EM_X86_64,
         .e_version = EV_CURRENT,
         .e_phoff = offsetof(struct skeleton, code),
         .e_shoff = offsetof(struct skeleton, sections),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1,
         .e_shentsize = sizeof(Elf64_Shdr),
         .e_shnum = 3,
         .e_shstrndx = 1},
        {.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = INT32_MAX, .p_memsz = INT32_MAX},
        {[1] = {.sh_type = SHT_STRTAB,
                .sh_offset = offsetof(struct skeleton, names),
                .sh_size = sizeof skeleton.names},
         [2] = {.sh_name = 1,
                .sh_type = SHT_PROGBITS,
                .sh_addr = 1 << 20,
                .sh_offset = sizeof skeleton,
                .sh_size = size}},
        "\0.eh_frame",
    };
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_byte_array_append(file, (const uint8_t *)&skeleton, sizeof skeleton);
    g_byte_array_append(file, data, size);
    return file_holding(file->data, file->len);
}

static void check_table(const struct unwind_table *table, size_t file_size)
{
    g_assert_cmpuint(table->rows[0].start, ==, 0);
    g_assert_cmpuint(table->row_count, <=, 16 * (file_size + 1));
    for (size_t i = 0; i < table->row_count; i++) {
        const struct unwind_row *row = &table->rows[i];
        g_assert_true(i == 0 || row[-1].start < row->start);
        g_assert_true(row->rule < table->rule_count);
        g_assert_true(unwind_table_find(table, row->start) == &table->rules[row->rule]);
    }
}

static void walk_stacks(const uint8_t *data, size_t size)
{
    struct stack_walker *walker = stack_walker_new(NULL);
    const struct unwind_table *table = stack_walker_table(walker, binary);
    check_table(table, size);
    for (size_t walk = 0; walk < WALKS; walk++) {
        uint64_t registers[UNWIND_REGISTERS], frames[MOST_FRAMES];
        for (size_t i = 0; i < UNWIND_REGISTERS; i++)
            registers[i] = STACK_ADDRESS + size * walk / WALKS + i;
        registers[UNWIND_PC] = table->rows[table->row_count * walk / WALKS].start;
        struct stack_copy copy = {.address = STACK_ADDRESS, .bytes = data, .size = size};
        stack_copy_begin(&copy, registers);
        size_t count = stack_walker_walk(walker, &copy, frames, MOST_FRAMES);
        g_assert_true(count >= 1 && count <= MOST_FRAMES);
        g_assert_cmpuint(FRAME_ADDRESS(frames[0]), ==, registers[UNWIND_PC]);
    }
    stack_walker_free(walker);
}

static void read_notes(const struct code_reader *reader)
{
    struct arena *arena = arena_new();
    GPtrArray *notes = sdt_notes_read(arena, reader);
    FOR_EACH(struct sdt_note, note, notes) {
        g_auto(GStrv) arguments = sdt_split_arguments(note->arguments);
        for (char **argument = arguments; *argument; argument++) {
            struct sdt_place place = {reader, note->address};
            g_assert_cmpuint(abs(sdt_argument_x86(*argument, place).size), <=, sizeof(uint64_t));
            g_assert_cmpuint(abs(sdt_argument_arm64(*argument, place).size), <=, sizeof(uint64_t));
        }
    }
    arena_free(arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool is_elf = size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0;
    GError *error = NULL;
    binary =
        binary_open(is_elf ? file_holding(data, size) : file_with_eh_frame(data, size), &error);
    if (!is_explained(binary, &error))
        return 0;
    walk_stacks(data, size);
    struct code_reader *reader = code_reader_open(binary, &error);
    if (is_explained(reader, &error)) {
        read_notes(reader);
        code_reader_free(reader);
    }
    binary_unref(binary);
    return 0;
}
