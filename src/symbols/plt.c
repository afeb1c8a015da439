/*
 * Linkers order and shape stubs differently, so each is decoded: the slot that it jumps through has
 * a relocation, and that names the target.
 */
#include "symbols/plt.h"

#include "symbols/elf_file.h"

const char *const plt_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt", NULL};

struct jump {
    uint64_t slot;
    struct plt_stub stub;
};

static bool skip(const uint8_t **code, const uint8_t *end, const char *bytes)
{
    size_t length = strlen(bytes);
    if ((size_t)(end - *code) < length || memcmp(*code, bytes, length) != 0)
        return false;
    *code += length;
    return true;
}

/* [endbr64] [bnd] jmp *slot(%rip), in 8 bytes if a two-byte nop ends it, or else in 16. */
static void decode_x86(GArray *jumps, const uint8_t *section, size_t size, uint64_t address)
{
    const uint8_t *end = section + size;
    for (size_t at = 0; at + 8 <= size;) {
        const uint8_t *code = section + at;
        skip(&code, end, "\xf3\x0f\x1e\xfa");
        skip(&code, end, "\xf2");
        struct jump jump = {.stub = {address + at, 16}};
        int32_t distance;
        if (skip(&code, end, "\xff\x25") && end - code >= (ptrdiff_t)sizeof distance) {
            memcpy(&distance, code, sizeof distance);
            code += sizeof distance;
            jump.slot = address + (code - section) + distance;
            if (skip(&code, end, "\x66\x90") || skip(&code, end, "\x90"))
                jump.stub.size = code - (section + at);
            g_array_append_val(jumps, jump);
        }
        at += jump.stub.size;
    }
}

static uint32_t word_at(const uint8_t *section, size_t size, size_t at)
{
    uint32_t word = 0;
    if (at < size && size - at >= sizeof word)
        memcpy(&word, section + at, sizeof word);
    return word;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, ...; [autia1716] br x17 */
static void decode_arm64(GArray *jumps, const uint8_t *section, size_t size, uint64_t address)
{
    const uint32_t bti_c = 0xd503245f, autia1716 = 0xd503219f;
    for (size_t at = 0; at < size; at += 4) {
        uint32_t adrp = word_at(section, size, at), ldr = word_at(section, size, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        pages -= pages >> 20 << 21;
        size_t start = word_at(section, size, at - 4) == bti_c ? at - 4 : at;
        size_t end = at + (word_at(section, size, at + 12) == autia1716 ? 20 : 16);
        struct jump jump = {
            .slot = ((address + at) & ~0xfffULL) + pages * 4096 + (ldr >> 10 & 0xfff) * 8ULL,
            .stub = {address + start, end - start},
        };
        g_array_append_val(jumps, jump);
    }
}

static void name_stubs(GArray *stubs, GHashTable *by_slot, Elf *elf, Elf_Scn *relocations,
                       const GElf_Shdr *header)
{
    GElf_Shdr symbols_header = {0};
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    gelf_getshdr(symbols, &symbols_header);
    Elf_Data *data = elf_getdata(relocations, NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        const struct jump *jump = g_hash_table_lookup(by_slot, &relocation.r_offset);
        if (!jump)
            continue;
        struct plt_stub stub = jump->stub;
        int index = (int)(GELF_R_SYM(relocation.r_info) & INT_MAX);
        GElf_Sym symbol;
        if (index == 0)
            stub.resolver = relocation.r_addend;
        else if (gelf_getsym(elf_getdata(symbols, NULL), index, &symbol))
            stub.target = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
        g_array_append_val(stubs, stub);
    }
}

GArray *plt_list(Elf *elf)
{
    GArray *stubs = g_array_new(false, false, sizeof(struct plt_stub));
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
        return stubs;

    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct jump));
    GElf_Shdr header;
    for (const char *const *name = plt_sections; *name; name++) {
        Elf_Data *code = elf_section_named(elf, *name, &header);
        if (code)
            (file.e_machine == EM_X86_64 ? decode_x86 : decode_arm64)(jumps, code->d_buf,
                                                                      code->d_size, header.sh_addr);
    }
    g_autoptr(GHashTable) by_slot = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < jumps->len; i++)
        g_hash_table_add(by_slot, &g_array_index(jumps, struct jump, i));
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header));)
        if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
            name_stubs(stubs, by_slot, elf, section, &header);
    return stubs;
}
