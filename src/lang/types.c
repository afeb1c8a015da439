#include "lang/types.h"

#include <string.h>

#define INTEGER(spelling, bytes, sign)                                                 \
    {                                                                                  \
        .kind = TYPE_INTEGER, .name = (spelling), .size = (bytes), .is_signed = (sign) \
    }

const struct type type_void = {.kind = TYPE_VOID, .name = "void"};
const struct type type_bool = {.kind = TYPE_INTEGER, .name = "bool", .size = 1, .is_bool = true};
const struct type type_char = INTEGER("char", 1, true);
const struct type type_uchar = INTEGER("unsigned char", 1, false);
const struct type type_short = INTEGER("short", 2, true);
const struct type type_ushort = INTEGER("unsigned short", 2, false);
const struct type type_int = INTEGER("int", 4, true);
const struct type type_uint = INTEGER("unsigned int", 4, false);
const struct type type_long = INTEGER("long", 8, true);
const struct type type_ulong = INTEGER("unsigned long", 8, false);
const struct type type_long_long = INTEGER("long long", 8, true);
const struct type type_ulong_long = INTEGER("unsigned long long", 8, false);
const struct type type_float = {.kind = TYPE_FLOAT, .name = "float", .size = 4};
const struct type type_double = {.kind = TYPE_FLOAT, .name = "double", .size = 8};
const struct type type_long_double = {.kind = TYPE_FLOAT, .name = "long double", .size = 16};
const struct type type_void_pointer = {.kind = TYPE_POINTER, .base = &type_void, .size = 8};

static const struct type *keep(struct arena *arena, struct type type)
{
    return arena_copy(arena, &type, sizeof type);
}

const struct type *type_integer(uint64_t size, bool is_signed)
{
    switch (size) {
    case 1:
        return is_signed ? &type_char : &type_uchar;
    case 2:
        return is_signed ? &type_short : &type_ushort;
    case 4:
        return is_signed ? &type_int : &type_uint;
    default:
        return is_signed ? &type_long : &type_ulong;
    }
}

unsigned type_depth(const struct type *type)
{
    return type_is_record(type) ? type->record->depth : type->depth;
}

const struct type *type_pointer(struct arena *arena, const struct type *base)
{
    return keep(arena,
                (struct type){TYPE_POINTER, .base = base, .size = 8, .depth = base->depth + 1});
}

const struct type *type_array(struct arena *arena, const struct type *base, uint64_t count)
{
    return keep(arena, (struct type){TYPE_ARRAY, .base = base, .count = count,
                                     .depth = type_depth(base) + 1});
}

const struct type *type_function(struct arena *arena, const struct type *result)
{
    return keep(arena, (struct type){TYPE_FUNCTION, .base = result, .depth = result->depth + 1});
}

const struct type *type_alias(struct arena *arena, const struct type *type, const char *name)
{
    struct type alias = *type;
    alias.name = name;
    return keep(arena, alias);
}

struct type *type_record(struct arena *arena, enum type_kind kind, const char *tag)
{
    const char *keyword = kind == TYPE_INTEGER ? "enum" : kind == TYPE_STRUCT ? "struct" : "union";
    struct type *type = ARENA_NEW(arena, struct type);
    if (kind == TYPE_INTEGER)
        *type = type_int;
    type->kind = kind;
    type->name = tag ? arena_printf(arena, "%s %s", keyword, tag) : keyword;
    type->record = ARENA_NEW(arena, struct record);
    type->record->members = arena_list(arena);
    type->record->alignment = 1;
    return type;
}

static uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static unsigned type_alignment(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type_alignment(type->base);
    if (type_is_record(type)) {
        type_members(type);
        return type->record->alignment;
    }
    return type->kind == TYPE_STRING ? 1 : MAX(type->size, 1);
}

static uint64_t count_parts(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return count_parts(type->base);
    return type_is_record(type) ? type->record->part_count : 0;
}

