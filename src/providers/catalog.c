#include "providers/catalog.h"

#include <fnmatch.h>
#include <string.h>

#include "providers/housekeeping.h"
#include "providers/pid_site.h"

static const struct provider *const providers[] = {
    &provider_dtrace, &provider_cpc,  &provider_profile, &provider_syscall, &provider_pid,
    &provider_usdt,   &provider_proc, &provider_sched,   &provider_sdt,     &provider_fbt,
};

struct cleanup {
    void *data;
    GDestroyNotify release;
};

struct catalog *catalog_new(struct program *program, bool is_listing)
{
    struct arena *arena = program->arena;
    struct catalog *catalog = ARENA_NEW(arena, struct catalog);
    *catalog = (struct catalog){
        .arena = arena,
        .program = program,
        .is_listing = is_listing,
        .probes = arena_list(arena),
        .by_name = arena_table(arena, g_str_hash, g_str_equal),
        .matches = arena_list(arena),
        .cleanups = arena_list(arena),
        .sampler = sampler_new(),
        .user_processes = arena_list(arena),
        .sites = arena_list(arena),
        .kprobe_links = arena_list(arena),
        .counters = arena_list(arena),
    };
    /* BEGIN, END and ERROR have the first ids, named or not. */
    provider_dtrace.provide(catalog, &(struct description){.parts = {"", "", "", ""}}, NULL);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    sampler_free(catalog->sampler);
    for (guint i = catalog->cleanups->len; i-- > 0;) {
        struct cleanup *cleanup = catalog->cleanups->pdata[i];
        cleanup->release(cleanup->data);
    }
}

void *catalog_keep(struct catalog *catalog, void *data, GDestroyNotify release)
{
    struct cleanup cleanup = {data, release};
    g_ptr_array_add(catalog->cleanups, arena_copy(catalog->arena, &cleanup, sizeof cleanup));
    return data;
}

bool description_has_glob(const struct description *description, enum description_part part)
{
    return !*description->parts[part] || description->is_glob[part];
}

bool description_matches(const struct description *description, enum description_part part,
                         const char *text)
{
    const char *pattern = description->parts[part];
    return !*pattern || strcmp(pattern, text) == 0 ||
           (description->is_glob[part] && fnmatch(pattern, text, 0) == 0);
}

const char *probe_name(struct arena *arena, const struct probe *probe)
{
    return arena_printf(arena, "%s:%s:%s:%s", probe->parts[PART_PROVIDER],
                        probe->parts[PART_MODULE], probe->parts[PART_FUNCTION],
                        probe->parts[PART_NAME]);
}

struct probe *catalog_offer(struct catalog *catalog, const struct provider *provider,
                            const struct description *description,
                            const char *const parts[PART_COUNT])
{
    struct probe wanted = {.id = catalog->probes->len + 1, .provider = provider};
    for (int part = PART_COUNT - 1; part >= 0; part--) {
        if (!description_matches(description, part, parts[part]))
            return NULL;
        wanted.parts[part] = parts[part];
    }
    const char *name = probe_name(catalog->arena, &wanted);
    struct probe *probe = g_hash_table_lookup(catalog->by_name, name);
    if (!probe) {
        probe = arena_copy(catalog->arena, &wanted, sizeof wanted);
        for (int part = 0; part < PART_COUNT; part++)
            probe->parts[part] = arena_strndup(catalog->arena, parts[part], strlen(parts[part]));
        g_ptr_array_add(catalog->probes, probe);
        g_hash_table_insert(catalog->by_name, (char *)name, probe);
    }
    g_ptr_array_add(catalog->matches, probe);
    return probe;
}

/* Leaves the matches in the catalog. The error is the first provider's reason, if there are none.
 */
