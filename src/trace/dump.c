#include "trace/dump.h"

#include <string.h>

enum { BYTES_PER_ROW = 16, TYPED_INDENT = 44 };

void dump_bytes(GString *out, const char *bytes, size_t length)
{
    g_string_append(
        out, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n");
    for (size_t row = 0; row < length; row += BYTES_PER_ROW) {
        size_t count = MIN(length - row, BYTES_PER_ROW);
        g_string_append_printf(out, "%10zx:", row);
        for (size_t i = 0; i < count; i++)
            g_string_append_printf(out, " %02x", (unsigned char)bytes[row + i]);
        g_string_append_printf(out, "%*s", (int)(BYTES_PER_ROW - count) * 3 + 2, "");
        for (size_t i = 0; i < count; i++)
            g_string_append_c(out, g_ascii_isprint(bytes[row + i]) ? bytes[row + i] : '.');
        g_string_append_c(out, '\n');
    }
}

struct dumper {
    GString *out;
    struct arena *arena;
    const unsigned char *bytes;
    uint64_t bits;
    bool is_cut;
};

static bool is_zero(const struct dumper *dumper, uint64_t first_bit, uint64_t bits)
{
    for (uint64_t bit = first_bit; bit < first_bit + bits && bit < dumper->bits; bit++)
        if (dumper->bytes[bit / 8] >> bit % 8 & 1)
            return false;
    return true;
}

static int64_t read_scalar(const struct dumper *dumper, const struct member *member, uint64_t bits)
{
    uint64_t value = 0;
    for (uint64_t i = 0; i < bits; i++)
        value |= (uint64_t)!is_zero(dumper, member->bit_offset + i, 1) << i;
    bool is_negative = member->type->is_signed && bits < 64 && value << 1 >> bits;
    return (int64_t)(is_negative ? value | UINT64_MAX << bits : value);
}

static void dump_scalar(struct dumper *dumper, const struct member *member, uint64_t bits)
{
    const struct type *type = member->type;
    int64_t value = read_scalar(dumper, member, MIN(bits, 64));
    GPtrArray *enumerators = type->record ? type_members(type) : NULL;
    for (guint i = 0; enumerators && i < enumerators->len; i++) {
        const struct member *enumerator = enumerators->pdata[i];
        if (enumerator->value == value) {
            g_string_append(dumper->out, enumerator->name);
            return;
        }
    }
    if (type->kind != TYPE_INTEGER)
        g_string_append_printf(dumper->out, "0x%lx", value);
    else if (type == &type_char && g_ascii_isprint(value))
        g_string_append_printf(dumper->out, "'%c'", (char)value);
    else
        g_string_append_printf(dumper->out, type->is_signed ? "%ld" : "%lu", value);
}

static void dump_member(struct dumper *dumper, const struct member *member, int depth);

static void dump_parts(struct dumper *dumper, const struct member *whole, int depth)
{
    const struct type *type = whole->type;
    GPtrArray *members = type_is_record(type) ? type_members(type) : NULL;
    const struct type *element = type->kind == TYPE_STRING ? &type_char : type->base;
    uint64_t count = members ? members->len : type->kind == TYPE_STRING ? type->size : type->count;
    g_string_append(dumper->out, members ? " {\n" : " [\n");
    for (uint64_t i = 0; i < count && !dumper->is_cut; i++) {
        struct member part =
            members ? *(struct member *)members->pdata[i]
                    : (struct member){.type = element, .bit_offset = i * type_size(element) * 8};
        part.bit_offset += whole->bit_offset;
        if (!members && element == &type_char && is_zero(dumper, part.bit_offset, 8))
            break;
        dump_member(dumper, &part, depth + 1);
    }
    g_string_append_printf(dumper->out, "%*s%c", TYPED_INDENT + depth, "", members ? '}' : ']');
}

static void dump_member(struct dumper *dumper, const struct member *member, int depth)
{
    const struct type *type = member->type;
    bool has_parts = type_is_record(type) || type->kind == TYPE_ARRAY || type->kind == TYPE_STRING;
    uint64_t bits = member->bit_size ? member->bit_size : type_size(type) * 8;
    if (bits > 0 && member->bit_offset + (has_parts ? 1 : bits) > dumper->bits) {
        g_string_append_printf(dumper->out, "%*s...\n", TYPED_INDENT + depth, "");
        dumper->is_cut = true;
        return;
    }
    if (depth > 0 && member->bit_offset + bits <= dumper->bits &&
        is_zero(dumper, member->bit_offset, bits))
        return;
    g_string_append_printf(dumper->out, "%*s", TYPED_INDENT + depth, "");
    if (member->name)
        g_string_append_printf(dumper->out, ".%s = ", member->name);
    g_string_append_printf(dumper->out, "(%s)", type_name(dumper->arena, type));
    if (has_parts)
        dump_parts(dumper, member, depth);
    else
        dump_scalar(dumper, member, bits);
    g_string_append(dumper->out, depth > 0 ? ",\n" : "\n");
}

void dump_typed(GString *out, const struct type *type, const char *bytes, size_t length)
{
    struct dumper dumper = {out, arena_new(), (const unsigned char *)bytes, length * 8, false};
    dump_member(&dumper, &(struct member){.type = type}, 0);
    arena_free(dumper.arena);
}
