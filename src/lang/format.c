#include "lang/format.h"

#include <stdlib.h>
#include <string.h>

static const char letters[] = "aAcCdeEfgGikopsSTuxXY";

static bool parse_amount(const char **cursor, int *amount, GError **error)
{
    if (**cursor == '*') {
        *amount = FORMAT_FROM_ARGUMENT;
        ++*cursor;
    } else if (**cursor == '?') {
        *amount = 2 * sizeof(void *);
        ++*cursor;
    } else if (g_ascii_isdigit(**cursor)) {
        unsigned long number = strtoul(*cursor, (char **)cursor, 10);
        if (number > FORMAT_WIDTH_LIMIT)
            return fail(error, "a width or precision is over the limit of %d", FORMAT_WIDTH_LIMIT);
        *amount = (int)number;
    }
    return true;
}

/* DTrace takes flags, @ among them, on either side of the width. */
static void parse_flags(const char **cursor, struct conversion *conversion)
{
    for (; **cursor && strchr("#0-+ '@", **cursor); ++*cursor) {
        if (**cursor == '@')
            conversion->takes_aggregation = true;
        else if (!strchr(conversion->flags, **cursor))
            conversion->flags[strlen(conversion->flags)] = **cursor;
    }
}

static bool parse_conversion(const char **cursor, struct conversion *conversion, GError **error)
{
    const char *start = (*cursor)++;
    parse_flags(cursor, conversion);
    if (!parse_amount(cursor, &conversion->width, error))
        return false;
    if (**cursor == '.') {
        ++*cursor;
        conversion->precision = 0;
        if (!parse_amount(cursor, &conversion->precision, error))
            return false;
    }
    parse_flags(cursor, conversion);
    size_t halvings = strspn(*cursor, "h");
    conversion->size = halvings == 0 ? 0 : halvings == 1 ? 2 : 1;
    *cursor += strspn(*cursor, "hlLjtz");

    conversion->letter = **cursor;
    if (!conversion->letter)
        return fail(error, "the format ends inside the conversion '%s'", start);
    ++*cursor;
    if (!strchr(letters, conversion->letter))
        return fail(error,
                    "'%.*s' is no conversion; one ends in a letter of %s, and %%%% prints %%",
                    (int)(*cursor - start), start, letters);
    return true;
}

const struct format *format_parse(struct arena *arena, const char *text, GError **error)
{
    g_autoptr(GArray) conversions = g_array_new(false, false, sizeof(struct conversion));
    struct conversion conversion;
    do {
        g_autoptr(GString) prefix = g_string_new(NULL);
        for (; *text && (text[0] != '%' || text[1] == '%'); text += 1 + (*text == '%'))
            g_string_append_c(prefix, *text);
        conversion = (struct conversion){
            .prefix = arena_strndup(arena, prefix->str, prefix->len),
            .prefix_length = prefix->len,
            .width = FORMAT_ABSENT,
            .precision = FORMAT_ABSENT,
        };
        if (*text && !parse_conversion(&text, &conversion, error))
            return NULL;
        g_array_append_val(conversions, conversion);
    } while (conversion.letter);

    struct format *format = ARENA_NEW(arena, struct format);
    format->count = conversions->len;
    format->conversions =
        arena_copy(arena, conversions->data, conversions->len * sizeof conversion);
    return format;
}
