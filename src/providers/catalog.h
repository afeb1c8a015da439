/* Finding the probes that a script names, and taking them through the providers' rounds. */
#pragma once

#include "providers/provider.h"

enum { PROBE_BEGIN = 1, PROBE_END, PROBE_ERROR };

struct catalog *catalog_new(struct program *program, bool is_listing);
void catalog_free(struct catalog *catalog);

/* Adds each clause to the probes that it describes. Returns how many pairs that makes, or -1. */
int catalog_enable(struct catalog *catalog, GPtrArray *clauses, GError **error);

/* For struct program_host. */
bool catalog_typed_argument(struct catalog *catalog, const struct clause *clause, unsigned index,
                            struct typed_argument *argument, GError **error);

/* Plans the sites of all enabled probes, and has the image generate them. */
bool catalog_plan(struct catalog *catalog, struct image *image, struct loader *loader,
                  GError **error);

/* Loads and attaches every site, once the image's maps exist. Nothing fires until it is active. */
bool catalog_attach(struct catalog *catalog, uint8_t *state, GError **error);

/* Fires PROBE_BEGIN or PROBE_END, if it is enabled. */
bool catalog_fire(struct catalog *catalog, uint32_t id, GError **error);
