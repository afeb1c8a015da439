#include "counters/metric.h"

#include <math.h>

#include "counters/encoding.h"
#include "counters/model.h"
#include "counters/name.h"

// clang-format off
/* Top-down level 1: what became of the pipeline's slots, as formulas for a share. */
#define TOP_DOWN(models, retiring, bad_speculation, frontend, backend) \
    {"retiring%", "topdown", "100 * ( " retiring " )", 1, \
     "share of pipeline slots that did useful work", models}, \
    {"bad_spec%", "topdown", "100 * ( " bad_speculation " )", 1, \
     "share of pipeline slots lost to wrong speculation", models}, \
    {"frontend%", "topdown", "100 * ( " frontend " )", 1, \
     "share of pipeline slots that the front end left empty", models}, \
    {"backend%", "topdown", "100 * ( " backend " )", 1, \
     "share of pipeline slots that the back end could not take", models}

#define INTEL_SLOTS " / ( topdown_retiring + topdown_bad_spec + topdown_fe_bound + topdown_be_bound )"
#define SKYLAKE_SLOTS " / topdown_total_slots"
#define ZEN_SLOTS(width) " / ( " #width " * ls_not_halted_cyc )"
#define ZEN_TOP_DOWN(models, width) \
    TOP_DOWN(models, "ex_ret_ops" ZEN_SLOTS(width), \
             "( de_src_op_disp.all - ex_ret_ops )" ZEN_SLOTS(width), \
             "de_no_dispatch_per_slot.no_ops_from_frontend" ZEN_SLOTS(width), \
             "de_no_dispatch_per_slot.backend_stalls" ZEN_SLOTS(width)), \
    {"smt%", "topdown", "100 * de_no_dispatch_per_slot.smt_contention" ZEN_SLOTS(width), 1, \
     "share of pipeline slots that went to the core's other thread", models}

/* A misprediction costs four cycles, which are counted as stalls of one end or the other. */
#define ARM_STALLS(event, width, excess) "( " event " / cycles - " #excess " ) / " #width
#define ARM_MISPREDICTS(cycles) #cycles " * br_mis_pred / cycles"
#define ARM_TOP_DOWN(models, width, excess, front_cycles, back_cycles) \
    TOP_DOWN(models, "op_retired / op_spec * ( 1 - " ARM_STALLS("stall_slot", width, excess) " )", \
             "( 1 - op_retired / op_spec ) * ( 1 - " ARM_STALLS("stall_slot", width, excess) \
             " ) + " ARM_MISPREDICTS(4), \
             ARM_STALLS("stall_slot_frontend", width, excess) " - " ARM_MISPREDICTS(front_cycles), \
             ARM_STALLS("stall_slot_backend", width, 0) " - " ARM_MISPREDICTS(back_cycles))
// clang-format on

static const struct metric metrics[] = {
    {"ipc", "ipc", "instructions / cycles", 2, .description = "instructions per cycle"},
    {"cache_hit%", "cache", "100 * ( 1 - cache_misses / cache_references )", 1,
     .description = "share of cache references that hit"},
    {"cache_mpki", "cache", "1000 * cache_misses / instructions", 2,
     .description = "cache misses per thousand instructions"},
    {"l1d_hit%", "l1", "100 * ( 1 - l1_dcache_load_misses / l1_dcache_loads )", 1,
     .description = "share of loads that hit the first-level cache"},
    {"l1d_mpki", "l1", "1000 * l1_dcache_load_misses / instructions", 2,
     .description = "first-level data cache misses per thousand instructions"},
    {"branch_miss%", "branch", "100 * branch_misses / branches", 2,
     .description = "share of branches that were mispredicted"},
    {"branch_mpki", "branch", "1000 * branch_misses / instructions", 2,
     .description = "mispredicted branches per thousand instructions"},
    {"dtlb_mpki", "tlb", "1000 * dtlb_load_misses / instructions", 3,
     .description = "data TLB misses per thousand instructions"},
    {"itlb_mpki", "tlb", "1000 * itlb_load_misses / instructions", 3,
     .description = "instruction TLB misses per thousand instructions"},
    TOP_DOWN(MODELS_INTEL & ~MODEL_SKYLAKE, "topdown_retiring" INTEL_SLOTS,
             "topdown_bad_spec" INTEL_SLOTS, "topdown_fe_bound" INTEL_SLOTS,
             "topdown_be_bound" INTEL_SLOTS),
    TOP_DOWN(
        MODEL_SKYLAKE, "topdown_slots_retired" SKYLAKE_SLOTS,
        "( topdown_slots_issued - topdown_slots_retired + topdown_recovery_bubbles )" SKYLAKE_SLOTS,
        "topdown_fetch_bubbles" SKYLAKE_SLOTS,
        "1 - ( topdown_fetch_bubbles + topdown_slots_issued + topdown_recovery_bubbles "
        ")" SKYLAKE_SLOTS),
    ZEN_TOP_DOWN(MODEL_ZEN4, 6),
    ZEN_TOP_DOWN(MODEL_ZEN5, 8),
    ARM_TOP_DOWN(MODEL_NEOVERSE_V1, 8, 0, 4, 0),
    ARM_TOP_DOWN(MODEL_NEOVERSE_V2, 8, 0, 1, 3),
    ARM_TOP_DOWN(MODEL_NEOVERSE_N2, 5, 0, 1, 3),
    ARM_TOP_DOWN(MODEL_NEOVERSE_N2_EARLY, 5, 1, 1, 3),
};

