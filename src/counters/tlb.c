#include "counters/tlb.h"

#include "base/arena.h"
#include "counters/model.h"

enum quantity { MISSES, WALKS, WALK_CYCLES, QUANTITIES };
enum { KB = 1024, MB = KB * KB, GB = KB * MB, MOST_SIZES = 4, MOST_TERMS = 4 };

// clang-format off
#define INTEL_DATA(suffix) "dtlb_load_misses." suffix " dtlb_store_misses." suffix
#define ZEN_DATA(infix) \
    {"ls_l1_d_tlb_miss.tlb_reload_" infix "_hit ls_l1_d_tlb_miss.tlb_reload_" infix "_miss", \
     "ls_l1_d_tlb_miss.tlb_reload_" infix "_miss"}
#define ZEN_FETCH "bp_l1_tlb_miss_l2_tlb_miss"

/* Each figure is the sum of the events listed. For each size, the first row that fits is taken. */
static const struct source {
    unsigned models;
    uint64_t size;
    const char *events[TLB_SIDES][QUANTITIES];
} sources[] = {
    {MODELS_INTEL_LARGE, 0,
     {{"itlb_misses.stlb_hit itlb_misses.walk_completed", "itlb_misses.walk_completed",
       "itlb_misses.walk_active"},
      {INTEL_DATA("stlb_hit") " " INTEL_DATA("walk_completed"), INTEL_DATA("walk_completed"),
       INTEL_DATA("walk_active")}}},
    {MODELS_INTEL_LARGE, 4 * KB,
     {{NULL, "itlb_misses.walk_completed_4k"}, {NULL, INTEL_DATA("walk_completed_4k")}}},
    {MODELS_INTEL_LARGE, 2 * MB,
     {{NULL, "itlb_misses.walk_completed_2m_4m"}, {NULL, INTEL_DATA("walk_completed_2m_4m")}}},
    {MODEL_SKYLAKE, GB,
     {{NULL, "itlb_misses.walk_completed_1g"}, {NULL, INTEL_DATA("walk_completed_1g")}}},
    {MODELS_INTEL_LARGE, GB, {{NULL}, {NULL, INTEL_DATA("walk_completed_1g")}}},
    {MODEL_GRACEMONT, 0,
     {{NULL, "itlb_misses.walk_completed"}, {NULL, INTEL_DATA("walk_completed")}}},
    {MODEL_OTHER_INTEL, 0,
     {{NULL, "itlb_load_misses"}, {NULL, "dtlb_load_misses dtlb_store_misses"}}},

    {MODELS_ZEN, 0,
     {{"bp_l1_tlb_miss_l2_tlb_hit " ZEN_FETCH, ZEN_FETCH},
      {"ls_l1_d_tlb_miss.all", "ls_l1_d_tlb_miss.all_l2_miss"}}},
    {MODELS_ZEN, 4 * KB, {{NULL, ZEN_FETCH ".if4k"}, ZEN_DATA("4k_l2")}},
    {MODEL_ZEN2, 16 * KB, {{NULL}, ZEN_DATA("coalesced_page")}},
    {MODELS_ZEN, 16 * KB, {{NULL, ZEN_FETCH ".coalesced_4k"}, ZEN_DATA("coalesced_page")}},
    {MODELS_ZEN, 2 * MB, {{NULL, ZEN_FETCH ".if2m"}, ZEN_DATA("2m_l2")}},
    {MODELS_ZEN, GB, {{NULL, ZEN_FETCH ".if1g"}, ZEN_DATA("1g_l2")}},

    {MODELS_ARM, 0, {{"l1i_tlb_refill", "itlb_walk"}, {"l1d_tlb_refill", "dtlb_walk"}}},
    {MODEL_UNKNOWN, 0, {{NULL, "itlb_load_misses"}, {NULL, "dtlb_load_misses"}}},
};
// clang-format on

struct sum {
    unsigned count;
    unsigned entries[MOST_TERMS];
    const char *reason; /* why there is none */
};

struct size_plan {
    struct sum sums[EVENT_MODE_KERNEL + 1][TLB_SIDES][QUANTITIES];
};

struct core_plan {
    const struct pmu *pmu;
    uint64_t sizes[MOST_SIZES + 1];
    struct size_plan all, by_size[MOST_SIZES];
};

struct tlb_plan {
    struct arena *arena;
    GPtrArray *pmus;
    struct roster *roster;
    GPtrArray *cores;
    GPtrArray *notes;
    unsigned tlb_entries; /* those after them tell time */
    struct sum cycles, busy_ticks, ticks;
};

