/* Small things that every reader of ELF files needs. */
#pragma once

#include <gelf.h>

#include "symbols/binary.h"

/* Changes with any change to the file. Free with g_free. */
char *file_identity(const struct stat *status);

uint64_t file_modified_ns(const struct stat *status);

/* Takes over `fd`, and closes it if it is not an ELF file. */
bool elf_reader_begin(struct elf_reader *reader, int fd);
void elf_reader_end(struct elf_reader *reader);

/* And of 64 bits. */
bool elf_is_for_this_machine(Elf *elf);

struct build_id elf_build_id(Elf *elf);
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* To and from hexadecimal. Free the text with g_free. */
char *build_id_format(const struct build_id *id);
struct build_id build_id_parse(const char *text);

/* The section after `after` (or the first, for NULL) and its header; NULL at the end. */
Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *after, GElf_Shdr *header);
Elf_Scn *elf_section_of_type(Elf *elf, unsigned type, GElf_Shdr *header);

/* "" if it cannot be read. */
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);

/* The contents of a section, uncompressed; NULL if it is absent, empty or damaged. */
Elf_Data *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* If the file's tables do not hold together, says so once, and returns true. */
bool elf_tell_damage(const struct elf_reader *file, const char *path);