void type_add_member(const struct type *type, struct member *member)
{
    struct record *record = type->record;
    unsigned alignment = type_alignment(member->type);
    uint64_t unit = alignment * UINT64_C(8);
    uint64_t next = type->kind == TYPE_UNION ? 0 : record->bits;
    bool shares_unit = member->bit_size && next % unit + member->bit_size <= unit;
    member->bit_offset = shares_unit ? next : round_up(next, unit);
    uint64_t bits = member->bit_size ? member->bit_size : type_size(member->type) * 8;
    record->bits = MAX(record->bits, member->bit_offset + bits);
    record->alignment = MAX(record->alignment, alignment);
    record->depth = MAX(record->depth, type_depth(member->type) + 1);
    record->part_count += 1 + count_parts(member->type);
    g_ptr_array_add(record->members, member);
}

GPtrArray *type_members(const struct type *type)
{
    struct record *record = type->record;
    if (record->load_members) {
        record->load_members(record);
        record->load_members = NULL;
        FOR_EACH(struct member, member, record->members)
            record->alignment = MAX(record->alignment, type_alignment(member->type));
    }
    return record->members;
}

bool type_find_member(const struct type *type, const char *name, struct member *found)
{
    GHashTable *by_name = type->record->by_name;
    const struct member *own = by_name ? g_hash_table_lookup(by_name, name) : NULL;
    if (own) {
        *found = *own;
        return true;
    }
    GPtrArray *members = type_members(type);
    FOR_EACH(struct member, member, members) {
        if (member->name && strcmp(member->name, name) == 0) {
            *found = *member;
            return true;
        }
        if (!member->name && type_is_record(member->type) &&
            type_find_member(member->type, name, found)) {
            found->bit_offset += member->bit_offset;
            return true;
        }
    }
    return false;
}

uint64_t type_size(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type->count * type_size(type->base);
    if (!type_is_record(type))
        return type->size;
    const struct record *record = type->record;
    return round_up(record->bits, record->kernel_id ? 8 : record->alignment * UINT64_C(8)) / 8;
}

bool type_is_complete(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type_is_complete(type->base);
    if (type_is_record(type))
        return type->record->is_complete;
    return type->kind != TYPE_VOID && type->kind != TYPE_FUNCTION;
}

bool type_is_record(const struct type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

bool type_is_scalar(const struct type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

bool type_is_text(const struct type *type)
{
    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        return type->base->kind == TYPE_INTEGER && type->base->size == 1;
    return type->kind == TYPE_STRING;
}

bool type_equal(const struct type *a, const struct type *b)
{
    if (a->kind != b->kind)
        return false;
    if (type_is_record(a))
        return a->record == b->record;
    if (a->base)
        return a->count == b->count && type_equal(a->base, b->base);
    /* Plain char is signed in D, and unsigned in the kernel. */
    return a->size == b->size && (a->is_signed == b->is_signed || a->size == 1) &&
           a->is_user == b->is_user && a->detail == b->detail;
}

const struct type *type_promote(const struct type *type)
{
    return type->size < 4 ? &type_int : type_integer(type->size, type->is_signed);
}

const struct type *type_common(const struct type *a, const struct type *b)
{
    a = type_promote(a);
    b = type_promote(b);
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed ? b : a;
}

int64_t type_wrap(const struct type *type, int64_t value)
{
    if (type->is_bool)
        return value != 0;
    unsigned spare = 64 - 8 * type->size;
    uint64_t high = (uint64_t)value << spare;
    return type->is_signed ? (int64_t)high >> spare : (int64_t)(high >> spare);
}

const char *type_name(struct arena *arena, const struct type *type)
{
    if (type->name)
        return type->name;
    const char *base = type_name(arena, type->base);
    const char *gap = g_str_has_suffix(base, "*") ? "" : " ";
    if (type->kind == TYPE_ARRAY)
        return arena_printf(arena, "%s%s[%lu]", base, gap, type->count);
    return arena_printf(arena, "%s%s%s", base, gap, type->kind == TYPE_POINTER ? "*" : "()");
}