static void add_term(struct tlb_plan *plan, struct sum *sum, const char *name, enum event_mode mode)
{
    unsigned index = roster_find_or_add(plan->roster, name, mode);
    sum->entries[sum->count++] = index;
    if (roster_entry(plan->roster, index)->absence)
        sum->reason = roster_entry(plan->roster, index)->absence;
}

static struct sum plan_sum(struct tlb_plan *plan, const struct pmu *pmu, const char *events,
                           enum event_mode mode)
{
    struct sum sum = {0};
    bool is_hybrid = pmu_core_count(plan->pmus) > 1;
    g_auto(GStrv) names = g_strsplit(events, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *qualified = g_strconcat(pmu->name, ".", *name, NULL);
        g_autofree char *listed = pmu_read_event(pmu, *name, "");
        if (model_of(pmu) & MODELS_ARM && !listed)
            sum.reason = arena_printf(plan->arena, "this CPU does not implement %s", *name);
        else
            add_term(plan, &sum, is_hybrid ? qualified : *name, mode);
    }
    return sum;
}

static void plan_size(struct tlb_plan *plan, const struct pmu *pmu, const struct source *source,
                      struct size_plan *size_plan)
{
    static const char *const lacks[QUANTITIES] = {"first-level TLB misses", "such page walks",
                                                  "the time in page walks"};
    bool is_hybrid = pmu_core_count(plan->pmus) > 1;
    for (enum event_mode mode = EVENT_MODE_USER; mode <= EVENT_MODE_KERNEL; mode++) {
        for (int side = 0; side < TLB_SIDES; side++) {
            for (int quantity = 0; quantity < QUANTITIES; quantity++) {
                const char *events = source->events[side][quantity];
                struct sum *sum = &size_plan->sums[mode][side][quantity];
                if (events)
                    *sum = plan_sum(plan, pmu, events, mode);
                else
                    sum->reason = arena_printf(plan->arena, "%s has no known event for %s%s",
                                               is_hybrid ? pmu->name : "this CPU", lacks[quantity],
                                               source->size ? " of that page size" : "");
            }
        }
    }
}

static void plan_core(struct tlb_plan *plan, const struct pmu *pmu, bool by_size)
{
    struct core_plan *core = ARENA_NEW(plan->arena, struct core_plan);
    core->pmu = pmu;
    g_ptr_array_add(plan->cores, core);
    enum cpu_model model = model_of(pmu);
    unsigned count = 0;
    for (const struct source *source = sources; source < sources + G_N_ELEMENTS(sources);
         source++) {
        if (!(source->models & model) || (count && core->sizes[count - 1] == source->size))
            continue;
        if (!source->size) {
            plan_size(plan, pmu, source, &core->all);
        } else if (by_size) {
            core->sizes[count] = source->size;
            plan_size(plan, pmu, source, &core->by_size[count++]);
        }
    }
    if (by_size && !count)
        g_ptr_array_add(plan->notes,
                        arena_printf(plan->arena,
                                     "size: %s has no known events for "
                                     "page sizes",
                                     pmu_core_count(plan->pmus) > 1 ? pmu->name : "this CPU"));
    if (model & (MODEL_OTHER_INTEL | MODEL_UNKNOWN))
        g_ptr_array_add(plan->notes,
                        "tsb-miss: this CPU is not in cpctrace's tables, so these are "
                        "Linux's generic TLB misses, which on most CPUs are page walks");
    if (model & MODELS_INTEL_LARGE)
        g_ptr_array_add(plan->notes, "%tim: page walks overlap each other and other work, so not "
                                     "all of that time is lost");
}

struct tlb_plan *tlb_plan_new(bool by_size)
{
    g_autoptr(GPtrArray) pmus = pmu_list();
    if (!pmu_core_count(pmus))
        return NULL;
    struct arena *arena = arena_new();
    struct tlb_plan *plan = ARENA_NEW(arena, struct tlb_plan);
    *plan = (struct tlb_plan){.arena = arena,
                              .pmus = g_steal_pointer(&pmus),
                              .roster = roster_new(SCOPE_CPUS),
                              .cores = arena_list(arena),
                              .notes = arena_list(arena)};
    FOR_EACH(struct pmu, pmu, plan->pmus)
        if (pmu->is_core)
            plan_core(plan, pmu, by_size);
    plan->tlb_entries = plan->roster->entries->len;
    if (model_of(NULL) & MODELS_INTEL_LARGE) {
        add_term(plan, &plan->cycles, "cycles", EVENT_MODE_ALL);
        add_term(plan, &plan->busy_ticks, "ref_cycles", EVENT_MODE_ALL);
        add_term(plan, &plan->ticks, "msr.tsc", EVENT_MODE_ALL);
    }
    return plan;
}

