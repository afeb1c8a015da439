/* cpc:::EVENT-MODE[-MASK]-COUNT fires on each CPU whenever it has counted COUNT more of EVENT. */
#include <string.h>

#include "counters/encoding.h"
#include "providers/overflow.h"

/* What a listing shows, since any COUNT makes a probe. */
#define LISTED_SUFFIX "-all-1000000000"

static bool load_minimums(struct catalog *catalog, GError **error)
{
    if (catalog->minimums)
        return true;
    struct minimums *minimums = minimums_load(error);
    if (!minimums)
        return false;
    catalog_keep(catalog, minimums, (GDestroyNotify)minimums_free);
    FOR_EACH(const char, setting, catalog->program->options->cpcmin)
        if (!minimums_set(minimums, setting, error))
            return false;
    catalog->minimums = minimums;
    return true;
}

static bool offer(struct catalog *catalog, const struct description *description, const char *name,
                  GError **error)
{
    struct event_spec spec;
    if (!load_minimums(catalog, error) || !event_parse_probe(name, &spec, error))
        return false;
    catalog_keep(catalog, spec.event, (GDestroyNotify)event_unref);
    struct sampler_request request = {
        .label = name, .event = spec.event, .mode = spec.mode, .count = spec.count};
    if (!minimums_check(catalog->minimums, &spec, error) || !sampler_check(&request, error))
        return false;
    struct probe *probe =
        catalog_offer(catalog, &provider_cpc, description, (const char *[]){"cpc", "", "", name});
    if (probe)
        probe->data = arena_copy(catalog->arena, &spec, sizeof spec);
    return true;
}

static bool offer_all(struct catalog *catalog, const struct description *description,
                      GError **error)
{
    g_autoptr(GPtrArray) events = event_list();
    FOR_EACH(const char, event, events) {
        g_autofree char *name = g_strconcat(event, LISTED_SUFFIX, NULL);
        if (description_matches(description, PART_NAME, name))
            offer(catalog, description, name, NULL);
    }
    /* With no event at all, the reason is that of the one that every machine has. */
    return events->len > 0 || offer(catalog, description, "cpu_clock" LISTED_SUFFIX, error);
}

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    const char *name = description->parts[PART_NAME];
    bool is_named = strcmp(description->parts[PART_PROVIDER], "cpc") == 0;
    if (!description_matches(description, PART_PROVIDER, "cpc") ||
        !description_matches(description, PART_MODULE, "") ||
        !description_matches(description, PART_FUNCTION, ""))
        return true;
    if (description_has_glob(description, PART_NAME))
        return is_named || catalog->is_listing
                   ? offer_all(catalog, description, is_named ? error : NULL)
                   : true;
    if (is_named || strstr(name, "-user-") || strstr(name, "-kernel-") || strstr(name, "-all-"))
        return offer(catalog, description, name, error);
    return true;
}

static bool needs_finished_faults(const struct probe *probe, const struct event *event)
{
    g_autofree char *faults = event_identity("page_faults");
    return clauses_usage(probe->clauses).arguments >> ARGUMENT_PAGE_SIZE & 1 &&
           strcmp(event->identity, faults) == 0;
}

/* page_faults comes before there is a page to have a size, so the same faults are taken as they
 * end. */
static bool plan_probe(struct catalog *catalog, struct probe *probe, GError **error)
{
    static const char *const finished_faults[] = {"minor_faults", "major_faults"};
    struct event_spec spec = *(struct event_spec *)probe->data;
    if (!needs_finished_faults(probe, spec.event))
        return overflow_plan(catalog, probe, spec, 0, error);
    for (size_t i = 0; i < G_N_ELEMENTS(finished_faults); i++) {
        spec.event = event_resolve(finished_faults[i], NULL, error);
        if (!spec.event)
            return false;
        catalog_keep(catalog, spec.event, (GDestroyNotify)event_unref);
        if (!overflow_plan(catalog, probe, spec, 0, error))
            return false;
    }
    return true;
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    FOR_EACH(struct probe, probe, probes)
        if (!plan_probe(catalog, probe, error))
            return false;
    return true;
}

const struct provider provider_cpc = {"cpc", provide, overflow_typed_argument, plan,
                                      overflow_attach};
