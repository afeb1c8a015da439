/* The fields of records and keys (codegen/actions.h), read back. */
#pragma once

#include "codegen/actions.h"
#include "trace/namer.h"

/* A scalar has a `number`. All else has `bytes`, which for a symbol or a stack are its text. */
struct datum {
    const struct type *type;
    int64_t number;
    const char *bytes;
    uint32_t length;
    bool is_literal;
};

struct decoder {
    struct namer *namer;
    const uint8_t *state;
    GArray *data;
    GString *text;
};

void decoder_init(struct decoder *decoder, struct namer *namer, const uint8_t *state);
void decoder_clear(struct decoder *decoder);

/* The first byte after an action's fields. */
const uint8_t *fields_end(const struct action *action, const uint8_t *fields);

/* One datum for each field; they last until the next call. `time` is when they were recorded. */
const struct datum *decode_fields(struct decoder *decoder, const struct action *action,
                                  const uint8_t *fields, uint64_t time);
