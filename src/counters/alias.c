#include "counters/alias.h"

#include <glib.h>

static const struct {
    const char *name, *events[3];
} aliases[] = {
    {"insts", {"instructions"}},
    {"dcm", {"PAPI_l1_dcm"}},
    {"icm", {"PAPI_l1_icm"}},
    {"l2dm", {"PAPI_l2_dcm", "PAPI_l2_tcm"}},
    {"l3m", {"PAPI_l3_tcm", "PAPI_l3_dcm"}},
    {"llm", {"llc_load_misses"}},
    {"dtlbm", {"PAPI_tlb_dm"}},
    {"itlbm", {"PAPI_tlb_im"}},
};

const char *const *alias_events(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (!g_ascii_strcasecmp(aliases[i].name, name))
            return aliases[i].events;
    return NULL;
}
