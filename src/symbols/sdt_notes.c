#include "symbols/sdt_notes.h"

#include <string.h>

#include "symbols/elf_file.h"

enum { NOTE_TYPE = 3 };

struct note_addresses {
    uint64_t probe, base, semaphore;
};

/* The string at `*at`, which then moves past it; NULL if it does not end before `end`. */
static const char *take_string(struct arena *arena, const char **at, const char *end)
{
    const char *start = *at, *terminator = memchr(start, '\0', end - start);
    if (!terminator)
        return NULL;
    *at = terminator + 1;
    return arena_strndup(arena, start, terminator - start);
}

/* `base` is where .stapsdt.base is now: a tool that moves the code leaves the notes as they are. */
static struct sdt_note *parse_note(struct arena *arena, const char *at, size_t size, uint64_t base)
{
    struct note_addresses addresses;
    const char *end = at + size;
    if (size < sizeof addresses)
        return NULL;
    memcpy(&addresses, at, sizeof addresses);
    at += sizeof addresses;
    uint64_t shift = base && addresses.base ? base - addresses.base : 0;
    struct sdt_note *note = ARENA_NEW(arena, struct sdt_note);
    note->address = addresses.probe + shift;
    note->semaphore = addresses.semaphore ? addresses.semaphore + shift : 0;
    note->provider = take_string(arena, &at, end);
    note->name = take_string(arena, &at, end);
    note->arguments = take_string(arena, &at, end);
    return note->arguments ? note : NULL;
}

static bool is_nop(const struct code_reader *reader, uint64_t address)
{
    uint8_t bytes[4] = {0};
#ifdef __x86_64__
    return code_reader_read(reader, address, bytes, 2) &&
           (bytes[0] == 0x90 || (bytes[0] == 0x0f && bytes[1] == 0x1f));
#else
    return code_reader_read(reader, address, bytes, 4) && memcmp(bytes, "\x1f\x20\x03\xd5", 4) == 0;
#endif
}

/* Semaphores are in .probes by custom only, so this rules out just what is no variable. */
static bool may_be_semaphore(Elf *elf, uint64_t address)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header));) {
        bool holds_variables = header.sh_type == SHT_PROGBITS || header.sh_type == SHT_NOBITS;
        if (!holds_variables || !(header.sh_flags & SHF_WRITE) || header.sh_flags & SHF_TLS ||
            address - header.sh_addr >= header.sh_size)
            continue;
        const char *name = elf_section_name(elf, &header);
        return address % sizeof(uint16_t) == 0 && !g_str_has_prefix(name, ".got") &&
               !g_str_has_prefix(name, ".data.rel.ro");
    }
    return false;
}

/* The kernel writes at both addresses, so a wrong one can crash the program. */
static bool is_sound(const struct code_reader *reader, const struct sdt_note *note)
{
    const char *fault = NULL;
    if (!is_nop(reader, note->address))
        fault = "is not at a nop";
    else if (note->semaphore && !may_be_semaphore(reader->file.elf, note->semaphore))
        fault = "has a semaphore that is no variable";
    if (fault)
        diagnose_once("%s is damaged: its probe %s:%s %s, and is left out",
                      binary_path(reader->binary), note->provider, note->name, fault);
    return !fault;
}

GPtrArray *sdt_notes_read(struct arena *arena, const struct code_reader *reader)
{
    GPtrArray *notes = arena_list(arena);
    GElf_Shdr section;
    uint64_t base =
        elf_section_named(reader->file.elf, ".stapsdt.base", &section) ? section.sh_addr : 0;
    Elf_Data *data = elf_section_named(reader->file.elf, ".note.stapsdt", &section);
    GElf_Nhdr header;
    size_t name, body;
    for (size_t next = 0; data && (next = gelf_getnote(data, next, &header, &name, &body));) {
        struct sdt_note *note =
            parse_note(arena, (char *)data->d_buf + body, header.n_descsz, base);
        /* The linker leaves the notes of code that it discards, with an address of 0. */
        if (note && header.n_type == NOTE_TYPE && note->address && is_sound(reader, note))
            g_ptr_array_add(notes, note);
    }
    return notes;
}

char **sdt_split_arguments(const char *arguments)
{
    GPtrArray *each = g_ptr_array_new();
    for (const char *at = arguments; *(at += strspn(at, " "));) {
        const char *start = at;
        for (int depth = 0; *at && (*at != ' ' || depth > 0); at++)
            depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
        g_ptr_array_add(each, g_strndup(start, at - start));
    }
    g_ptr_array_add(each, NULL);
    return (char **)g_ptr_array_free(each, false);
}
