#include "lang/options.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum option_kind { FLAG, SIZE, COUNT, RATE, LIST, POLICY, NO_EFFECT };

struct option {
    const char *name;
    size_t offset;
    int64_t least, most, initial;
    enum option_kind kind;
    bool shapes_output;
};

#define SECOND INT64_C(1000000000)
#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define OPTION(field, ...)                                                     \
    {                                                                          \
        .name = #field, .offset = offsetof(struct options, field), __VA_ARGS__ \
    }
#define RANGE(low, high) .least = (low), .most = (high)

static const struct option table[] = {
    OPTION(aggrate, .kind = RATE, .initial = SECOND, .shapes_output = true),
    OPTION(aggsize, .kind = SIZE, RANGE(KIB, 128 * MIB)),
    OPTION(aggsortkey, .kind = FLAG, .shapes_output = true),
    OPTION(aggsortkeypos, .kind = COUNT, RANGE(0, INT32_MAX), .shapes_output = true),
    OPTION(aggsortpos, .kind = COUNT, RANGE(0, INT32_MAX), .shapes_output = true),
    OPTION(aggsortrev, .kind = FLAG, .shapes_output = true),
    OPTION(argref, .kind = FLAG),
    OPTION(bufpolicy, .kind = POLICY),
    OPTION(bufsize, .kind = SIZE, RANGE(16, KIB *MIB)),
    OPTION(cpcmin, .kind = LIST),
    OPTION(cpcstats, .kind = FLAG, .shapes_output = true),
    OPTION(defaultargs, .kind = FLAG),
    OPTION(destructive, .kind = FLAG),
    OPTION(dynvarsize, .kind = SIZE, RANGE(1, KIB *MIB)),
    OPTION(errtags, .kind = FLAG),
    OPTION(flowindent, .kind = FLAG, .shapes_output = true),
    OPTION(maxframes, .kind = COUNT, RANGE(1, STACK_FRAME_LIMIT), .initial = STACK_FRAME_LIMIT),
    OPTION(nspec, .kind = COUNT, RANGE(0, 65535), .initial = 256),
    OPTION(printsize, .kind = SIZE, RANGE(1, MIB), .initial = 32 * KIB, .shapes_output = true),
    OPTION(quiet, .kind = FLAG, .shapes_output = true),
    OPTION(rawbytes, .kind = FLAG, .shapes_output = true),
    OPTION(scratchsize, .kind = SIZE, RANGE(1, MIB), .initial = 4 * KIB),
    OPTION(specsize, .kind = SIZE, RANGE(1, KIB *MIB), .initial = 4 * MIB),
    OPTION(stackframes, .kind = COUNT, RANGE(1, STACK_FRAME_LIMIT), .initial = 100),
    OPTION(stackindent, .kind = COUNT, RANGE(0, 200), .initial = 14, .shapes_output = true),
    OPTION(statusrate, .kind = RATE, .initial = SECOND, .shapes_output = true),
    OPTION(strsize, .kind = SIZE, RANGE(1, 64 * KIB), .initial = 256),
    OPTION(switchrate, .kind = RATE, .initial = SECOND / 10, .shapes_output = true),
    OPTION(ustackframes, .kind = COUNT, RANGE(1, STACK_FRAME_LIMIT), .initial = 100),
    OPTION(zdefs, .kind = FLAG),
    /* These tune parts of DTrace that cpctrace does without. */
    {.name = "bufresize", .kind = NO_EFFECT},
    {.name = "cleanrate", .kind = NO_EFFECT},
    {.name = "evaltime", .kind = NO_EFFECT},
    {.name = "jstackframes", .kind = NO_EFFECT},
    {.name = "jstackstrsize", .kind = NO_EFFECT},
    {.name = "quietresize", .kind = NO_EFFECT},
    {.name = "temporal", .kind = NO_EFFECT},
    {.name = "tree", .kind = NO_EFFECT},
};

static void *field_of(struct options *options, const struct option *option)
{
    return (char *)options + option->offset;
}

void options_init(struct options *options)
{
    *options = (struct options){.cpcmin = g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].initial)
            *(int64_t *)field_of(options, &table[i]) = table[i].initial;
}

void options_clear(struct options *options)
{
    g_ptr_array_unref(options->cpcmin);
}

struct unit {
    const char *suffix;
    int64_t factor;
};

