#include "counters/description.h"

#include "base/text.h"
#include "counters/checkup.h"
#include "counters/generic.h"
#include "counters/minimum.h"
#include "counters/name.h"
#include "counters/native.h"
#include "counters/papi.h"
#include "counters/roster.h"
#include "counters/vendor.h"

enum { TRIAL_PERIOD = 1 << 20, ARM_COMMON_EVENTS = 0x40 };

struct listing {
    struct arena *arena;
    struct minimums *minimums;
    char *pattern;
    GPtrArray *found;
};

static const char *keep(const struct listing *listing, char *text)
{
    const char *kept = text ? arena_printf(listing->arena, "%s", text) : NULL;
    g_free(text);
    return kept;
}

static const char *spell_config(const struct listing *listing, const uint64_t *config)
{
    return arena_printf(listing->arena,
                        config[1] ? "0x%" G_GINT64_MODIFIER "x,config1=0x%" G_GINT64_MODIFIER "x"
                                  : "0x%" G_GINT64_MODIFIER "x",
                        config[0], config[1]);
}

/* Fills in what the tables say. Returns the folded name of what is counted, presets resolved. */
static const char *start_description(const struct listing *listing, struct description *description,
                                     enum cpu_model model, enum cpu_vendor vendor)
{
    const char *name = keep(listing, name_fold(description->name));
    const struct papi_preset *preset = papi_find_for(name, vendor);
    if (preset)
        name = description->native = preset->event;
    const char *behind = native_behind(model, name);
    const struct native_event *native = native_find(model, behind ? behind : name);
    if (behind)
        description->native = behind;
    if (native) {
        description->encoding = spell_config(listing, (uint64_t[]){native->config, 0});
        description->is_precise = native_is_precise(native);
    }
    description->text = native ? native->description : keep(listing, generic_describe(name));
    if (!description->text && model)
        description->text = keep(listing, vendor_describe(name, &description->is_precise));
    if (preset && preset->shortfall)
        description->text = arena_printf(listing->arena, "%s; unlike the preset, it %s",
                                         description->text, preset->shortfall);
    return name;
}

static void add(struct listing *listing, struct description description)
{
    g_ptr_array_add(listing->found, arena_copy(listing->arena, &description, sizeof description));
}

static void describe_on_model(struct listing *listing, const char *name, enum cpu_model model,
                              const char *pmu)
{
    enum cpu_vendor vendor = model & MODELS_INTEL ? VENDOR_INTEL
                             : model & MODELS_ZEN ? VENDOR_AMD
                                                  : VENDOR_ARM;
    struct description description = {.name = name, .pmu = pmu};
    const char *counted = start_description(listing, &description, model, vendor);
    struct generic_event generic;
    bool is_generic = generic_find(counted, &generic);
    if (is_generic && !native_behind(model, counted))
        return;
    if (!is_generic && !description.encoding) {
        g_autoptr(GArray) encodings = g_array_new(false, false, sizeof(struct encoding));
        bool is_pretended = !g_str_equal(pmu, "cpu_atom");
        if (!is_pretended || !vendor_encode(counted, false, encodings, NULL) || !encodings->len)
            return;
        description.encoding =
            spell_config(listing, g_array_index(encodings, struct encoding, 0).config);
    }
    description.minimum = minimums_get_by_name(
        listing->minimums, counted, is_generic ? generic.kind : event_guess_kind(counted));
    add(listing, description);
}

static bool can_sample(const struct roster *roster, const struct roster_entry *entry,
                       const struct encoding *encoding)
{
    struct perf_event_attr attr = roster_attr(entry, encoding);
    attr.sample_period = TRIAL_PERIOD;
    return !perf_try(attr,
                     roster->scope == SCOPE_CPUS ? perf_pick_cpu(encoding) : PERF_THIS_THREAD);
}

static void describe_encoding(struct listing *listing, const struct roster *roster,
                              const struct roster_entry *entry, const struct encoding *encoding)
{
    const struct event *event = entry->spec.event;
    const struct pmu *pmu = encoding->pmu;
    struct description description = {.name = keep(listing, g_strdup(entry->name)),
                                      .pmu = pmu ? keep(listing, pmu_family(pmu)) : "software"};
    const char *counted = start_description(
        listing, &description, pmu && pmu->is_core ? model_of(pmu) : 0, pmu_cpu_vendor());
    g_autofree char *terms =
        pmu ? pmu_read_event(pmu, strchr(counted, '.') ? strchr(counted, '.') + 1 : counted, "")
            : NULL;
    /* An Arm core opens any code, and lists those of the common ones that it implements. */
    if (pmu && pmu->is_core && pmu_cpu_vendor() == VENDOR_ARM && encoding->type >= PERF_TYPE_RAW &&
        encoding->config[0] < ARM_COMMON_EVENTS && !terms)
        return;
    if (!pmu || encoding->type >= PERF_TYPE_RAW)
        description.encoding = spell_config(listing, encoding->config);
    if (!description.text && pmu) {
        description.text = arena_printf(listing->arena, "%s%s%s%s", terms ? terms : pmu->name,
                                        entry->is_per_socket ? ", for each socket" : "",
                                        event->unit ? ", in " : "", event->unit ? event->unit : "");
    }
    if (!pmu || can_sample(roster, entry, encoding))
        description.minimum = minimums_get(listing->minimums, event);
    /* A fault is reported by the code that takes it. */
    description.is_precise =
        pmu ? description.minimum && checkup_precision(encoding) : event->kind == EVENT_SOFTWARE;
    add(listing, description);
}

