/*
 * Event specifications, on machines from the fixtures. An input is a digit that picks the machine,
 * a letter that picks the syntax, and the text.
 */
#include "base/arena.h"
#include "counters/event_set.h"
#include "counters/minimum.h"
#include "counters/sampler.h"
#include "fake_machine.h"
#include "harness.h"
#include "profile/plan.h"

/* cpc:::TEXT */
static void parse_probe(const char *text, GError **error)
{
    struct event_spec spec;
    if (!is_explained(event_parse_probe(text, &spec, error), error))
        return;
    g_assert_true(spec.count > 0 && spec.mode >= EVENT_MODE_USER && spec.mode <= EVENT_MODE_ALL);
    struct sampler_request request = {text, spec.event, spec.mode, .count = spec.count};
    is_explained(sampler_check(&request, error), error);
    event_unref(spec.event);
}

/* cpcread("TEXT"), and funcstat -e TEXT */
static void parse_counter(const char *text, GError **error)
{
    struct event_spec spec;
    if (!is_explained(event_parse_counter(text, &spec, error), error))
        return;
    g_array_unref(metrics_allowed_by(&spec, 1));
    event_unref(spec.event);
}

static void evaluate_columns(const struct event_set *set)
{
    g_autofree double *counts = g_new0(double, set->roster->entries->len);
    FOR_EACH(struct set_column, column, set->columns)
        if (column->kind != SET_COUNT)
            metric_value(&column->use, counts);
}

/* cpustat: each line is a -c, or after a + a -M. */
static void parse_sets(const char *text, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GPtrArray) specifications = g_ptr_array_new();
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    for (char **line = lines; *line; line++) {
        if (**line != '+')
            g_ptr_array_add(specifications, *line);
        else if (is_explained(metrics_check_name(*line + 1, error), error))
            g_ptr_array_add(metrics, *line + 1);
    }
    struct set_request request = {specifications, metrics, strlen(text) % 3 == 0};
    g_autoptr(GPtrArray) sets =
        event_sets_new(&request, strlen(text) % 2 ? SCOPE_CPUS : SCOPE_THREADS, error);
    if (is_explained(sets, error))
        FOR_EACH(struct event_set, set, sets)
            evaluate_columns(set);
}

/* collect -p TEXT, and -h TEXT */
static void parse_plan(const char *text, GError **error)
{
    uint64_t interval_ns;
    if (!is_explained(plan_parse_interval(text, &interval_ns, error), error))
        interval_ns = 0;
    g_autoptr(GArray) wishes = plan_new_wishes();
    struct plan plan = {0};
    is_explained((interval_ns || plan_parse_wishes(text, wishes, error)) &&
                     plan_choose_events(&plan, interval_ns, wishes, error) &&
                     plan_choose_channels(&plan, EVENT_MODE_ALL, strlen(text) % 2, error),
                 error);
    plan_clear(&plan);
}

/* -x cpcmin=TEXT */
static void parse_minimums(const char *text, GError **error)
{
    struct minimums *minimums = minimums_load(NULL);
    if (is_explained(minimums_set(minimums, text, error), error))
        minimums_get_by_name(minimums, "cycles", EVENT_CONSTANT);
    minimums_free(minimums);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const machines[] = {"skylake-server", "alder-lake",  "nehalem-ex",
                                           "zen4",           "neoverse-n1", "no-pmu"};
    static void (*const parsers[UINT8_MAX + 1])(const char *text, GError **error) = {
        ['p'] = parse_probe, ['e'] = parse_counter,  ['c'] = parse_sets,
        ['h'] = parse_plan,  ['m'] = parse_minimums,
    };
    if (size < 2 || !parsers[data[1]])
        return 0;
    use_machine(machines[data[0] % G_N_ELEMENTS(machines)]);
    g_autofree char *text = g_strndup((const char *)data + 2, size - 2);
    GError *error = NULL;
    parsers[data[1]](text, &error);
    g_assert_cmpuint(fake_event_count(), ==, 0);
    return 0;
}
