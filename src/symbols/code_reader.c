#include "symbols/code_reader.h"

#include <string.h>
#include <unistd.h>

#include "symbols/eh_frame.h"
#include "symbols/elf_file.h"
#include "symbols/search.h"

struct code_reader *code_reader_open(struct binary *binary, GError **error)
{
    struct elf_reader file;
    if (!binary_begin_reading(binary, &file, error))
        return NULL;
    if (!elf_is_for_this_machine(file.elf)) {
        elf_reader_end(&file);
        fail(error, "%s is not 64-bit code for this machine, so it cannot be probed",
             binary_path(binary));
        return NULL;
    }
    elf_tell_damage(&file, binary_path(binary));
    struct code_reader *reader = g_new(struct code_reader, 1);
    *reader = (struct code_reader){.binary = binary_ref(binary), .file = file};
    return reader;
}

void code_reader_free(struct code_reader *reader)
{
    g_clear_pointer(&reader->functions, g_array_unref);
    g_clear_pointer(&reader->frames, g_array_unref);
    g_clear_pointer(&reader->cold_parts, g_hash_table_unref);
    elf_reader_end(&reader->file);
    binary_unref(reader->binary);
    g_free(reader);
}

bool code_reader_read(const struct code_reader *reader, uint64_t address, void *to, size_t size)
{
    uint64_t first, last;
    return binary_file_offset(reader->binary, address, &first) &&
           binary_file_offset(reader->binary, address + size - 1, &last) &&
           pread(reader->file.fd, to, size, (off_t)first) == (ssize_t)size;
}

struct table_reading {
    struct code_reader *reader;
    uint64_t function_end;
    bool is_in_frame; /* the last of the frames is open: it reaches to the function's end */
};

static void begin_function(void *data, uint64_t start, uint64_t end)
{
    struct table_reading *reading = data;
    struct code_range range = {start, end - start};
    g_array_append_val(reading->reader->functions, range);
    reading->function_end = end;
    reading->is_in_frame = false;
}

static void add_row(void *data, uint64_t start, const struct unwind_rule *rule)
{
    struct table_reading *reading = data;
    GArray *frames = reading->reader->frames;
    struct unwind_source bare = unwind_rule_at_entry().cfa;
    bool has_frame = rule->kind == UNWIND_CALL &&
                     (rule->cfa.base != bare.base || rule->cfa.offset > bare.offset);
    if (has_frame && !reading->is_in_frame) {
        struct code_range range = {start, reading->function_end - start};
        g_array_append_val(frames, range);
    } else if (!has_frame && reading->is_in_frame) {
        struct code_range *last = &g_array_index(frames, struct code_range, frames->len - 1);
        last->size = start - last->start;
    }
    reading->is_in_frame = has_frame;
}

static void read_tables(struct code_reader *reader)
{
    if (reader->functions)
        return;
    reader->functions = g_array_new(false, false, sizeof(struct code_range));
    reader->frames = g_array_new(false, false, sizeof(struct code_range));
    struct table_reading reading = {.reader = reader};
    eh_frame_read(reader->file.elf, ".eh_frame",
                  &(struct eh_frame_sink){begin_function, add_row, &reading});
    g_array_sort(reader->functions, compare_keys);
    g_array_sort(reader->frames, compare_keys);
}

static struct code_range range_around(const GArray *ranges, uint64_t address)
{
    size_t count = count_up_to(ranges->data, ranges->len, sizeof(struct code_range), address);
    struct code_range range = {address, 0};
    if (count)
        range = g_array_index(ranges, struct code_range, count - 1);
    return address - range.start < range.size ? range : (struct code_range){address, 0};
}

struct code_range code_reader_extent(struct code_reader *reader, uint64_t address)
{
    const struct symbol *symbol = binary_function_at(reader->binary, address);
    if (symbol && symbol->size)
        return (struct code_range){symbol->address, symbol->size};
    return code_reader_unwound_extent(reader, address);
}

struct code_range code_reader_unwound_extent(struct code_reader *reader, uint64_t address)
{
    read_tables(reader);
    return range_around(reader->functions, address);
}

static GHashTable *index_cold_parts(struct binary *binary)
{
    static const char suffix[] = ".cold";
    GHashTable *parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    size_t count;
    const struct symbol *symbols = binary_functions(binary, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (g_str_has_suffix(symbol->name, suffix))
            g_hash_table_insert(parts,
                                g_strndup(symbol->name, strlen(symbol->name) - strlen(suffix)),
                                (void *)symbol);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!g_hash_table_contains(parts, symbol->name))
            continue;
        const struct symbol *namesake = g_hash_table_lookup(owners, symbol->name);
        if (namesake && namesake->address != symbol->address)
            g_hash_table_remove(parts, symbol->name);
        g_hash_table_insert(owners, (char *)symbol->name, (void *)symbol);
    }
    return parts;
}

const struct symbol *code_reader_cold_part(struct code_reader *reader,
                                           const struct symbol *function)
{
    if (!reader->cold_parts)
        reader->cold_parts = index_cold_parts(reader->binary);
    return g_hash_table_lookup(reader->cold_parts, function->name);
}

bool code_reader_has_frame(struct code_reader *reader, uint64_t address)
{
    read_tables(reader);
    return range_around(reader->frames, address).size > 0;
}

bool code_reader_is_stripped(const struct code_reader *reader)
{
    GElf_Ehdr header;
    return gelf_getehdr(reader->file.elf, &header) &&
           !binary_function_at(reader->binary, header.e_entry);
}

bool code_reader_is_go(const struct code_reader *reader)
{
    GElf_Shdr header;
    return elf_section_named(reader->file.elf, ".go.buildinfo", &header) != NULL;
}

/* The linker adds the suffix only if there are two conventions to tell apart. */
enum go_convention code_reader_go_convention(const struct code_reader *reader)
{
    if (!code_reader_is_go(reader))
        return GO_NONE;
    uint64_t address;
    bool has_one = code_reader_find_symbol(reader, "runtime.goexit", &address) &&
                   !code_reader_find_symbol(reader, "runtime.goexit.abi0", &address);
    return has_one ? GO_STACK : GO_REGISTERS;
}

bool code_reader_find_symbol(const struct code_reader *reader, const char *name, uint64_t *address)
{
    Elf *elf = reader->file.elf;
    GElf_Shdr header;
    Elf_Scn *section = elf_section_of_type(elf, SHT_SYMTAB, &header);
    Elf_Data *symbols =
        elf_getdata(section ? section : elf_section_of_type(elf, SHT_DYNSYM, &header), NULL);
    unsigned found = 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0) {
            *address = symbol.st_value;
            found++;
        }
    }
    return found == 1;
}
