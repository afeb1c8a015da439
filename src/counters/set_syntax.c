#include "counters/set_syntax.h"

#include <errno.h>

#include "base/arena.h"

enum { ALL_PICS = -1, HIGHEST_PIC = 999 };

/* WORD[N][=VALUE] */
struct token {
    char word[64];
    int pic;
    const char *value;
};

static void pic_free(void *data)
{
    struct pic *pic = data;
    g_free(pic->event);
    g_string_free(pic->mask, true);
    g_free(pic);
}

static struct token split_token(const char *text)
{
    struct token token = {.pic = ALL_PICS};
    size_t length = strcspn(text, "=");
    token.value = text[length] ? text + length + 1 : NULL;
    g_strlcpy(token.word, text, MIN(length + 1, sizeof token.word));
    char *digits = token.word + strlen(token.word);
    while (digits > token.word && g_ascii_isdigit(digits[-1]))
        digits--;
    guint64 number;
    /* The digit of config1 is part of its name. */
    if (!g_str_has_prefix(text, "config") &&
        g_ascii_string_to_unsigned(digits, 10, 0, HIGHEST_PIC, &number, NULL)) {
        token.pic = (int)number;
        *digits = '\0';
    }
    return token;
}

static bool is_event(const struct token *token)
{
    static const char *const flags[] = {"sys", "nouser", "edge",  "inv",   "anythr", "any",
                                        "pc",  "umask",  "emask", "cmask", NULL};
    return token->value ? g_str_equal(token->word, "pic") : !g_strv_contains(flags, token->word);
}

/* In decimal, octal or hexadecimal. */
static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = g_ascii_strtoull(text, &end, 0);
    return g_ascii_isdigit(*text) && !*end && !errno;
}

static struct pic *add_pic(GPtrArray *pics, int number)
{
    guint position = 0;
    while (position < pics->len && ((struct pic *)pics->pdata[position])->number < number)
        position++;
    struct pic pic = {.number = number, .mask = g_string_new(NULL)};
    g_ptr_array_insert(pics, (int)position, g_memdup2(&pic, sizeof pic));
    return pics->pdata[position];
}

static struct pic *find_pic(const GPtrArray *pics, int number)
{
    FOR_EACH(struct pic, pic, pics)
        if (pic->number == number)
            return pic;
    return NULL;
}

static bool add_event(GPtrArray *pics, const char *text, const struct token *token, GError **error)
{
    const char *name = token->value ? token->value : text;
    int next = ((struct pic *)pics->pdata[pics->len - 1])->number + 1;
    int number = token->value && token->pic != ALL_PICS ? token->pic : next;
    if (!*name)
        return fail(error, "an event's name is missing");
    if (find_pic(pics, number))
        return fail(error, "pic%d is given twice", number);
    uint64_t code;
    add_pic(pics, number)->event = parse_number(name, &code)
                                       ? g_strdup_printf("r%" G_GINT64_MODIFIER "x", code)
                                       : g_strdup(name);
    return true;
}

static bool apply_attribute(GPtrArray *pics, const char *text, const struct token *token,
                            GError **error)
{
    uint64_t value = 1;
    if (token->value && !parse_number(token->value, &value))
        return fail(error, "the value in '%s' is not a number", text);
    if (!find_pic(pics, token->pic))
        return fail(error, "'%s' is for pic%d, which has no event", text, token->pic);
    FOR_EACH(struct pic, pic, pics) {
        if (token->pic != ALL_PICS && token->pic != pic->number)
            continue;
        if (g_str_equal(token->word, "sys"))
            pic->counts_kernel = value;
        else if (g_str_equal(token->word, "nouser"))
            pic->omits_user = value;
        else
            g_string_append_printf(pic->mask, "%s%s_0x%" G_GINT64_MODIFIER "x",
                                   pic->mask->len ? "-" : "", token->word, value);
    }
    return true;
}

/* Events first, since an attribute may come before its event. */
static bool parse(GPtrArray *pics, char **texts, GError **error)
{
    if (!*texts)
        return fail(error, "it is empty");
    for (char **text = texts; *text; text++) {
        struct token token = split_token(g_strstrip(*text));
        if (is_event(&token) && !add_event(pics, *text, &token, error))
            return false;
    }
    for (char **text = texts; *text; text++) {
        struct token token = split_token(*text);
        if (!is_event(&token) && !apply_attribute(pics, *text, &token, error))
            return false;
    }
    FOR_EACH(struct pic, pic, pics)
        if (!pic_mode(pic) && (pic->event || pics->len == 1))
            return fail(error, "nouser without sys leaves nothing to count");
    return true;
}

GPtrArray *set_syntax_parse(const char *specification, GError **error)
{
    g_autoptr(GPtrArray) pics = g_ptr_array_new_with_free_func(pic_free);
    add_pic(pics, ALL_PICS);
    g_auto(GStrv) texts = g_strsplit(specification, ",", -1);
    if (parse(pics, texts, error))
        return g_steal_pointer(&pics);
    g_prefix_error(error, "-c '%s': ", specification);
    return NULL;
}