/* A number that is not negative, times its unit; -1 if the text is not one. */
static int64_t parse_scaled(const char *text, const struct unit *units)
{
    if (!g_ascii_isdigit(*text))
        return -1;
    char *suffix;
    errno = 0;
    int64_t value = strtoll(text, &suffix, g_str_has_prefix(text, "0x") ? 16 : 10);
    for (; units->suffix; units++)
        if (g_ascii_strcasecmp(suffix, units->suffix) == 0)
            return errno || __builtin_mul_overflow(value, units->factor, &value) ? -1 : value;
    return -1;
}

int64_t interval_parse(const char *text)
{
    static const struct unit frequencies[] = {{"", 1}, {"hz", 1}, {0}};
    static const struct unit times[] = {
        {"ns", 1},
        {"nsec", 1},
        {"us", 1000},
        {"usec", 1000},
        {"ms", 1000000},
        {"msec", 1000000},
        {"s", SECOND},
        {"sec", SECOND},
        {"m", 60 * SECOND},
        {"min", 60 * SECOND},
        {"h", 3600 * SECOND},
        {"hour", 3600 * SECOND},
        {"d", 86400 * SECOND},
        {"day", 86400 * SECOND},
        {0},
    };
    int64_t frequency = parse_scaled(text, frequencies);
    if (frequency > 0)
        return SECOND / frequency;
    int64_t time = parse_scaled(text, times);
    return MAX(time, 0);
}

static bool set_flag(bool *flag, const char *name, const char *value, GError **error)
{
    static const char *const yes[] = {"1", "yes", "true", "on", "set", "enable", "enabled", NULL};
    static const char *const no[] = {"0",     "no",      "false",    "off",
                                     "unset", "disable", "disabled", NULL};
    g_autofree char *word = g_ascii_strdown(value ? value : "yes", -1);
    if (!g_strv_contains(yes, word) && !g_strv_contains(no, word))
        return fail(error, "option %s is either yes or no, not '%s'", name, value);
    *flag = g_strv_contains(yes, word);
    return true;
}

static bool set_number(int64_t *field, const struct option *option, const char *value,
                       GError **error)
{
    static const struct unit counts[] = {{"", 1}, {0}};
    static const struct unit sizes[] = {{"", 1}, {"k", KIB}, {"m", MIB}, {"g", KIB * MIB}, {0}};
    int64_t number = parse_scaled(value, option->kind == SIZE ? sizes : counts);
    if (number < option->least || number > option->most)
        return fail(error, "option %s takes %s from %ld to %ld, not '%s'", option->name,
                    option->kind == SIZE ? "a size in bytes (or with k, m or g)" : "a number",
                    option->least, option->most, value);
    *field = number;
    return true;
}

static bool set_policy(enum buffer_policy *policy, const char *value, GError **error)
{
    static const char *const names[] = {
        [BUFFER_SWITCH] = "switch", [BUFFER_FILL] = "fill", [BUFFER_RING] = "ring"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            *policy = i;
            return true;
        }
    }
    return fail(error, "option bufpolicy is switch, fill or ring, not '%s'", value);
}

static const struct option *find_option(const char *name, GError **error)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (strcmp(name, table[i].name) == 0)
            return &table[i];
        suggestion_consider(&suggestion, table[i].name);
    }
    if (suggestion.best)
        fail(error, "there is no option '%s'; did you mean '%s'?", name, suggestion.best);
    else
        fail(error, "there is no option '%s'", name);
    return NULL;
}

bool options_set(struct options *options, const char *name, const char *value, bool is_tracing,
                 GError **error)
{
    const struct option *option = find_option(name, error);
    if (!option)
        return false;
    if (option->kind == NO_EFFECT)
        return true;
    if (is_tracing && !option->shapes_output)
        return fail(error, "option %s cannot change while tracing", name);
    void *field = field_of(options, option);
    if (option->kind == FLAG)
        return set_flag(field, name, value, error);
    if (!value)
        return fail(error, "option %s needs a value: %s=VALUE", name, name);
    if (option->kind == LIST) {
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(value));
        return true;
    }
    if (option->kind == POLICY)
        return set_policy(field, value, error);
    if (option->kind != RATE)
        return set_number(field, option, value, error);
    int64_t interval = interval_parse(value);
    if (!interval)
        return fail(error, "option %s takes a rate such as 10hz or 100ms, not '%s'", name, value);
    *(int64_t *)field = interval;
    return true;
}

bool options_assign(struct options *options, const char *assignment, GError **error)
{
    const char *equals = strchrnul(assignment, '=');
    g_autofree char *name = g_strndup(assignment, equals - assignment);
    return options_set(options, name, *equals ? equals + 1 : NULL, false, error);
}
