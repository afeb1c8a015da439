#include "counters/minimum.h"

#include <errno.h>
#include <inttypes.h>

#include "counters/encoding.h"
#include "os/os.h"
#include "os/trust.h"

#define DEFAULT_PATH "/etc/cpctrace.conf"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const uint64_t defaults[] = {
    [EVENT_CLOCK] = 10000, [EVENT_SOFTWARE] = 1, [EVENT_CONSTANT] = 5000,
    [EVENT_COMMON] = 1000, [EVENT_RARE] = 50,
};

struct minimums {
    GHashTable *overrides; /* from an event's identity to a uint64_t */
};

void minimums_free(struct minimums *minimums)
{
    if (!minimums)
        return;
    g_hash_table_unref(minimums->overrides);
    g_free(minimums);
}

static bool set_one(struct minimums *minimums, char *pair, bool must_exist, GError **error)
{
    char *colon = strrchr(pair, ':');
    guint64 minimum;
    if (!colon || colon == pair ||
        !g_ascii_string_to_unsigned(g_strchug(colon + 1), 10, 1, INT64_MAX, &minimum, NULL))
        return fail(error, "cpcmin takes EVENT:N, where N is 1 or more, and not '%s'", pair);
    *colon = '\0';
    g_strchomp(pair);
    if (must_exist) {
        struct event *event = event_resolve(pair, NULL, error);
        if (!event)
            return false;
        event_unref(event);
    }
    g_hash_table_insert(minimums->overrides, event_identity(pair),
                        g_memdup2(&minimum, sizeof minimum));
    return true;
}

static bool set_all(struct minimums *minimums, const char *setting, bool must_exist, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(setting, ",", -1);
    if (!*pairs)
        return fail(error, "cpcmin needs a value: EVENT:N");
    for (char **pair = pairs; *pair; pair++)
        if (!set_one(minimums, g_strstrip(*pair), must_exist, error))
            return false;
    return true;
}

bool minimums_set(struct minimums *minimums, const char *setting, GError **error)
{
    return set_all(minimums, setting, true, error);
}

static bool read_line(struct minimums *minimums, char *line, GError **error)
{
    line[strcspn(line, "#")] = '\0';
    if (!*g_strstrip(line))
        return true;
    g_auto(GStrv) sides = g_strsplit(line, "=", 2);
    if (!sides[1] || !g_str_equal(g_strchomp(sides[0]), "cpcmin"))
        return fail(error, "expected `cpcmin = EVENT:N`");
    /* One file may serve machines with different CPUs, so its events need not exist here. */
    return set_all(minimums, sides[1], false, error);
}

static bool read_file(struct minimums *minimums, GError **error)
{
    const char *chosen = g_getenv("CPCTRACE_CONFIG");
    bool is_chosen = chosen && *chosen;
    const char *path = is_chosen ? chosen : DEFAULT_PATH;
    if (is_chosen && !os_check_input(path, error))
        return false;
    g_autofree char *text = os_read_text("%s", path);
    if (!text)
        return (errno == ENOENT && !is_chosen) ||
               fail_errno(error, errno, "cannot read the configuration file %s", path);
    size_t skipped = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) lines = g_strsplit(text + skipped, "\n", -1);
    for (int i = 0; lines[i]; i++) {
        if (!read_line(minimums, lines[i], error)) {
            g_prefix_error(error, "%s, line %d: ", path, i + 1);
            return false;
        }
    }
    return true;
}

struct minimums *minimums_load(GError **error)
{
    struct minimums *minimums = g_new(struct minimums, 1);
    minimums->overrides = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!read_file(minimums, error))
        g_clear_pointer(&minimums, minimums_free);
    return minimums;
}

uint64_t minimums_get_by_name(const struct minimums *minimums, const char *name,
                              enum event_kind kind)
{
    g_autofree char *identity = event_identity(name);
    const uint64_t *override = g_hash_table_lookup(minimums->overrides, identity);
    return override ? *override : defaults[kind];
}

uint64_t minimums_get(const struct minimums *minimums, const struct event *event)
{
    return minimums_get_by_name(minimums, event->name, event->kind);
}

bool minimums_check(const struct minimums *minimums, const struct event_spec *spec, GError **error)
{
    uint64_t minimum = minimums_get(minimums, spec->event);
    return spec->count >= minimum ||
           fail(error,
                "a COUNT of %" PRIu64 " is below the minimum of %" PRIu64 " for %s; raise it, or "
                "lower the minimum with -x cpcmin=%s:%" PRIu64,
                spec->count, minimum, spec->event->name, spec->event->name, spec->count);
}
