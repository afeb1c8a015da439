/* The tables of `cpctrace report`. Each returns a new sheet; those that can fail, NULL. */
#pragma once

#include "base/error.h"
#include "profile/ledger.h"

struct view_options {
    struct order order;
    uint64_t limit; /* of rows after the total, or of panels */
    bool is_text;
};

struct sheet *view_list(const char *name, const struct profile *profile, struct ledger *ledger,
                        const struct view_options *options);
struct sheet *view_data(const struct profile *profile, struct ledger *ledger,
                        const struct view_options *options);
struct sheet *view_callers(const struct profile *profile, const struct view_options *options);

/* `wanted` is a function or a file; NULL for the sampled parts of the busiest files at hand. */
struct sheet *view_source(const struct profile *profile, const char *wanted,
                          const struct view_options *options, GError **error);
struct sheet *view_disassembly(const struct profile *profile, const char *wanted,
                               const struct view_options *options, GError **error);

struct comparand {
    const struct profile *profile;
    const struct ledger *ledger;
};

struct sheet *view_difference(struct comparand base, struct comparand now, bool is_of_data,
                              const struct view_options *options, GError **error);
