#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

char *file_identity(const struct stat *status)
{
    return g_strdup_printf("%lx %lx %lx %lx.%lx", status->st_dev, status->st_ino, status->st_size,
                           status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

uint64_t file_modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;
}

bool elf_reader_begin(struct elf_reader *reader, int fd)
{
    elf_version(EV_CURRENT);
    *reader = (struct elf_reader){elf_begin(fd, ELF_C_READ, NULL), fd};
    GElf_Ehdr header;
    if (elf_kind(reader->elf) == ELF_K_ELF && gelf_getehdr(reader->elf, &header))
        return true;
    elf_reader_end(reader);
    return false;
}

void elf_reader_end(struct elf_reader *reader)
{
    elf_end(reader->elf);
    if (reader->fd >= 0)
        close(reader->fd);
    *reader = (struct elf_reader){.fd = -1};
}

bool elf_is_for_this_machine(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_machine == OWN_MACHINE &&
           header.e_ident[EI_CLASS] == ELFCLASS64;
}

struct build_id elf_build_id(Elf *elf)
{
    struct build_id id = {0};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    if (size > 0 && (size_t)size <= sizeof id.bytes) {
        id.size = (uint8_t)size;
        memcpy(id.bytes, bytes, id.size);
    }
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

char *build_id_format(const struct build_id *id)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < id->size; i++)
        g_string_append_printf(text, "%02x", id->bytes[i]);
    return g_string_free(text, false);
}

struct build_id build_id_parse(const char *text)
{
    struct build_id id = {0};
    for (; id.size < sizeof id.bytes && g_ascii_isxdigit(text[0]) && g_ascii_isxdigit(text[1]);
         text += 2)
        id.bytes[id.size++] = g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);
    return id;
}

Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *after, GElf_Shdr *header)
{
    Elf_Scn *section = elf_nextscn(elf, after);
    return section && gelf_getshdr(section, header) ? section : NULL;
}

Elf_Scn *elf_section_of_type(Elf *elf, unsigned type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, header));)
        if (header->sh_type == type)
            return section;
    return NULL;
}

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    return name ? name : "";
}

static Elf_Data *contents_of(Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

/* Older linkers, and Go's before 1.19, compress .debug_NAME as .zdebug_NAME. It keeps that name. */
static Elf_Data *inflated_contents_of(Elf_Scn *section)
{
    Elf_Data *data = contents_of(section);
    bool is_deflated = data && data->d_size > 4 && memcmp(data->d_buf, "ZLIB", 4) == 0;
    return is_deflated && elf_compress_gnu(section, 0, 0) < 0 ? NULL : contents_of(section);
}

Elf_Data *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, header));) {
        const char *own = elf_section_name(elf, header);
        if (g_str_has_prefix(own, ".zdebug_") && g_str_equal(own + 2, name + 1))
            return inflated_contents_of(section);
        if (g_str_equal(own, name))
            return header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0
                       ? NULL
                       : contents_of(section);
    }
    return NULL;
}

static bool holds_names(Elf *elf, size_t index)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_getscn(elf, index), &header) && header.sh_type == SHT_STRTAB;
}

static bool lies_beyond(uint64_t offset, uint64_t length, uint64_t size)
{
    return length && (offset > size || length > size - offset);
}

static const char *find_damage(Elf *elf, uint64_t size)
{
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || !file.e_shoff)
        return NULL;
    if (lies_beyond(file.e_shoff, gelf_fsize(elf, ELF_T_SHDR, MAX(file.e_shnum, 1), EV_CURRENT),
                    size))
        return "it ends before its section headers do";
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0 || (names && !holds_names(elf, names)))
        return "its sections have no names";
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header));) {
        if (header.sh_type != SHT_NOBITS && lies_beyond(header.sh_offset, header.sh_size, size))
            return "it ends before one of its sections does";
        if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            (!holds_names(elf, header.sh_link) ||
             header.sh_size % gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT)))
            return "a table of its symbols is malformed";
    }
    return NULL;
}

bool elf_tell_damage(const struct elf_reader *file, const char *path)
{
    struct stat status;
    const char *damage =
        fstat(file->fd, &status) == 0 ? find_damage(file->elf, status.st_size) : NULL;
    if (damage)
        diagnose_once("%s is damaged: %s. Names, lines and probes may be missing", path, damage);
    return damage;
}
