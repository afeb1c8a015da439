#include "counters/event.h"

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/text.h"
#include "counters/encoding.h"
#include "counters/generic.h"
#include "counters/name.h"
#include "counters/native.h"
#include "counters/papi.h"
#include "counters/perf.h"
#include "counters/vendor.h"

static void event_clear(void *data)
{
    struct event *event = data;
    g_free(event->name);
    g_free(event->identity);
    g_free(event->caveat);
    g_free(event->unit);
    g_array_unref(event->encodings);
    g_clear_pointer(&event->pmus, g_ptr_array_unref);
}

struct event *event_ref(struct event *event)
{
    return g_rc_box_acquire(event);
}

void event_unref(struct event *event)
{
    if (event)
        g_rc_box_release_full(event, event_clear);
}

const char *event_name(const struct event *event)
{
    return event->name;
}

enum event_kind event_kind(const struct event *event)
{
    return event->kind;
}

/* The folded name, or for a PAPI preset that of the event behind it. */
static char *native_name(const char *name, const struct papi_preset **preset)
{
    g_autofree char *folded = name_fold(name);
    *preset = papi_find(folded);
    return g_strdup(*preset ? (*preset)->event : folded);
}

char *event_identity(const char *name)
{
    const struct papi_preset *preset;
    g_autofree char *native = native_name(name, &preset);
    struct generic_event generic;
    if (generic_find(native, &generic))
        return g_strdup_printf("%u:%" G_GUINT64_FORMAT, generic.type, generic.config);
    return g_steal_pointer(&native);
}

/* Vendors name thousands of events, but with few words. The first row that matches decides. */
enum event_kind event_guess_kind(const char *name)
{
    static const struct {
        enum event_kind kind;
        const char *words[12];
    } rows[] = {
        {EVENT_CONSTANT, {"cycle", "clk", "stall", "pending", "active", "duration", "outstanding"}},
        {EVENT_RARE,
         {"dram", "remote", "hitm", "l3_miss", "llc_miss", "ll_cache_miss", "l3d_cache_refill",
          "lat_cache.miss", "walk", "stlb_miss", "latency"}},
        {EVENT_COMMON, {"mis", "refill"}},
        {EVENT_CONSTANT, {"inst", "uop", "_ops", "slots", "br_", "branch", "ibs_"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        for (const char *const *word = rows[i].words; *word; word++)
            if (strstr(name, *word))
                return rows[i].kind;
    return EVENT_COMMON;
}

/* Whether `only`, a folded prefix or NULL, allows the PMU. */
static bool is_chosen(const struct pmu *pmu, const char *only)
{
    if (!only)
        return true;
    g_autofree char *family = pmu_family(pmu);
    return name_equal(only, pmu->name) || name_equal(only, family);
}

/* One encoding for each core PMU, or just for `only`. Without any, opening it will say so. */
static void add_for_cores(struct event *event, const char *only, uint32_t type, uint64_t config)
{
    unsigned cores = pmu_core_count(event->pmus);
    struct encoding encoding = {.type = type, .config = {config}};
    if (!cores)
        g_array_append_val(event->encodings, encoding);
    FOR_EACH(struct pmu, pmu, event->pmus) {
        if (!pmu->is_core || !is_chosen(pmu, only))
            continue;
        encoding.pmu = pmu;
        if (type == PERF_TYPE_RAW)
            encoding.type = pmu->type;
        else if (cores > 1)
            encoding.config[0] = config | (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
        g_array_append_val(event->encodings, encoding);
    }
}

static bool parse_raw_code(const char *name, guint64 *code)
{
    const char *digits = name + (*name == 'r');
    if (g_str_has_prefix(digits, "0x"))
        digits += 2;
    return digits != name && g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, code, NULL);
}

static void take_unit(struct event *event, const struct pmu *pmu, const char *name)
{
    g_autofree char *scale = pmu_read_event(pmu, name, ".scale");
    event->scale = scale ? g_ascii_strtod(scale, NULL) : 1;
    event->unit = pmu_read_event(pmu, name, ".unit");
}

/* A name that core PMUs list is theirs; otherwise it belongs to the first family that lists it. */
static void add_from_sysfs(struct event *event, const char *only, const char *name, bool from_cores)
{
    g_autofree char *family = NULL;
    FOR_EACH(struct pmu, pmu, event->pmus) {
        if (pmu->is_core != from_cores || !is_chosen(pmu, only) || !is_chosen(pmu, family))
            continue;
        struct encoding encoding = {.pmu = pmu, .type = pmu->type};
        /* Each of AMD's instruction-based samplers is a PMU with one nameless event. */
        if (!(g_str_has_prefix(name, "ibs_") && g_str_equal(name, pmu->name)) &&
            !(only && parse_raw_code(name, encoding.config)) &&
            !pmu_encode_event(pmu, name, encoding.config))
            continue;
        if (!event->encodings->len)
            take_unit(event, pmu, name);
        if (!from_cores && !family)
            family = pmu_family(pmu);
        g_array_append_val(event->encodings, encoding);
    }
}

/* Arm's are left to sysfs, which lists only those that the core implements. */
static void add_from_own_tables(struct event *event, const char *only, const char *name)
{
    FOR_EACH(struct pmu, pmu, event->pmus) {
        if (!pmu->is_core || !is_chosen(pmu, only))
            continue;
        const struct native_event *native = native_find(model_of(pmu) & ~MODELS_ARM, name);
        if (native)
            g_array_append_vals(event->encodings,
                                &(struct encoding){pmu, pmu->type, {native->config}}, 1);
    }
}

static bool add_from_vendor(struct event *event, const char *only, const char *name, bool has_mask,
                            GError **error)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct encoding));
    if (!vendor_encode(name, has_mask, found, error))
        return false;
    unsigned cores = pmu_core_count(event->pmus);
    if (!cores)
        g_array_append_vals(event->encodings, found->data, MIN(found->len, 1));
    FOR_EACH(struct pmu, pmu, event->pmus) {
        for (guint i = 0; pmu->is_core && is_chosen(pmu, only) && i < found->len; i++) {
            struct encoding encoding = g_array_index(found, struct encoding, i);
            /* One kind of core's code means something else on the other. */
            if (cores > 1 && encoding.type != pmu->type)
                continue;
            encoding.pmu = pmu;
            g_array_append_val(event->encodings, encoding);
            break;
        }
    }
    return true;
}

