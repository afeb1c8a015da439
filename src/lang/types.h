/* D's types: those of C, laid out as C lays them out, plus strings, stacks and symbols. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum { OBJECT_SIZE_LIMIT = 1 << 30, PART_LIMIT = 100000 };

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER, /* enums too */
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_STRING,
    TYPE_STACK,
    TYPE_SYMBOL,
};

/* How much of its place an address of TYPE_SYMBOL shows. */
enum symbol_detail { SYMBOL_MODULE, SYMBOL_FUNCTION, SYMBOL_ADDRESS, SYMBOL_LINE };

struct member {
    const char *name; /* NULL for an anonymous struct or union, or padding */
    const struct type *type;
    uint64_t bit_offset;
    unsigned bit_size; /* 0 unless a bit-field */
    int64_t value;     /* of an enumerator */
};

/* The body of a struct, union or enum. Its typedefs share it, so they see it completed. */
struct record {
    GPtrArray *members;
    uint64_t bits;
    unsigned alignment;
    bool is_begun, is_complete;
    /* Of a script's own struct or union. */
    GHashTable *by_name;
    unsigned depth;
    uint64_t part_count; /* its members, their members and so on; an array counts as one element */
    /* Kernel types get their members on first use, or all of the kernel would be read. */
    void (*load_members)(struct record *record);
    void *loader;
    uint32_t kernel_id;
};

struct type {
    enum type_kind kind;
    const char *name;        /* NULL for pointers, arrays and functions without a typedef */
    const struct type *base; /* pointed to, held or returned */
    struct record *record;
    uint64_t size;  /* read it with type_size() */
    uint64_t count; /* of an array; 0 if not known */
    unsigned depth; /* read it with type_depth() */
    bool is_signed;
    bool is_bool;
    bool is_user; /* a stack or symbol of user space */
    enum symbol_detail detail;
};

extern const struct type type_void, type_bool, type_char, type_uchar, type_short, type_ushort,
    type_int, type_uint, type_long, type_ulong, type_long_long, type_ulong_long, type_float,
    type_double, type_long_double, type_void_pointer;

const struct type *type_integer(uint64_t size, bool is_signed);
const struct type *type_pointer(struct arena *arena, const struct type *base);
const struct type *type_array(struct arena *arena, const struct type *base, uint64_t count);
const struct type *type_function(struct arena *arena, const struct type *result);
const struct type *type_alias(struct arena *arena, const struct type *type, const char *name);

/* An incomplete struct or union, or with TYPE_INTEGER an enum. `tag` may be NULL. */
struct type *type_record(struct arena *arena, enum type_kind kind, const char *tag);

/* Places a member after those before it. */
void type_add_member(const struct type *type, struct member *member);

GPtrArray *type_members(const struct type *type);

/* Looks inside anonymous members too; the offset is from the start of `type`. */
bool type_find_member(const struct type *type, const char *name, struct member *found);

uint64_t type_size(const struct type *type);

/* How many levels a walk through the type may go down. None follows a pointer into a record. */
unsigned type_depth(const struct type *type);

bool type_is_complete(const struct type *type);
bool type_is_record(const struct type *type);
bool type_is_scalar(const struct type *type);

/* A string, or a pointer to or array of char. */
bool type_is_text(const struct type *type);

/* Whether the two differ in nothing but typedef names. */
bool type_equal(const struct type *a, const struct type *b);

/* C's integer promotion, and its usual arithmetic conversions. */
const struct type *type_promote(const struct type *type);
const struct type *type_common(const struct type *a, const struct type *b);

/* The value as an integer of this type holds it, extended to 64 bits. */
int64_t type_wrap(const struct type *type, int64_t value);

const char *type_name(struct arena *arena, const struct type *type);