static void describe_here(struct listing *listing, const char *name, enum roster_scope scope)
{
    /* A name that fails is slow to look up: it gets a suggestion. */
    g_autofree char *folded = name_fold(name);
    if (papi_defines(folded) && !papi_find(folded))
        return;
    struct roster *roster = roster_new(scope);
    const struct roster_entry *entry =
        roster_entry(roster, roster_add(roster, name, NULL, EVENT_MODE_USER));
    bool is_unqualified = entry->is_per_socket && !strchr(name, '.');
    guint kinds =
        is_unqualified ? 0 : MIN(entry->encodings->len, entry->is_per_socket ? 1 : G_MAXUINT);
    for (guint i = 0; i < kinds; i++)
        describe_encoding(listing, roster, entry,
                          &g_array_index(entry->encodings, struct encoding, i));
    roster_free(roster);
}

/* Several kinds of uncore unit use the same names, so these are listed with the unit's. */
static GPtrArray *names_here(void)
{
    GPtrArray *names = event_candidate_names();
    g_autoptr(GPtrArray) pmus = pmu_list();
    FOR_EACH(struct pmu, pmu, pmus) {
        g_autoptr(GPtrArray) listed = pmu_event_names(pmu);
        g_autofree char *family = pmu_family(pmu);
        for (guint i = 0; pmu_is_uncore(pmu) && i < listed->len; i++) {
            g_autofree char *name = g_strconcat(family, ".", listed->pdata[i], NULL);
            g_ptr_array_add(names, name_fold(name));
        }
    }
    return names;
}

static GPtrArray *names_on_model(enum cpu_model model)
{
    vendor_pretend(model_library_name(model));
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    generic_add_names(names);
    papi_add_names(names);
    native_add_names(model | (model == MODEL_ALDER_LAKE ? MODEL_GRACEMONT : 0), names);
    vendor_add_names(names);
    return names;
}

static bool matches(const struct listing *listing, const char *name)
{
    g_autofree char *folded = name_fold(name);
    return strpbrk(listing->pattern, "*?") ? g_pattern_match_simple(listing->pattern, folded)
                                           : strstr(folded, listing->pattern) != NULL;
}

static void describe_all(struct listing *listing, enum cpu_model model, enum roster_scope scope)
{
    pmu_keep_list(true);
    g_autoptr(GPtrArray) names = model ? names_on_model(model) : names_here();
    g_ptr_array_sort(names, text_compare_indirect);
    const char *previous = "";
    FOR_EACH(char, name, names) {
        if (g_str_equal(name, previous) || !matches(listing, name))
            continue;
        previous = keep(listing, g_strdup(name));
        if (!model) {
            describe_here(listing, name, scope);
        } else if (model == MODEL_ALDER_LAKE) {
            describe_on_model(listing, previous, model, "cpu_core");
            describe_on_model(listing, previous, MODEL_GRACEMONT, "cpu_atom");
        } else {
            describe_on_model(listing, previous, model, model & MODELS_ARM ? "armv8_pmuv3" : "cpu");
        }
    }
    pmu_keep_list(false);
}

/* Without privilege, the list is of what one's own threads can count. */
static bool choose_scope(enum roster_scope *scope, GError **error)
{
    *scope = perf_allows_cpus() ? SCOPE_CPUS : SCOPE_THREADS;
    struct roster *roster = roster_new(*scope);
    const char *absence =
        roster_entry(roster, roster_add(roster, "task_clock", NULL, EVENT_MODE_ALL))->absence;
    bool can_count = !absence || fail(error, "%s", absence);
    roster_free(roster);
    return can_count;
}

GPtrArray *descriptions_list(struct arena *arena, enum cpu_model model, const char *pattern,
                             GError **error)
{
    enum roster_scope scope = SCOPE_CPUS;
    struct minimums *minimums = model || choose_scope(&scope, error) ? minimums_load(error) : NULL;
    if (!minimums)
        return NULL;
    g_autofree char *folded = name_fold(pattern ? pattern : "");
    struct listing listing = {arena, minimums, folded, arena_list(arena)};
    describe_all(&listing, model, scope);
    minimums_free(minimums);
    return listing.found;
}
