/* Carries out what the records say: printing, and the actions on aggregations and the rest. */
#pragma once

#include "output/output.h"
#include "trace/conversions.h"
#include "trace/speculations.h"
#include "trace/tables.h"

struct consumer {
    const struct image *image;
    struct options *options;
    GPtrArray *probes; /* by id, from 1 */
    struct output *output;
    struct printer printer;
    struct decoder decoder;
    struct tables tables;
    struct speculations speculations;
    bool has_heading;
    GHashTable *flow_depths; /* by thread, of those that are in some function */
    uint32_t thread;

    /* Of the record in hand. */
    uint64_t cpu, time;
    const struct probe *flow_probe;
    bool has_gathered;
    bool is_in_line; /* a probe's name has been printed, and its line not yet ended */
};

void consumer_init(struct consumer *consumer, const struct buffers *buffers, GPtrArray *probes,
                   struct namer *namer, struct output *output);
void consumer_clear(struct consumer *consumer);

/* All that one firing recorded. */
void consumer_take(struct consumer *consumer, const uint8_t *record, size_t size);

/* Prints the aggregations that the script has not. */
void consumer_finish(struct consumer *consumer);

/* consume_call.c: an action that is neither speculate(), commit() nor discard(). */
void consume_call(struct consumer *consumer, const struct node *call, const struct datum *data,
                  unsigned count);