/* Takes "PMU." or "PMU/" off the front of a name, and returns it; or NULL. Free with g_free. */
static char *take_pmu_prefix(const GPtrArray *pmus, const char **name, bool *is_for_cores)
{
    size_t length = strcspn(*name, "./");
    g_autofree char *prefix = g_strndup(*name, length);
    *is_for_cores = true;
    FOR_EACH(struct pmu, pmu, pmus) {
        if ((*name)[length] && is_chosen(pmu, prefix)) {
            *name += length + 1;
            *is_for_cores = pmu->is_core;
            return g_steal_pointer(&prefix);
        }
    }
    return NULL;
}

/* Leaves the event without encodings if the name is unknown. */
static bool look_up(struct event *event, const char *name, bool has_mask, GError **error)
{
    struct generic_event generic;
    if (generic_find(name, &generic) && generic.type == PERF_TYPE_SOFTWARE) {
        struct encoding encoding = {.type = generic.type, .config = {generic.config}};
        g_array_append_val(event->encodings, encoding);
        event->kind = generic.kind;
        return true;
    }
    event->pmus = pmu_list();
    bool is_for_cores;
    g_autofree char *only = take_pmu_prefix(event->pmus, &name, &is_for_cores);
    event->kind = event_guess_kind(name);
    guint64 code;
    if (generic_find(name, &generic) && generic.type != PERF_TYPE_SOFTWARE && is_for_cores) {
        event->kind = generic.kind;
        add_for_cores(event, only, generic.type, generic.config);
    } else if (parse_raw_code(name, &code) && is_for_cores) {
        add_for_cores(event, only, PERF_TYPE_RAW, code);
    } else {
        add_from_sysfs(event, only, name, true);
        if (!event->encodings->len)
            add_from_own_tables(event, only, name);
        if (!event->encodings->len)
            add_from_sysfs(event, only, name, false);
    }
    return event->encodings->len || add_from_vendor(event, only, name, has_mask, error);
}

/* These need a core PMU, and loading libpfm4 takes milliseconds. */
static void add_names_for_cores(GPtrArray *names)
{
    papi_add_names(names);
    vendor_add_names(names);
}

GPtrArray *event_candidate_names(void)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    generic_add_names(names);
    g_autoptr(GPtrArray) pmus = pmu_list();
    FOR_EACH(struct pmu, pmu, pmus) {
        g_autoptr(GPtrArray) listed = pmu_event_names(pmu);
        FOR_EACH(char, name, listed)
            g_ptr_array_add(names, name_fold(name));
        if (pmu->is_core)
            native_add_names(model_of(pmu) & ~MODELS_ARM, names);
        if (g_str_has_prefix(pmu->name, "ibs_"))
            g_ptr_array_add(names, g_strdup(pmu->name));
    }
    if (pmu_core_count(pmus))
        add_names_for_cores(names);
    return names;
}

