#include "counters/pmu.h"

#include "base/arena.h"
#include "counters/name.h"
#include "os/os.h"

#define DEVICES "/sys/bus/event_source/devices"

static _Thread_local GPtrArray *kept_list;
static _Thread_local enum cpu_vendor kept_vendor;

enum cpu_vendor pmu_cpu_vendor(void)
{
    if (kept_list)
        return kept_vendor;
    /* Far quicker to read than /proc/cpuinfo. */
    g_autofree char *alias = os_read_text("/sys/devices/system/cpu/modalias");
    if (!alias)
        return VENDOR_OTHER;
    if (g_str_has_prefix(alias, "cpu:type:x86,ven0000"))
        return VENDOR_INTEL;
    if (g_str_has_prefix(alias, "cpu:type:x86,ven0002"))
        return VENDOR_AMD;
    return g_str_has_prefix(alias, "cpu:type:aarch64") ? VENDOR_ARM : VENDOR_OTHER;
}

char *pmu_read(const struct pmu *pmu, const char *file)
{
    return os_read_text(DEVICES "/%s/%s", pmu->name, file);
}

static void pmu_free(void *data)
{
    struct pmu *pmu = data;
    g_free(pmu->name);
    g_free(pmu->cpu_list);
    g_clear_pointer(&pmu->cpus, g_array_unref);
    g_free(pmu);
}

static struct pmu *pmu_load(const char *name)
{
    g_autofree char *type = os_read_text(DEVICES "/%s/type", name);
    if (!type)
        return NULL;
    struct pmu *pmu = g_new0(struct pmu, 1);
    pmu->name = g_strdup(name);
    pmu->type = g_ascii_strtoull(type, NULL, 10);
    /* Core PMUs list their CPUs in `cpus`, and those that serve a whole socket in `cpumask`. */
    pmu->cpu_list = pmu_read(pmu, "cpus");
    pmu->is_core = pmu->cpu_list || g_str_equal(name, "cpu");
    if (!pmu->is_core)
        pmu->cpu_list = pmu_read(pmu, "cpumask");
    if (pmu->cpu_list)
        pmu->cpus = os_parse_cpu_list(pmu->cpu_list);
    return pmu;
}

GPtrArray *pmu_list(void)
{
    if (kept_list)
        return g_ptr_array_ref(kept_list);
    GPtrArray *pmus = g_ptr_array_new_with_free_func(pmu_free);
    g_autoptr(GPtrArray) names = os_list_directory(DEVICES);
    FOR_EACH(char, name, names) {
        struct pmu *pmu = pmu_load(name);
        if (pmu)
            g_ptr_array_add(pmus, pmu);
    }
    return pmus;
}

void pmu_keep_list(bool is_on)
{
    g_clear_pointer(&kept_list, g_ptr_array_unref);
    if (is_on) {
        kept_vendor = pmu_cpu_vendor();
        kept_list = pmu_list();
    }
}

unsigned pmu_core_count(const GPtrArray *pmus)
{
    unsigned count = 0;
    FOR_EACH(struct pmu, pmu, pmus)
        count += pmu->is_core;
    return count;
}

bool pmu_covers(const struct pmu *pmu, int cpu)
{
    if (!pmu->cpus || os_cpu_list_has(pmu->cpus, cpu))
        return true;
    if (!pmu->is_core)
        return false;
    /* The list may lack CPUs that were offline when it was read. */
    g_autofree char *list = pmu_read(pmu, "cpus");
    g_autoptr(GArray) cpus = os_parse_cpu_list(list ? list : "");
    return os_cpu_list_has(cpus, cpu);
}

GPtrArray *pmu_event_names(const struct pmu *pmu)
{
    GPtrArray *names = os_list_directory(DEVICES "/%s/events", pmu->name);
    /* EVENT.scale, EVENT.unit and the like describe an event. */
    for (guint i = names->len; i-- > 0;)
        if (strchr(names->pdata[i], '.'))
            g_ptr_array_remove_index(names, i);
    return names;
}

static int config_word(const char *name)
{
    static const char *const words[PMU_CONFIG_WORDS] = {"config", "config1", "config2"};
    for (int i = 0; i < PMU_CONFIG_WORDS; i++)
        if (g_str_equal(name, words[i]))
            return i;
    return -1;
}

char *pmu_list_fields(const struct pmu *pmu)
{
    g_autoptr(GPtrArray) fields = os_list_directory(DEVICES "/%s/format", pmu->name);
    g_ptr_array_add(fields, NULL);
    return g_strjoinv(", ", (char **)fields->pdata);
}

/* A format such as "config:0-7,32-35" lists the bits that take the value, lowest first. */
bool pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
                   uint64_t config[PMU_CONFIG_WORDS], GError **error)
{
    g_autofree char *format = config_word(field) >= 0
                                  ? g_strconcat(field, ":0-63", NULL)
                                  : os_read_text(DEVICES "/%s/format/%s", pmu->name, field);
    g_auto(GStrv) parts = g_strsplit(format ? format : ":", ":", 2);
    int word = g_strv_length(parts) == 2 ? config_word(parts[0]) : -1;
    if (word < 0) {
        g_autofree char *known = pmu_list_fields(pmu);
        return fail(error, "the PMU %s has no attribute '%s'; it has: %s", pmu->name, field, known);
    }
    g_autoptr(GArray) bits = os_parse_cpu_list(parts[1]);
    if (bits->len < 64 && value >> bits->len)
        return fail(error, "%#" G_GINT64_MODIFIER "x does not fit in the %u bits of '%s'", value,
                    bits->len, field);
    for (guint i = 0; i < bits->len; i++, value >>= 1) {
        int bit = g_array_index(bits, int, i) % 64;
        config[word] = (config[word] & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return true;
}

/* Terms read like "event=0xcd,umask=0x1,ldlat=3,edge". */
static bool encode_terms(const struct pmu *pmu, const char *text, uint64_t config[PMU_CONFIG_WORDS])
{
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    for (char **term = terms; *term; term++) {
        g_auto(GStrv) sides = g_strsplit(*term, "=", 2);
        if (!sides[0] || (sides[1] && !g_ascii_isdigit(*sides[1])))
            return false;
        uint64_t value = sides[1] ? g_ascii_strtoull(sides[1], NULL, 0) : 1;
        if (!pmu_set_field(pmu, sides[0], value, config, NULL))
            return false;
    }
    return true;
}

char *pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix)
{
    g_autoptr(GPtrArray) names = pmu_event_names(pmu);
    FOR_EACH(char, listed, names)
        if (name_equal(name, listed))
            return os_read_text(DEVICES "/%s/events/%s%s", pmu->name, listed, suffix);
    return NULL;
}

bool pmu_encode_event(const struct pmu *pmu, const char *name, uint64_t config[PMU_CONFIG_WORDS])
{
    g_autofree char *terms = pmu_read_event(pmu, name, "");
    return terms && encode_terms(pmu, terms, config);
}

char *pmu_family(const struct pmu *pmu)
{
    const char *last = strrchr(pmu->name, '_');
    bool is_numbered = last && pmu_is_uncore(pmu) && !last[1 + strspn(last + 1, "0123456789")];
    return is_numbered ? g_strndup(pmu->name, last - pmu->name) : g_strdup(pmu->name);
}
