/* The wire format of protocol buffers, as far as numbers and strings of bytes go. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void wire_put_varint(GString *out, uint64_t value);

/* These leave out a field that is 0 or NULL, which is how an absent one reads. */
void wire_put_number(GString *out, unsigned field, uint64_t value);
void wire_put_bytes(GString *out, unsigned field, const void *bytes, size_t size);
void wire_put_text(GString *out, unsigned field, const char *text);

/* Empties `message` for the next one. */
void wire_put_message(GString *out, unsigned field, GString *message);

struct wire_span {
    const uint8_t *at;
    size_t size;
};

struct wire_field {
    uint64_t number;
    uint64_t value;
    struct wire_span bytes;
};

/* Each takes from the front of `in`. False at its end, and for damage, which leaves some of it. */
bool wire_take_varint(struct wire_span *in, uint64_t *value);
bool wire_take_field(struct wire_span *in, struct wire_field *field);