static bool fail_unknown(const struct event *event, GError **error)
{
    g_autofree char *folded = name_fold(event->name);
    bool has_pmu = pmu_core_count(event->pmus);
    if (papi_defines(folded))
        return has_pmu ? fail(error,
                              "no event of this CPU is known to count %s; use the vendor's name "
                              "for the event, or its raw code",
                              event->name)
                       : perf_fail_no_pmu(event, error);

    g_autoptr(GPtrArray) names = event_candidate_names();
    if (!has_pmu)
        add_names_for_cores(names);
    struct suggestion suggestion = {.word = folded};
    FOR_EACH(char, name, names)
        if (!name_equal(name, folded))
            suggestion_consider(&suggestion, name);
    const char *absence = has_pmu ? vendor_absence() : "it has no hardware counters";
    g_autofree char *aside =
        absence ? g_strdup_printf(" (vendors' names do not work on this machine: %s)", absence)
                : g_strdup("");
    if (suggestion.best)
        fail(error, "unknown event '%s'; did you mean '%s'?", event->name, suggestion.best);
    else
        fail(error, "unknown event '%s'%s; `cpctrace events` lists the events", event->name, aside);
    if (error)
        (*error)->code = EVENT_UNKNOWN;
    return false;
}

/* Solaris's names for attributes, where Linux has others. */
static const char *linux_attribute(const char *name)
{
    static const char *const pairs[][2] = {
        {"emask", "umask"}, {"anythr", "any"}, {"msr_offcore", "offcore_rsp"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(name, pairs[i][0]))
            return pairs[i][1];
    return name;
}

/* An attribute reads NAME_0xVALUE, or 0xVALUE for the unit mask. */
static bool apply_attribute(struct event *event, const char *text, GError **error)
{
    g_autofree char *name = g_ascii_strdown(text, -1);
    char *number = g_strrstr(name, "0x");
    guint64 value;
    if (!number || (number > name && number[-1] != '_') || strchr(name, '/') ||
        !g_ascii_string_to_unsigned(number + 2, 16, 0, UINT64_MAX, &value, NULL))
        return fail(error, "bad mask '%s': write a unit mask as 0x10, an attribute as cmask_0x1",
                    text);
    if (number > name)
        number[-1] = '\0';
    for (guint i = 0; i < event->encodings->len; i++) {
        struct encoding *encoding = event_encoding(event, i);
        if (encoding->type < PERF_TYPE_RAW)
            return fail(error,
                        "%s is a generic event and takes no mask; use the vendor's name for the "
                        "event, or its raw code",
                        event->name);
        if (!encoding->pmu)
            return perf_fail_no_pmu(event, error);
        if (!pmu_set_field(encoding->pmu, number > name ? linux_attribute(name) : "umask", value,
                           encoding->config, error))
            return false;
    }
    return true;
}

static bool resolve(struct event *event, const char *mask, GError **error)
{
    const struct papi_preset *preset;
    g_autofree char *native = native_name(event->name, &preset);
    if (preset && mask)
        return fail(error, "%s is a PAPI preset and takes no mask", event->name);
    if (preset && preset->shortfall)
        event->caveat = g_strdup_printf("counted as %s, which %s", native, preset->shortfall);

    g_autofree char *folded_mask = g_ascii_strdown(mask ? mask : "", -1);
    bool sets_unit_mask = g_str_has_prefix(folded_mask, "0x") || strstr(folded_mask, "umask_") ||
                          strstr(folded_mask, "emask_");
    if (!look_up(event, native, sets_unit_mask, error))
        return false;
    if (!event->encodings->len)
        return fail_unknown(event, error);
    g_auto(GStrv) attributes = g_strsplit(mask ? mask : "", "-", -1);
    for (char **attribute = attributes; *attribute; attribute++)
        if (!apply_attribute(event, *attribute, error))
            return false;
    return true;
}

struct event *event_resolve(const char *name, const char *mask, GError **error)
{
    struct event *event = g_rc_box_new0(struct event);
    event->name = g_strdup(name);
    event->scale = 1;
    event->identity = event_identity(name);
    event->encodings = g_array_new(false, false, sizeof(struct encoding));
    if (resolve(event, mask, error))
        return event;
    event_unref(event);
    return NULL;
}
