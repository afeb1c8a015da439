/*
 * An experiment's file: a header, and blocks of records. Each block is compressed and checked by
 * itself, so whatever cuts the file short, the blocks before that still read.
 */
#pragma once

#include "base/error.h"
#include "output/wire.h"
#include "profile/format.h"

struct store;

/* Refuses a path that exists. For NULL it takes the first of test.1.er, test.2.er... that is free.
 */
struct store *store_create(const char *path, GError **error);

/* Fails if any write has. With `discards`, it removes the file. */
bool store_close(struct store *store, bool discards, GError **error);

const char *store_path(const struct store *store);

/* These three are for any thread. A block takes the records out of `records`. */
void store_add_block(struct store *store, GString *records);
uint64_t store_size(struct store *store);
bool store_has_failed(struct store *store);

/* A field of a record that is being written: text, or else a number. */
struct field_value {
    uint64_t number;
    const char *text;
};

/* RECORD(out, RECORD_NOTE, [NOTE_TEXT].text = "...") appends one. */
void record_append(GString *records, enum record_kind kind, const struct field_value *fields);
#define RECORD(records, kind, ...) \
    record_append(records, kind, (const struct field_value[MOST_FIELDS]){__VA_ARGS__})

/* Passes on each block's records, for as long as they are intact and `take` agrees. */
bool store_read(const char *path, bool (*take)(struct wire_span records, void *data), void *data,
                GError **error);