static void find_matches(struct catalog *catalog, const struct description *description,
                         GError **error)
{
    g_ptr_array_set_size(catalog->matches, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        providers[i]->provide(catalog, description, error && !*error ? error : NULL);
    if (catalog->matches->len > 0)
        g_clear_error(error);
}

/* Frees one part at a time, and looks among the probes that match then for a similar spelling. */
static void suggest_description(struct catalog *catalog, const struct description *description)
{
    for (int part = 0; part < PART_COUNT; part++) {
        struct description wider = *description;
        struct suggestion suggestion = {.word = description->parts[part]};
        if (description_has_glob(description, part))
            continue;
        wider.parts[part] = "";
        find_matches(catalog, &wider, NULL);
        FOR_EACH(struct probe, probe, catalog->matches)
            suggestion_consider(&suggestion, probe->parts[part]);
        if (suggestion.best) {
            program_advise(catalog->program, "did you mean '%s' instead of '%s'?", suggestion.best,
                           suggestion.word);
            return;
        }
    }
    program_advise(catalog->program, "cpctrace -l lists the probes%s",
                   catalog->program->target ? "; a program's own end in its process id, as in "
                                              "python$target:::gc-start"
                                            : "");
}

static int enable_description(struct catalog *catalog, struct clause *clause,
                              const struct description *description)
{
    struct program *program = catalog->program;
    g_autoptr(GError) reason = NULL;
    find_matches(catalog, description, &reason);
    int count = 0;
    FOR_EACH(struct probe, probe, catalog->matches) {
        if (!probe->clauses)
            probe->clauses = arena_list(catalog->arena);
        if (probe->clauses->len == 0 || probe->clauses->pdata[probe->clauses->len - 1] != clause) {
            g_ptr_array_add(probe->clauses, clause);
            count++;
        }
    }
    if (catalog->matches->len > 0)
        return count;
    if (program->options->zdefs && reason) {
        diagnose("%s will not fire: %s", description->text, reason->message);
    } else if (reason) {
        program_fail(program, description->at, "D_PDESC_ZERO", "%s", reason->message);
    } else if (!program->options->zdefs) {
        program_fail(program, description->at, "D_PDESC_ZERO",
                     "the description %s does not match any probes", description->text);
        suggest_description(catalog, description);
    }
    return 0;
}

int catalog_enable(struct catalog *catalog, GPtrArray *clauses, GError **error)
{
    int count = 0;
    FOR_EACH(struct clause, clause, clauses)
        FOR_EACH(struct description, description, clause->descriptions)
            if (!catalog->program->error)
                count += enable_description(catalog, clause, description);
    return program_take_error(catalog->program, error) ? count : -1;
}

static bool fires(const struct probe *probe, const struct clause *clause)
{
    FOR_EACH(struct clause, each, probe->clauses)
        if (each->index == clause->index)
            return true;
    return false;
}

bool catalog_typed_argument(struct catalog *catalog, const struct clause *clause, unsigned index,
                            struct typed_argument *argument, GError **error)
{
    const struct probe *first = NULL;
    FOR_EACH(struct probe, probe, catalog->probes) {
        struct typed_argument own = {0};
        if (!probe->clauses || !fires(probe, clause))
            continue;
        if (!probe->provider->typed_argument ||
            !probe->provider->typed_argument(catalog, probe, index, &own))
            return fail(error, "%s has no args[%u]", probe_name(catalog->arena, probe), index);
        if (!first) {
            first = probe;
            *argument = own;
        } else if (g_strcmp0(own.expression, argument->expression) != 0 ||
                   !own.type != !argument->type ||
                   (own.type && !type_equal(own.type, argument->type))) {
            return fail(
                error, "args[%u] means different things in %s and %s; give them separate clauses",
                index, probe_name(catalog->arena, first), probe_name(catalog->arena, probe));
        }
    }
    return first || fail(error, "args[%u] has no type, since this clause matches no probe", index);
}

struct site *catalog_add_site(struct catalog *catalog, const struct provider *provider,
                              struct site site)
{
    site.provider = provider;
    site.catalog = catalog;
    site.image = catalog->image;
    site.probes = site.probes ? site.probes : arena_list(catalog->arena);
    g_ptr_array_add(catalog->sites, arena_copy(catalog->arena, &site, sizeof site));
    return catalog->sites->pdata[catalog->sites->len - 1];
}

bool catalog_plan(struct catalog *catalog, struct image *image, struct loader *loader,
                  GError **error)
{
    catalog->image = image;
    catalog->loader = loader;
    const struct probe *error_probe = catalog->probes->pdata[PROBE_ERROR - 1];
    if (error_probe->clauses && !image_add_error_probe(image, error_probe, error))
        return false;
    if (!housekeeping_plan(catalog, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++) {
        GPtrArray *enabled = arena_list(catalog->arena);
        FOR_EACH(struct probe, probe, catalog->probes)
            if (probe->provider == providers[i] && probe->clauses)
                g_ptr_array_add(enabled, probe);
        if (enabled->len > 0 && providers[i]->plan && !providers[i]->plan(catalog, enabled, error))
            return false;
    }
    user_probes_plan(catalog);
    catalog->sampler_cells =
        image_reserve(image, sizeof(struct sampler_cell) * image->machine.cpu_limit *
                                 sampler_probe_count(catalog->sampler));
    FOR_EACH(struct site, site, catalog->sites)
        if (!image_add_site(image, site, error))
            return false;
    return true;
}

bool catalog_attach(struct catalog *catalog, uint8_t *state, GError **error)
{
    catalog->state = state;
    if (!housekeeping_open(catalog, error) || !user_probes_open(catalog, error))
        return false;
    FOR_EACH(struct site, site, catalog->sites) {
        site->program_fd =
            loader_program(catalog->loader, site->name, site->kind, site->code, error);
        if (site->program_fd < 0)
            return false;
    }
    if (!sampler_open(catalog->sampler, (struct sampler_cell *)(state + catalog->sampler_cells),
                      error))
        return false;
    FOR_EACH(struct site, site, catalog->sites)
        if (!site->is_on_request && !site->provider->attach(catalog, site, error))
            return false;
    return true;
}

bool catalog_fire(struct catalog *catalog, uint32_t id, GError **error)
{
    FOR_EACH(struct site, site, catalog->sites)
        if (site->is_on_request && site->probes->pdata[0] == catalog->probes->pdata[id - 1])
            return loader_run(site->program_fd, error);
    return true;
}

bool catalog_attach_tracepoint(struct catalog *catalog, struct site *site, GError **error)
{
    return loader_attach_tracepoint(catalog->loader, site->data, site->kind, site->program_fd,
                                    error);
}
