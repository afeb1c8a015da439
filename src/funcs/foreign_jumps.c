#include "funcs/foreign_jumps.h"

#include "base/bits.h"
#include "symbols/elf_file.h"
#include "symbols/search.h"

enum { MOST_MARKS = 1 << 28 };

struct search {
    GHashTable *sites;
    const struct symbol *symbols;
    size_t symbol_count;
    /* A bit for each byte under a patch. Where they lie very far apart, bytes share bits. */
    uint8_t *marks;
    uint64_t lowest, span, mask;
};

static void mark_patches(struct search *search)
{
    g_autoptr(GList) sites = g_hash_table_get_values(search->sites);
    uint64_t highest = 0;
    search->lowest = UINT64_MAX;
    for (const GList *each = sites; each; each = each->next) {
        search->lowest = MIN(search->lowest, ((struct site *)each->data)->address);
        highest = MAX(highest, ((struct site *)each->data)->address);
    }
    search->span = highest - search->lowest + PATCH_SIZE;
    search->mask = next_power_of_two(MIN(search->span, MOST_MARKS)) - 1;
    search->marks = g_malloc0(search->mask / 8 + 1);
    for (const GList *each = sites; each; each = each->next) {
        for (uint64_t inner = 1; inner < PATCH_SIZE; inner++) {
            uint64_t bit = ((struct site *)each->data)->address + inner - search->lowest;
            search->marks[(bit & search->mask) / 8] |= 1 << bit % 8;
        }
    }
}

static bool is_marked(const struct search *search, uint64_t address)
{
    uint64_t bit = address - search->lowest;
    return bit < search->span && search->marks[(bit & search->mask) / 8] >> bit % 8 & 1;
}

static void refuse_if_under_patch(const struct search *search, uint64_t address)
{
    for (uint64_t entry = address - 1; is_marked(search, address) && is_under_patch(entry, address);
         entry--) {
        struct site *site = g_hash_table_lookup(search->sites, GSIZE_TO_POINTER(entry));
        if (site && site->function)
            site->function->unpatchable = JUMPED_INTO;
    }
}

/* Jcc, loop, jrcxz and jmp. */
static bool precedes_short_distance(uint8_t byte)
{
    return byte >> 4 == 0x7 || byte >> 2 == 0xe0 >> 2 || byte == 0xeb;
}

/* Jcc, jmp, xbegin, and the ModRM byte of an operand that is relative to %rip. */
static bool precedes_long_distance(uint8_t byte)
{
    return byte >> 4 == 0x8 || byte == 0xe9 || byte == 0xf8 || (byte & 0xc7) == 0x05;
}

/* The distance ends its instruction, and counts from there. */
static bool is_suspect(const struct search *search, const uint8_t *bytes, size_t left,
                       uint64_t address)
{
    int32_t distance;
    if (left > 1 && is_marked(search, address + 2 + (int8_t)bytes[1]) &&
        precedes_short_distance(*bytes))
        return true;
    if (left <= sizeof distance)
        return false;
    memcpy(&distance, bytes + 1, sizeof distance);
    return is_marked(search, address + 1 + sizeof distance + distance) &&
           precedes_long_distance(*bytes);
}

static void decode_through(const struct search *search, struct instruction_stream *stream,
                           uint64_t last)
{
    struct instruction instruction;
    while (stream->size && stream->address <= last) {
        if (!instruction_next(stream, &instruction))
            instruction_stream_skip(stream, 1);
        else if (instruction.kind == INSTRUCTION_JUMP ||
                 (instruction.kind == INSTRUCTION_TAKES_ADDRESS && instruction.relative_at))
            refuse_if_under_patch(search, instruction.target);
    }
}

static void search_section(const struct search *search, const struct instruction_stream section)
{
    struct instruction_stream stream = section;
    uint64_t decoded_from = section.address;
    refuse_if_under_patch(search, section.address);
    for (size_t at = 0; at < section.size; at++) {
        uint64_t address = section.address + at;
        if (!is_suspect(search, section.bytes + at, section.size - at, address))
            continue;
        size_t before =
            count_up_to(search->symbols, search->symbol_count, sizeof *search->symbols, address);
        if (before && search->symbols[before - 1].address > decoded_from) {
            decoded_from = search->symbols[before - 1].address;
            stream = section;
            instruction_stream_skip(&stream, decoded_from - section.address);
        }
        decode_through(search, &stream, address);
    }
}

void foreign_jumps_find(const struct code_reader *code, GHashTable *sites)
{
    struct search search = {.sites = sites};
    search.symbols = binary_functions(code->binary, &search.symbol_count);
    mark_patches(&search);
    for (size_t i = 0; i < search.symbol_count; i++)
        refuse_if_under_patch(&search, search.symbols[i].address);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_next_section(code->file.elf, section, &header));) {
        Elf_Data *data = header.sh_flags & SHF_EXECINSTR ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            search_section(&search,
                           (struct instruction_stream){data->d_buf, data->d_size,
                                                       .address = header.sh_addr, .skims = true});
    }
    g_free(search.marks);
}
