#include "counters/metric.h"

#include <math.h>

#include "counters/encoding.h"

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
};

static bool bind(struct metric_use *use, const struct event_spec *specs, unsigned count,
                 enum event_mode mode)
{
    g_auto(GStrv) words = g_strsplit(use->metric->formula, " ", -1);
    use->event_count = 0;
    for (char **word = words; *word; word++) {
        if (!g_ascii_isalpha(**word))
            continue;
        g_autofree char *identity = event_identity(*word);
        unsigned i = 0;
        while (i < count && !(specs[i].event && specs[i].mode == mode &&
                              g_str_equal(specs[i].event->identity, identity)))
            i++;
        if (i == count)
            return false;
        use->events[use->event_count++] = i;
    }
    return true;
}

GArray *metrics_allowed_by(const struct event_spec *specs, unsigned count)
{
    GArray *uses = g_array_new(false, false, sizeof(struct metric_use));
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        struct metric_use use = {.metric = &metrics[i]};
        if (bind(&use, specs, count, EVENT_MODE_ALL) || bind(&use, specs, count, EVENT_MODE_USER) ||
            bind(&use, specs, count, EVENT_MODE_KERNEL))
            g_array_append_val(uses, use);
    }
    return uses;
}

struct evaluation {
    const char *word;
    const unsigned *event;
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
        return evaluation->counts[*evaluation->event++];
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
    return evaluate_sum(&(struct evaluation){use->metric->formula, use->events, counts});
}
