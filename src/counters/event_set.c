#include "counters/event_set.h"

#include "base/arena.h"
#include "counters/name.h"
#include "counters/set_syntax.h"

/* UltraSPARC's names, which Solaris's manuals use in their examples. */
static const char *const old_names[][2] = {{"Cycle_cnt", "cycles"},
                                           {"Instr_cnt", "instructions"},
                                           {"EC_ref", "cache_references"},
                                           {"EC_misses", "cache_misses"}};

static const struct metric cache_hits = {"EC_hit", .formula = "cache_references - cache_misses"};

static const char *const default_hardware[] = {"cycles",       "instructions",  "cache_references",
                                               "cache_misses", "branch_misses", NULL};
static const char *const default_for_cpus[] = {"page_faults", "context_switches", "cpu_migrations",
                                               NULL};
static const char *const default_for_threads[] = {"task_clock", "page_faults", "context_switches",
                                                  NULL};

static void column_free(void *column)
{
    g_free(((struct set_column *)column)->name);
    g_free(column);
}

static void set_free(void *data)
{
    struct event_set *set = data;
    g_free(set->text);
    roster_free(set->roster);
    g_ptr_array_unref(set->columns);
    g_ptr_array_unref(set->notes);
    g_free(set);
}

static void note(struct event_set *set, char *text)
{
    g_ptr_array_add(set->notes, text);
}

static struct set_column *add_column(struct event_set *set, enum set_column_kind kind,
                                     const char *name, struct metric_use use)
{
    struct set_column column = {.kind = kind, .name = g_strdup(name), .pic = -1, .use = use};
    g_ptr_array_add(set->columns, g_memdup2(&column, sizeof column));
    return set->columns->pdata[set->columns->len - 1];
}

static struct set_column *add_count(struct event_set *set, const char *name, unsigned entry)
{
    return add_column(set, SET_COUNT, name,
                      (struct metric_use){.event_count = 1, .events = {entry}});
}

/* Figures are scaled already. */
static struct metric_use bind(struct event_set *set, const struct metric *metric,
                              enum event_mode mode)
{
    struct metric_use use = {.metric = metric};
    g_auto(GStrv) names = metric_event_names(metric);
    for (char **name = names; *name; name++) {
        use.scales[use.event_count] = 1;
        use.events[use.event_count++] = roster_find_or_add(set->roster, *name, mode);
    }
    return use;
}

static const char *first_absence(const struct event_set *set, const struct metric_use *use)
{
    for (unsigned i = 0; i < use->event_count; i++)
        if (roster_entry(set->roster, use->events[i])->absence)
            return roster_entry(set->roster, use->events[i])->absence;
    return NULL;
}

static void note_cache_level(struct event_set *set)
{
    enum cpu_vendor vendor = pmu_cpu_vendor();
    note(set, g_strdup_printf("cache references, hits and misses are those of the %s",
                              vendor == VENDOR_INTEL ? "last-level cache"
                              : vendor == VENDOR_AMD ? "second-level cache (L2)"
                              : vendor == VENDOR_ARM ? "first-level data cache"
                                                     : "cache that the kernel picks for this CPU"));
}

static bool add_pic_count(struct event_set *set, const struct pic *pic, GError **error)
{
    const char *name = pic->event;
    for (size_t i = 0; i < G_N_ELEMENTS(old_names); i++)
        if (name_equal(name, old_names[i][0]))
            name = old_names[i][1];
    unsigned index =
        roster_add(set->roster, name, pic->mask->len ? pic->mask->str : NULL, pic_mode(pic));
    add_count(set, pic->event, index)->pic = pic->number;
    const struct roster_entry *entry = roster_entry(set->roster, index);
    if (entry->absence)
        return fail(error, "%s", entry->absence);
    if (entry->spec.mode != pic_mode(pic) && pic->omits_user)
        return fail(error, "%s cannot tell user mode from the kernel; leave out nouser", name);
    if (entry->spec.mode != pic_mode(pic) && !entry->is_per_socket)
        note(set, g_strdup_printf("%s is counted in the kernel too, as if with sys", name));
    if (entry->spec.event->caveat)
        note(set, g_strdup_printf("%s is %s", name, entry->spec.event->caveat));
    if (entry->spec.event->unit)
        note(set, g_strdup_printf("%s is in %s", name, entry->spec.event->unit));
    return true;
}

