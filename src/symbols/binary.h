/*
 * An ELF program or library. Opening one reads its headers; symbols and lines are read when first
 * asked for, and only if the file is still what it was then. Files are read, never mapped: one that
 * is truncated under us gives an error rather than SIGBUS.
 *
 * Addresses are link addresses: those in the file's own tables. One thread at a time may use the
 * functions that take a binary without const; references and the rest are for any thread.
 */
#pragma once

#include <libelf.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "symbols/place.h"

struct binary;

struct build_id {
    uint8_t size; /* 0 if there is none, or it is longer than the kernel reports */
    uint8_t bytes[20];
};

struct symbol {
    uint64_t address;
    uint64_t size;
    const char *name; /* as linked, without a version; binary_demangle() gives the other form */
    bool is_ifunc;    /* the code here only chooses an implementation */
    bool is_stub;     /* a PLT entry, named "NAME@plt" */
};

struct binary *binary_open(const char *path, GError **error);
/* For a file that was searched for, which must pass os_open_found(). */
struct binary *binary_open_found(const char *path);

/*
 * For a file that is open already; takes over `fd`. `path` is the file's name under `root`, the
 * directory that its process sees as "/", or "" for our own. The error's code is ENOEXEC if the
 * file is not ELF.
 */
struct binary *binary_adopt(int fd, const char *root, const char *path, GError **error);

/* Closes the file before anything is read from it; from now on it is opened again by name. */
void binary_unpin(struct binary *binary);

struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);

const char *binary_path(const struct binary *binary);
const struct stat *binary_status(const struct binary *binary);
const struct build_id *binary_build_id(const struct binary *binary);

/* Text that tells this file, as it was when opened, from all others. */
const char *binary_identity(const struct binary *binary);

bool binary_is_code(const struct binary *binary, uint64_t address);

/* Both are false for what is in no loaded segment. */
bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
bool binary_address_at(const struct binary *binary, uint64_t offset, uint64_t *address);

/*
 * The address that lies `distance` bytes (perhaps negative) after the start of a mapping of `size`
 * bytes of code from `offset`. False unless a segment holds it, in the file or only in memory.
 */
bool binary_address_beside(const struct binary *binary, uint64_t offset, uint64_t size,
                           uint64_t distance, uint64_t *address);

/*
 * The demangled name of the variable that covers `address`, or NULL. It shares nothing with the
 * functions below, so a second thread may use it beside them.
 */
const char *binary_variable_at(struct binary *binary, uint64_t address);

/*
 * All function symbols, those of a separate debug file included, in order of address. Among aliases
 * the best known name comes first.
 */
const struct symbol *binary_functions(struct binary *binary, size_t *count);

/* The best known name that covers `address`, or NULL. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t address);

/* The C++ or Rust name of one of this binary's symbols; for any other, its name. */
const char *binary_demangle(struct binary *binary, const struct symbol *symbol);

/* Sets the function and offset of a place that has a binary, if a symbol covers it. */
void binary_name_place(struct place *place);

/* Why symbols or lines could not be read. Returned once, else NULL. Free with g_error_free. */
GError *binary_take_trouble(struct binary *binary);

/* A libelf handle of the caller's own. */
struct elf_reader {
    Elf *elf;
    int fd;
};

/* Both fail if the file has been changed since it was opened, so what was read is void. */
bool binary_begin_reading(const struct binary *binary, struct elf_reader *reader, GError **error);
bool binary_end_reading(const struct binary *binary, struct elf_reader *reader, GError **error);
