#include "profile/labels.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/format.h"

#define FOR_EACH_FUNCTION(function, profile)                                   \
    for (struct profile_function *function = PROFILE_AT(profile, function, 1); \
         function < PROFILE_AT(profile, function, (profile)->functions->len); function++)

/* Gives namesakes a longer label. */
static void tell_apart(struct profile *profile, const bool *is_used, bool by_file)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_FUNCTION(function, profile)
        if (is_used[function - PROFILE_AT(profile, function, 0)] &&
            !g_hash_table_add(seen, (char *)function->label))
            g_hash_table_add(shared, (char *)function->label);
    FOR_EACH_FUNCTION(function, profile) {
        if (!g_hash_table_contains(shared, function->label) || (by_file && !*function->file))
            continue;
        g_autofree char *label =
            g_strdup_printf("%s [%s%s%s]", function->name, function->module, by_file ? ", " : "",
                            by_file ? function->file : "");
        function->label = g_string_chunk_insert(profile->text, label);
    }
}

void label_functions(struct profile *profile)
{
    FOR_EACH_FUNCTION(function, profile)
        function->label = function->name;
    /* A location that was described twice leaves its first function behind. */
    g_autofree bool *is_used = g_new0(bool, profile->functions->len);
    for (guint i = 1; i < profile->locations->len; i++) {
        const struct profile_location *location = PROFILE_AT(profile, location, i);
        for (uint32_t depth = 0; depth < location->frame_count; depth++)
            is_used[PROFILE_AT(profile, frame, location->first_frame + depth)->function] = true;
    }
    tell_apart(profile, is_used, false);
    tell_apart(profile, is_used, true);
}

static const struct {
    const char *name, *meaning;
    double least_percent;
} marks[] = {
    {MARK_LOST, "their samples were lost, as the buffer was full", 0},
    {MARK_UNSAMPLED,
     "counted, but in no sample: each thread's last part of a period, and a "
     "clock's time in the kernel where that may not be sampled",
     0},
    {MARK_CUT, "their stacks are cut off, so the outer callers' inclusive figures are low", 1},
};

/* One more than the index of a location's mark, or 0. */
static uint8_t mark_at(const struct profile *profile, uint32_t location)
{
    const struct profile_module *module =
        PROFILE_AT(profile, module, PROFILE_AT(profile, location, location)->module);
    for (size_t i = 0; module->kind == MODULE_MARK && i < G_N_ELEMENTS(marks); i++)
        if (g_str_equal(module->name, marks[i].name))
            return i + 1;
    return 0;
}

void note_marks(struct profile *profile)
{
    g_autofree uint8_t *by_stack = g_new0(uint8_t, profile->stacks->len);
    for (guint i = 1; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stack, i);
        by_stack[i] = stack->caller ? by_stack[stack->caller] : mark_at(profile, stack->location);
    }
    uint64_t totals[PROFILE_MOST_EVENTS] = {0};
    uint64_t marked[PROFILE_MOST_EVENTS][G_N_ELEMENTS(marks) + 1] = {0};
    FOR_EACH_SAMPLE(sample, profile->samples) {
        totals[sample->event] += sample->weight * sample->count;
        marked[sample->event][by_stack[sample->subject]] += sample->weight * sample->count;
    }
    for (guint event = 0; event < profile->events->len; event++) {
        for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
            double percent = 100 * (double)marked[event][i + 1] / (double)MAX(totals[event], 1);
            if (percent > marks[i].least_percent)
                g_ptr_array_add(
                    profile->notes,
                    g_strdup_printf("%s: %lu of %lu %s (%.3g%%) are under %s: %s",
                                    PROFILE_AT(profile, event, event)->name, marked[event][i + 1],
                                    totals[event],
                                    PROFILE_AT(profile, event, event)->is_time ? "ns" : "events",
                                    percent, marks[i].name, marks[i].meaning));
        }
    }
}

bool function_is_called(const struct profile_function *function, const char *wanted)
{
    return g_str_equal(function->label, wanted) || (g_str_has_prefix(function->name, wanted) &&
                                                    strchr("(", function->name[strlen(wanted)]));
}

bool fail_no_function(const struct profile *profile, const char *wanted, GError **error)
{
    struct suggestion suggestion = {.word = wanted};
    FOR_EACH_FUNCTION(function, profile)
        suggestion_consider(&suggestion, function->name);
    if (suggestion.best)
        return fail(error, "no sample is in '%s'; did you mean '%s'?", wanted, suggestion.best);
    return fail(error, "no sample is in '%s'; -functions lists the functions that have some",
                wanted);
}