static bool fits(const struct metric *metric, enum cpu_model model)
{
    return !metric->models || metric->models & model;
}

static bool is_named(const struct metric *metric, const char *name)
{
    return name_equal(name, metric->group) || name_equal(name, metric->name);
}

bool metrics_check_name(const char *name, GError **error)
{
    g_autoptr(GString) groups = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (is_named(&metrics[i], name))
            return true;
        if (!i || !g_str_equal(metrics[i].group, metrics[i - 1].group))
            g_string_append_printf(groups, "%s%s", i ? ", " : "", metrics[i].group);
    }
    return fail(error, "there is no metric '%s'; there are %s", name, groups->str);
}

GPtrArray *metrics_named(const char *name)
{
    GPtrArray *found = g_ptr_array_new();
    enum cpu_model model = model_of(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        if (fits(&metrics[i], model) && is_named(&metrics[i], name))
            g_ptr_array_add(found, (void *)&metrics[i]);
    return found;
}

char **metric_event_names(const struct metric *metric)
{
    char **words = g_strsplit(metric->formula, " ", -1);
    char **kept = words;
    for (char **word = words; *word; word++)
        if (g_ascii_isalpha(**word))
            *kept++ = *word;
        else
            g_free(*word);
    *kept = NULL;
    return words;
}

static bool bind(struct metric_use *use, const struct event_spec *specs, unsigned count,
                 enum event_mode mode)
{
    g_auto(GStrv) words = metric_event_names(use->metric);
    use->event_count = 0;
    for (char **word = words; *word; word++) {
        g_autofree char *identity = event_identity(*word);
        unsigned i = 0;
        while (i < count && !(specs[i].event && specs[i].mode == mode &&
                              g_str_equal(specs[i].event->identity, identity)))
            i++;
        if (i == count)
            return false;
        use->scales[use->event_count] = specs[i].event->scale;
        use->events[use->event_count++] = i;
    }
    return true;
}

GArray *metrics_allowed_by(const struct event_spec *specs, unsigned count)
{
    GArray *uses = g_array_new(false, false, sizeof(struct metric_use));
    enum cpu_model model = model_of(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        struct metric_use use = {.metric = &metrics[i]};
        if (!fits(use.metric, model))
            continue;
        if (bind(&use, specs, count, EVENT_MODE_ALL) || bind(&use, specs, count, EVENT_MODE_USER) ||
            bind(&use, specs, count, EVENT_MODE_KERNEL))
            g_array_append_val(uses, use);
    }
    return uses;
}

struct evaluation {
    const char *word;
    const unsigned *event;
    const double *scale;
    const double *counts;
};

static const char *take_word(struct evaluation *evaluation)
{
    const char *word = evaluation->word;
    evaluation->word += strcspn(word, " ");
    evaluation->word += *evaluation->word == ' ';
    return word;
}

static double evaluate_sum(struct evaluation *evaluation);

static double evaluate_operand(struct evaluation *evaluation)
{
    const char *word = take_word(evaluation);
    if (g_ascii_isalpha(*word))
        return evaluation->counts[*evaluation->event++] * *evaluation->scale++;
    if (*word != '(')
        return g_ascii_strtod(word, NULL);
    double value = evaluate_sum(evaluation);
    take_word(evaluation);
    return value;
}

static double evaluate_product(struct evaluation *evaluation)
{
    double value = evaluate_operand(evaluation);
    while (*evaluation->word == '*' || *evaluation->word == '/') {
        bool multiplies = *take_word(evaluation) == '*';
        double operand = evaluate_operand(evaluation);
        value = multiplies ? value * operand : operand != 0 ? value / operand : NAN;
    }
    return value;
}

static double evaluate_sum(struct evaluation *evaluation)
{
    double value = evaluate_product(evaluation);
    while (*evaluation->word == '+' || *evaluation->word == '-') {
        double sign = *take_word(evaluation) == '+' ? 1 : -1;
        value += sign * evaluate_product(evaluation);
    }
    return value;
}

double metric_value(const struct metric_use *use, const double *counts)
{
    return evaluate_sum(
        &(struct evaluation){use->metric->formula, use->events, use->scales, counts});
}
