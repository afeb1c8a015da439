/* What an address means. The strings live as long as the object that resolved the address. */
#pragma once

#include <stdint.h>

struct binary;

struct place {
    const char *module;   /* the file's base name, "[vdso]" or "vmlinux"; NULL outside any */
    const char *function; /* demangled; NULL unless a symbol covers the address */
    uint64_t offset;      /* from the start of the function, if there is one */

    /* User addresses only, for binary_line(). NULL when the file cannot be read. */
    struct binary *binary;
    uint64_t link_address; /* the address as the file's own tables give it */
};
