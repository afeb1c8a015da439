/* Probe and counter names. Events have hyphens in their names too, so these read from the right. */
#include "counters/event.h"

#include "base/text.h"
#include "counters/perf.h"

/* Leaves room to add a few periods to a count in 63 bits. */
#define LARGEST_COUNT UINT64_C(1000000000000000000)

static const char *const mode_names[] = {
    [EVENT_MODE_USER] = "user", [EVENT_MODE_KERNEL] = "kernel", [EVENT_MODE_ALL] = "all"};

const char *event_mode_name(enum event_mode mode)
{
    return mode_names[mode];
}

static enum event_mode parse_mode(const char *word)
{
    for (enum event_mode mode = EVENT_MODE_USER; mode <= EVENT_MODE_ALL; mode++)
        if (!g_ascii_strcasecmp(word, mode_names[mode]))
            return mode;
    return 0;
}

/* The index of the last part that names a mode, or 0. */
static guint find_mode(char **parts)
{
    guint found = 0;
    for (guint i = 0; parts[i]; i++)
        if (parse_mode(parts[i]))
            found = i;
    return found;
}

static char *join(char **parts, guint from, guint to)
{
    GString *text = g_string_new(NULL);
    for (guint i = from; i < to; i++)
        g_string_append_printf(text, "%s%s", i > from ? "-" : "", parts[i]);
    return g_string_free(text, false);
}

static bool names_event(char **parts, guint end)
{
    g_autofree char *name = join(parts, 0, end);
    struct event *event = event_resolve(name, NULL, NULL);
    bool found = event;
    event_unref(event);
    return found;
}

static bool fail_mode(const char *word, GError **error)
{
    struct suggestion suggestion = {.word = word};
    for (enum event_mode mode = EVENT_MODE_USER; mode <= EVENT_MODE_ALL; mode++)
        suggestion_consider(&suggestion, mode_names[mode]);
    if (suggestion.best)
        return fail(error, "'%s' is not a mode (user, kernel or all); did you mean '%s'?", word,
                    suggestion.best);
    return fail(error, "'%s' is not a mode; write user, kernel or all", word);
}

static bool fail_without_mode(const char *text, char **parts, GError **error)
{
    guint end = g_strv_length(parts);
    while (end > 0 && (g_ascii_isdigit(*parts[end - 1]) || strstr(parts[end - 1], "_0x")))
        end--;
    if (end > 1 && !names_event(parts, end))
        return fail_mode(parts[end - 1], error);
    return fail(error,
                "'%s' has no mode; a cpc probe is named EVENT-MODE[-MASK]-COUNT, where MODE is "
                "user, kernel or all",
                text);
}

/* Parts up to `end` hold the event, its mode and its mask. */
static bool resolve(char **parts, guint mode, guint end, struct event_spec *spec, GError **error)
{
    g_autofree char *name = join(parts, 0, mode);
    g_autofree char *mask = mode + 1 < end ? join(parts, mode + 1, end) : NULL;
    spec->mode = mode < end ? parse_mode(parts[mode]) : EVENT_MODE_ALL;
    spec->event = event_resolve(name, mask, error);
    if (spec->event && !perf_check_mode(spec->event, spec->mode, error))
        g_clear_pointer(&spec->event, event_unref);
    return spec->event;
}

bool event_parse_probe(const char *text, struct event_spec *spec, GError **error)
{
    *spec = (struct event_spec){0};
    g_auto(GStrv) parts = g_strsplit(text, "-", -1);
    guint mode = find_mode(parts);
    if (!mode)
        return fail_without_mode(text, parts, error);
    guint last = g_strv_length(parts) - 1;
    if (last == mode)
        return fail(error, "'%s' has no COUNT; end it with the number of events between firings",
                    text);
    guint64 count;
    if (!g_ascii_string_to_unsigned(parts[last], 10, 1, LARGEST_COUNT, &count, NULL))
        return fail(error,
                    "'%s' is not a COUNT; write the number of events between firings in decimal "
                    "digits, from 1 to 10^18",
                    parts[last]);
    spec->count = count;
    return resolve(parts, mode, last, spec, error);
}

bool event_parse_counter(const char *text, struct event_spec *spec, GError **error)
{
    *spec = (struct event_spec){0};
    g_auto(GStrv) parts = g_strsplit(text, "-", -1);
    guint end = g_strv_length(parts);
    guint mode = find_mode(parts);
    if (!mode && end > 1 && !names_event(parts, end) && names_event(parts, end - 1))
        return fail_mode(parts[end - 1], error);
    return resolve(parts, mode ? mode : end, end, spec, error);
}
