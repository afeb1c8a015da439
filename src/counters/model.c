#include "counters/model.h"

#include <stdio.h>

#include "os/os.h"

static const struct named_model {
    enum cpu_model model;
    const char *name;
    const char *library_name;
} names[] = {
    {MODEL_SKYLAKE, "skylake", "skx"},
    {MODEL_ICE_LAKE, "icelake", "icx"},
    {MODEL_SAPPHIRE_RAPIDS, "sapphirerapids", "spr"},
    {MODEL_ALDER_LAKE, "alderlake", "adl_glc"},
    {MODEL_GRACEMONT, "gracemont", "adl_grt"},
    {MODEL_ZEN2, "zen2", "amd64_fam17h_zen2"},
    {MODEL_ZEN3, "zen3", "amd64_fam19h_zen3"},
    {MODEL_ZEN4, "zen4", "amd64_fam19h_zen4"},
    {MODEL_ZEN5, "zen5", "amd64_fam1ah_zen5"},
    {MODEL_NEOVERSE_N1, "neoverse-n1", "arm_n1"},
    {MODEL_NEOVERSE_N2, "neoverse-n2", "arm_n2"},
    {MODEL_NEOVERSE_V1, "neoverse-v1", "arm_v1"},
    {MODEL_NEOVERSE_V2, "neoverse-v2", "arm_v2"},
};

/* Of x86 CPUs: a pattern for FAMILY:MODEL, as the kernel prints them. The first match decides. */
static const struct {
    enum cpu_vendor vendor;
    enum cpu_model model;
    const char *patterns[8];
} signatures[] = {
    {VENDOR_INTEL, MODEL_SKYLAKE, {"06:4E", "06:5E", "06:55", "06:8E", "06:9E", "06:A5", "06:A6"}},
    {VENDOR_INTEL, MODEL_ICE_LAKE, {"06:6A", "06:6C", "06:7D", "06:7E", "06:8C", "06:8D", "06:A7"}},
    {VENDOR_INTEL, MODEL_SAPPHIRE_RAPIDS, {"06:8F", "06:CF"}},
    {VENDOR_INTEL, MODEL_ALDER_LAKE, {"06:97", "06:9A", "06:B7", "06:BA", "06:BF"}},
    {VENDOR_INTEL, MODEL_GRACEMONT, {"06:BE"}},
    {VENDOR_INTEL, MODEL_OTHER_INTEL, {"*"}},
    {VENDOR_AMD, MODEL_UNKNOWN, {"17:0?", "17:1?", "17:2?"}},
    {VENDOR_AMD, MODEL_ZEN2, {"17:*"}},
    {VENDOR_AMD, MODEL_ZEN3, {"19:0?", "19:2?", "19:4?", "19:5?"}},
    {VENDOR_AMD, MODEL_ZEN4, {"19:*"}},
    {VENDOR_AMD, MODEL_ZEN5, {"1A:0?", "1A:1?", "1A:2?", "1A:4?", "1A:6?", "1A:7?"}},
};

static enum cpu_model x86_model(enum cpu_vendor vendor)
{
    g_autofree char *alias = os_read_text("/sys/devices/system/cpu/modalias");
    char signature[] = "??:??";
    if (!alias ||
        sscanf(alias, "cpu:type:x86,ven%*4cfam00%2cmod00%2c", signature, signature + 3) < 2)
        return MODEL_UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        for (const char *const *pattern = signatures[i].patterns; *pattern; pattern++)
            if (signatures[i].vendor == vendor && g_pattern_match_simple(*pattern, signature))
                return signatures[i].model;
    return MODEL_UNKNOWN;
}

static enum cpu_model arm_model(int cpu)
{
    g_autofree char *text =
        os_read_text("/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);
    uint64_t id = text ? g_ascii_strtoull(text, NULL, 16) : 0;
    enum { VARIANT_AND_REVISION = 0xf0000f };
    switch (id & ~VARIANT_AND_REVISION) {
    case 0x410fd0c0:
        return MODEL_NEOVERSE_N1;
    case 0x410fd490:
        return (id & VARIANT_AND_REVISION) < 3 ? MODEL_NEOVERSE_N2_EARLY : MODEL_NEOVERSE_N2;
    case 0x410fd400:
        return MODEL_NEOVERSE_V1;
    case 0x410fd4f0:
        return MODEL_NEOVERSE_V2;
    default:
        return MODEL_OTHER_ARM;
    }
}

enum cpu_model model_of(const struct pmu *pmu)
{
    enum cpu_vendor vendor = pmu_cpu_vendor();
    if (vendor == VENDOR_ARM)
        return arm_model(pmu && pmu->cpus && pmu->cpus->len ? g_array_index(pmu->cpus, int, 0) : 0);
    enum cpu_model model = x86_model(vendor);
    bool is_small = pmu && g_str_equal(pmu->name, "cpu_atom");
    return model == MODEL_ALDER_LAKE && is_small ? MODEL_GRACEMONT : model;
}

static struct named_model named(enum cpu_model model)
{
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i].model == (model == MODEL_NEOVERSE_N2_EARLY ? MODEL_NEOVERSE_N2 : model))
            return names[i];
    return (struct named_model){0};
}

const char *model_name(enum cpu_model model)
{
    return named(model).name;
}

const char *model_library_name(enum cpu_model model)
{
    return named(model).library_name;
}

static char *letters_and_digits(const char *text)
{
    GString *kept = g_string_new(NULL);
    for (; *text; text++)
        if (g_ascii_isalnum(*text))
            g_string_append_c(kept, g_ascii_tolower(*text));
    return g_string_free(kept, false);
}

enum cpu_model model_find(const char *name, GError **error)
{
    g_autofree char *wanted = letters_and_digits(name);
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *candidate = letters_and_digits(names[i].name);
        if (g_str_equal(wanted, candidate) || g_str_equal(name, names[i].library_name))
            return names[i].model;
        g_string_append_printf(known, "%s%s", i ? ", " : "", names[i].name);
    }
    fail(error, "there are no tables for '%s'; there are for %s", name, known->str);
    return 0;
}
