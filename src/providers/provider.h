/*
 * Providers make probes, and know the places in the kernel where those fire. Each is one file with
 * one struct provider, and a row in the table in catalog.c.
 *
 * They are called in four rounds: provide() for each description in the script; typed_argument()
 * as clauses are checked; plan(), which turns the enabled probes into sites for the code generator;
 * and, once the sites' programs are loaded, attach() for each site.
 */
#pragma once

#include "codegen/image.h"
#include "counters/minimum.h"
#include "counters/sampler.h"

struct catalog;

struct provider {
    const char *name;

    /*
     * Calls catalog_offer() for the probes that the description might match. An error says why it
     * cannot; it is shown only if no provider has a match.
     */
    bool (*provide)(struct catalog *catalog, const struct description *description, GError **error);

    /* Optional. False if the probe has no args[index]. */
    bool (*typed_argument)(struct catalog *catalog, const struct probe *probe, unsigned index,
                           struct typed_argument *argument);

    /* Calls catalog_add_site() for places that serve all of `probes`. NULL: see pid_site.h. */
    bool (*plan)(struct catalog *catalog, GPtrArray *probes, GError **error);

    bool (*attach)(struct catalog *catalog, struct site *site, GError **error);
};

extern const struct provider provider_dtrace, provider_cpc, provider_profile, provider_syscall;
extern const struct provider provider_proc, provider_sched, provider_sdt, provider_fbt;
extern const struct provider provider_pid, provider_usdt;

/* The command that -c has started, and holds until tracing begins. */
struct held_command {
    pid_t pid; /* 0 if there is none */
    void *target;
    bool (*map_libraries)(void *target, GError **error); /* NULL once that is done */
};

/* The probes that a run knows of, and what providers work with. */
struct catalog {
    struct arena *arena;
    struct program *program;
    bool is_listing;

    GPtrArray *probes; /* the id of each is one more than its index */
    GHashTable *by_name;
    GPtrArray *matches; /* of the description in hand */
    GPtrArray *cleanups;

    struct sampler *sampler;
    struct minimums *minimums; /* NULL until a cpc probe needs them */
    uint32_t sampler_cells;    /* in the state */

    struct held_command command;
    GPtrArray *user_processes; /* that pid and USDT probes name */

    /* Read from the kernel when first needed. */
    GPtrArray *tracepoints;
    struct kernel_code *kernel_code;

    /* From plan() on. */
    struct user_site *user_site; /* NULL without such processes */
    uint8_t *state;              /* from attach() on */
    struct image *image;
    struct loader *loader;
    GPtrArray *sites;
    GPtrArray *kprobe_links;
    uint32_t code_bounds, code_bound_count; /* in the state: see drop_tracing_frames() */
    GPtrArray *counters;                    /* that cpcread() reads */
};

/* Whether a part of the description matches the text. */
bool description_matches(const struct description *description, enum description_part part,
                         const char *text);
bool description_has_glob(const struct description *description, enum description_part part);

/* If the description matches these parts, which are copied, the probe; its `data` starts NULL. */
struct probe *catalog_offer(struct catalog *catalog, const struct provider *provider,
                            const struct description *description,
                            const char *const parts[PART_COUNT]);

/* Copies the site. It gets an empty array of probes if it has none. */
struct site *catalog_add_site(struct catalog *catalog, const struct provider *provider,
                              struct site site);

/* Has `release(data)` called when the catalog is freed. Returns `data`. */
void *catalog_keep(struct catalog *catalog, void *data, GDestroyNotify release);

/* PROVIDER:MODULE:FUNCTION:NAME */
const char *probe_name(struct arena *arena, const struct probe *probe);

/* An attach() for sites whose `data` is the name of a raw tracepoint. */
bool catalog_attach_tracepoint(struct catalog *catalog, struct site *site, GError **error);
