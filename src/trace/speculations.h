/* What clauses recorded after speculate(), held until it is committed or discarded. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* One clause's items. */
struct speculated {
    uint64_t cpu, time;
    size_t size;
    uint8_t items[];
};

struct speculations {
    GHashTable *by_token;
    size_t size_limit; /* of each */
    uint64_t drops;
};

void speculations_init(struct speculations *speculations, size_t size_limit);
void speculations_clear(struct speculations *speculations);
void speculations_hold(struct speculations *speculations, uint64_t token,
                       const struct speculated *head, const uint8_t *items);

/* An array of struct speculated, possibly empty. Unref it. */
GPtrArray *speculations_take(struct speculations *speculations, uint64_t token);
