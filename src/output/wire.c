#include "output/wire.h"

enum { VARINT = 0, FIXED_64 = 1, BYTES = 2, FIXED_32 = 5, TYPE_BITS = 3, LONGEST_VARINT = 10 };

void wire_put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

void wire_put_number(GString *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    wire_put_varint(out, field << TYPE_BITS | VARINT);
    wire_put_varint(out, value);
}

void wire_put_bytes(GString *out, unsigned field, const void *bytes, size_t size)
{
    if (!bytes)
        return;
    wire_put_varint(out, field << TYPE_BITS | BYTES);
    wire_put_varint(out, size);
    g_string_append_len(out, bytes, (gssize)size);
}

void wire_put_text(GString *out, unsigned field, const char *text)
{
    wire_put_bytes(out, field, text, text ? strlen(text) : 0);
}

void wire_put_message(GString *out, unsigned field, GString *message)
{
    wire_put_bytes(out, field, message->str, message->len);
    g_string_truncate(message, 0);
}

bool wire_take_varint(struct wire_span *in, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < MIN(in->size, LONGEST_VARINT); i++) {
        *value |= (uint64_t)(in->at[i] & 0x7f) << 7 * i;
        if (in->at[i] < 0x80) {
            *in = (struct wire_span){in->at + i + 1, in->size - i - 1};
            return true;
        }
    }
    return false;
}

bool wire_take_field(struct wire_span *in, struct wire_field *field)
{
    struct wire_span rest = *in;
    uint64_t tag, size = 0;
    if (!wire_take_varint(&rest, &tag))
        return false;
    *field = (struct wire_field){.number = tag >> TYPE_BITS};
    unsigned type = tag & ((1 << TYPE_BITS) - 1);
    if (type == FIXED_64 || type == FIXED_32)
        size = type == FIXED_64 ? 8 : 4;
    else if ((type != VARINT && type != BYTES) ||
             !wire_take_varint(&rest, type == BYTES ? &size : &field->value))
        return false;
    if (size > rest.size)
        return false;
    if (type == BYTES)
        field->bytes = (struct wire_span){rest.at, size};
    *in = (struct wire_span){rest.at + size, rest.size - size};
    return true;
}