static bool add_pic_hits(struct event_set *set, const struct pic *pic, GError **error)
{
    if (pic->mask->len)
        return fail(error, "%s is worked out from generic events and takes no mask", pic->event);
    struct metric_use use = bind(set, &cache_hits, pic_mode(pic));
    add_column(set, SET_DIFFERENCE, pic->event, use)->pic = pic->number;
    return !first_absence(set, &use) ||
           fail(error, "%s is references minus misses: %s", pic->event, first_absence(set, &use));
}

static int compare_pics(const void *a, const void *b)
{
    return (*(struct set_column *const *)a)->pic - (*(struct set_column *const *)b)->pic;
}

static bool add_pics(struct event_set *set, GError **error)
{
    g_autoptr(GPtrArray) pics = set_syntax_parse(set->text, error);
    if (!pics)
        return false;
    enum event_mode shared_mode = pic_mode(pics->pdata[0]);
    set->mode = shared_mode ? shared_mode : EVENT_MODE_KERNEL;
    g_ptr_array_remove_index(pics, 0);
    /* Hits last, so that they share the events that are counted anyway. */
    FOR_EACH(struct pic, pic, pics)
        if (!name_equal(pic->event, cache_hits.name) && !add_pic_count(set, pic, error))
            return false;
    FOR_EACH(struct pic, pic, pics) {
        if (name_equal(pic->event, cache_hits.name) && !add_pic_hits(set, pic, error))
            return false;
        if (!g_ascii_strncasecmp(pic->event, "EC_", 3))
            note_cache_level(set);
    }
    g_ptr_array_sort(set->columns, compare_pics);
    return true;
}

/* What cannot be counted here is left out, with the first reason. */
static void add_available(struct event_set *set, const char *const *names)
{
    g_autoptr(GString) lacking = g_string_new(NULL);
    const char *reason = NULL;
    for (; *names; names++) {
        unsigned index = roster_add(set->roster, *names, NULL, set->mode);
        const char *absence = roster_entry(set->roster, index)->absence;
        if (absence)
            g_string_append_printf(lacking, "%s%s", reason ? ", " : "", *names);
        else
            add_count(set, *names, index);
        reason = reason ? reason : absence;
    }
    if (reason)
        note(set, g_strdup_printf("left out %s: %s", lacking->str, reason));
}

static bool add_defaults(struct event_set *set, GError **error)
{
    const GPtrArray *entries = set->roster->entries;
    add_available(set, default_hardware);
    guint first_software = entries->len;
    add_available(set, set->roster->scope == SCOPE_CPUS ? default_for_cpus : default_for_threads);
    if (!set->columns->len)
        return fail(error, "%s", roster_entry(set->roster, first_software)->absence);
    struct event_spec *specs = g_newa(struct event_spec, entries->len);
    FOR_EACH(struct roster_entry, entry, entries)
        specs[entry_index] = entry->spec;
    g_autoptr(GArray) uses = metrics_allowed_by(specs, entries->len);
    for (guint i = 0; i < uses->len; i++) {
        struct metric_use use = g_array_index(uses, struct metric_use, i);
        if (!g_str_has_suffix(use.metric->name, "_mpki"))
            add_column(set, SET_METRIC, use.metric->name, use);
    }
    return true;
}

static bool has_column(const struct event_set *set, const char *name)
{
    FOR_EACH(struct set_column, column, set->columns)
        if (g_str_equal(column->name, name))
            return true;
    return false;
}

