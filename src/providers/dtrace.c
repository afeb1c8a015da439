/* BEGIN and END, which cpctrace fires itself, and ERROR, which the other probes' programs call. */
#include "providers/catalog.h"

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    (void)error;
    static const char *const names[] = {"BEGIN", "END", "ERROR"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        catalog_offer(catalog, &provider_dtrace, description,
                      (const char *[]){"dtrace", "", "", names[i]});
    return true;
}

static bool plan(struct catalog *catalog, GPtrArray *probes, GError **error)
{
    (void)error;
    static const struct site_hooks no_hooks = {0};
    FOR_EACH(struct probe, probe, probes) {
        if (probe->id == PROBE_ERROR)
            continue;
        struct site site = {
            .name = probe->parts[PART_NAME],
            .kind.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
            .hooks = &no_hooks,
            .is_on_request = true,
            .fires_after_exit = probe->id == PROBE_END,
        };
        g_ptr_array_add(catalog_add_site(catalog, &provider_dtrace, site)->probes, probe);
    }
    return true;
}

const struct provider provider_dtrace = {.name = "dtrace", .provide = provide, .plan = plan};