void tlb_plan_free(struct tlb_plan *plan)
{
    roster_free(plan->roster);
    g_ptr_array_unref(plan->pmus);
    arena_free(plan->arena);
}

struct roster *tlb_plan_roster(const struct tlb_plan *plan)
{
    return plan->roster;
}

const GPtrArray *tlb_plan_notes(const struct tlb_plan *plan)
{
    return plan->notes;
}

static const struct core_plan *core_named(const struct tlb_plan *plan, const char *name)
{
    FOR_EACH(struct core_plan, core, plan->cores)
        if (!g_strcmp0(name, core->pmu->name))
            return core;
    return plan->cores->pdata[0];
}

const uint64_t *tlb_plan_sizes(const struct tlb_plan *plan, const char *core)
{
    return core_named(plan, core)->sizes;
}

void tlb_figure_add(struct tlb_figure *sum, struct tlb_figure part)
{
    sum->value += part.value;
    sum->reason = sum->reason ? sum->reason : part.reason;
    sum->share = MIN(sum->share, part.share);
    sum->is_estimate |= part.is_estimate;
}

/* Some sizes are never used, so one event that moves vouches for all. */
static bool believes_zero(const struct tlb_plan *plan)
{
    for (unsigned i = 0; i < plan->tlb_entries; i++)
        if (roster_entry(plan->roster, i)->has_moved)
            return true;
    for (unsigned i = 0; i < plan->tlb_entries; i++)
        if (roster_believes_zero(roster_entry(plan->roster, i)))
            return true;
    return false;
}

static struct tlb_figure evaluate(const struct tlb_plan *plan, const struct sum *sum,
                                  const struct figure *figures)
{
    if (sum->reason)
        return (struct tlb_figure){.value = NAN, .reason = sum->reason, .share = 1};
    struct tlb_figure total = {.share = 1};
    for (unsigned i = 0; i < sum->count; i++) {
        struct figure figure = figures[sum->entries[i]];
        tlb_figure_add(&total, (struct tlb_figure){.value = figure_value(figure),
                                                   .share = figure_share(figure)});
    }
    if (total.value == 0 && !believes_zero(plan))
        return (struct tlb_figure){.value = NAN,
                                   .reason = "the TLB events read 0 even in a loop that misses; "
                                             "this PMU accepts them and does not count them",
                                   .share = 1};
    return total;
}

static struct tlb_figure scale(struct tlb_figure figure, struct tlb_figure by,
                               struct tlb_figure per)
{
    double value =
        figure.value == 0 && !isnan(by.value + per.value) ? 0 : figure.value * by.value / per.value;
    tlb_figure_add(&figure, by);
    tlb_figure_add(&figure, per);
    figure.value = value;
    return figure;
}

/* Cycles stop in an idle CPU and vary with its frequency, so they are not its time. */
static struct tlb_figure walk_time(const struct tlb_plan *plan, const struct sum *walk_cycles,
                                   const struct figure *figures)
{
    struct tlb_figure cycles = evaluate(plan, walk_cycles, figures);
    if (cycles.reason)
        return cycles;
    struct tlb_figure ticks = scale(cycles, evaluate(plan, &plan->busy_ticks, figures),
                                    evaluate(plan, &plan->cycles, figures));
    return scale(ticks, (struct tlb_figure){.value = 1, .share = 1},
                 evaluate(plan, &plan->ticks, figures));
}

struct tlb_line tlb_plan_line(struct tlb_plan *plan, const char *core, enum event_mode mode,
                              uint64_t size, const struct figure *figures)
{
    const struct core_plan *kind = core_named(plan, core);
    const struct size_plan *chosen = &kind->all;
    for (int i = 0; kind->sizes[i]; i++)
        if (kind->sizes[i] == size)
            chosen = &kind->by_size[i];
    struct tlb_line line;
    for (int side = 0; side < TLB_SIDES; side++) {
        const struct sum *all = kind->all.sums[mode][side];
        line.misses[side] = evaluate(plan, &chosen->sums[mode][side][MISSES], figures);
        line.walks[side] = evaluate(plan, &chosen->sums[mode][side][WALKS], figures);
        line.walk_time[side] = walk_time(plan, &all[WALK_CYCLES], figures);
        if (!size || line.walk_time[side].reason)
            continue;
        /* No CPU times walks by page size, so each size gets its share of the walks. */
        line.walk_time[side] =
            scale(line.walk_time[side], line.walks[side], evaluate(plan, &all[WALKS], figures));
        line.walk_time[side].is_estimate = true;
    }
    return line;
}