/* A metric that this machine cannot give is a column of dashes, unless none is left. */
static bool add_metrics(struct event_set *set, const GPtrArray *names, GError **error)
{
    guint first_helper = set->roster->entries->len;
    bool has_figures = set->columns->len;
    const char *reason = "this CPU has no events that are known to give those metrics";
    FOR_EACH(char, name, names) {
        g_autoptr(GPtrArray) metrics = metrics_named(name);
        if (!metrics->len)
            note(set, g_strdup_printf("this CPU has no events that are known to give %s", name));
        FOR_EACH(struct metric, metric, metrics) {
            if (has_column(set, metric->name))
                continue;
            struct metric_use use = bind(set, metric, set->mode);
            add_column(set, SET_METRIC, metric->name, use);
            const char *absence = first_absence(set, &use);
            has_figures |= !absence;
            reason = absence ? absence : reason;
            if (absence)
                note(set, g_strdup_printf("no %s: %s", metric->name, absence));
            else if (g_str_equal(metric->group, "cache"))
                note_cache_level(set);
        }
    }
    for (guint i = first_helper; i < set->roster->entries->len; i++)
        if (!roster_entry(set->roster, i)->absence)
            add_count(set, roster_entry(set->roster, i)->name, i)->is_helper = true;
    return has_figures || fail(error, "%s", reason);
}

static void add_timestamp_counter(struct event_set *set)
{
    const char *name = pmu_cpu_vendor() == VENDOR_ARM ? "cycles" : "msr.tsc";
    unsigned index = roster_add(set->roster, name, NULL, EVENT_MODE_ALL);
    add_count(set, "tsc", index);
    g_ptr_array_insert(set->columns, 0,
                       g_ptr_array_steal_index(set->columns, set->columns->len - 1));
    if (roster_entry(set->roster, index)->absence)
        note(set, g_strdup_printf("no tsc: %s", roster_entry(set->roster, index)->absence));
}

/* Without -c, both modes are counted where that is allowed. */
static void choose_mode(struct event_set *set)
{
    struct perf_event_attr attr = perf_bystander_attr();
    attr.exclude_kernel = false;
    bool is_confined = set->roster->scope == SCOPE_THREADS && perf_try(attr, PERF_THIS_THREAD);
    set->mode = is_confined ? EVENT_MODE_USER : EVENT_MODE_ALL;
    if (is_confined)
        note(set, g_strdup("counting user mode only; the kernel takes privilege"));
}

static bool fill(struct event_set *set, const struct set_request *request, GError **error)
{
    if (!set->text)
        choose_mode(set);
    if (set->text && !add_pics(set, error))
        return false;
    if (request->metrics->len ? !add_metrics(set, request->metrics, error)
                              : !set->columns->len && !add_defaults(set, error))
        return false;
    if (request->adds_timestamp_counter)
        add_timestamp_counter(set);
    FOR_EACH(struct roster_entry, entry, set->roster->entries)
        if (entry->lacks_some_cores && !entry->absence)
            note(set, g_strdup_printf(
                          "%s is counted only on %s cores, and not scaled to others", entry->name,
                          g_array_index(entry->encodings, struct encoding, 0).pmu->name));
    return true;
}

GPtrArray *event_sets_new(const struct set_request *request, enum roster_scope scope,
                          GError **error)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func(set_free);
    const GPtrArray *texts = request->specifications;
    for (guint i = 0; i < MAX(texts->len, 1); i++) {
        struct event_set *set = g_new(struct event_set, 1);
        *set = (struct event_set){.text = texts->len ? g_strdup(texts->pdata[i]) : NULL,
                                  .roster = roster_new(scope),
                                  .columns = g_ptr_array_new_with_free_func(column_free),
                                  .notes = g_ptr_array_new_with_free_func(g_free)};
        g_ptr_array_add(sets, set);
        if (!fill(set, request, error))
            return NULL;
    }
    return g_steal_pointer(&sets);
}
