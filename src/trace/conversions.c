#include "trace/conversions.h"

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "trace/dump.h"

enum { TRACED_STRING_WIDTH = 33, KEY_STRING_WIDTH = 50, NANOSECONDS = 1000000000 };

static bool has_flag(const struct conversion *conversion, char flag)
{
    return conversion->flags[0] && strchr(conversion->flags, flag);
}

struct conversion conversion_settle(const struct conversion *conversion, const struct datum **next)
{
    struct conversion settled = *conversion;
    if (settled.width == FORMAT_FROM_ARGUMENT) {
        int64_t width = (*next)++->number;
        settled.width = (int)CLAMP(width, -FORMAT_WIDTH_LIMIT, FORMAT_WIDTH_LIMIT);
        if (settled.width < 0 && !has_flag(&settled, '-'))
            settled.flags[strlen(settled.flags)] = '-';
        settled.width = ABS(settled.width);
    }
    if (settled.precision == FORMAT_FROM_ARGUMENT) {
        int64_t precision = (*next)++->number;
        settled.precision = (int)CLAMP(precision, FORMAT_ABSENT, FORMAT_WIDTH_LIMIT);
    }
    return settled;
}

/* Brings what was appended since `start` to the width. */
static void pad(GString *out, size_t start, int width, bool is_left)
{
    size_t length = out->len - start;
    if (width <= 0 || length >= (size_t)width)
        return;
    size_t missing = width - length;
    g_string_set_size(out, out->len + missing);
    if (!is_left)
        memmove(out->str + start + missing, out->str + start, length);
    memset(out->str + start + (is_left ? length : 0), ' ', missing);
}

static void append_text(GString *out, const char *bytes, size_t length, bool is_literal)
{
    if (is_literal)
        g_string_append_len(out, bytes, (gssize)length);
    else
        text_append_inert(out, bytes, length, "\n\t");
}

static void append_escaped(GString *out, const char *bytes, size_t length)
{
    g_autofree char *text = g_strndup(bytes, length);
    g_autofree char *escaped = g_strescape(text, NULL);
    g_string_append(out, length == 1 && !*bytes ? "\\0" : escaped);
}

static void append_decimal(GString *out, int64_t number, bool is_signed)
{
    bool is_negative = is_signed && number < 0;
    if (is_negative)
        g_string_append_c(out, '-');
    text_append_number(out, is_negative ? -(uint64_t)number : (uint64_t)number, 10);
}

/* The C library's own format for a conversion, with `ending` after "*.*". */
static void spell(char *format, size_t size, const struct conversion *conversion,
                  const char *ending, char letter)
{
    g_snprintf(format, size, "%%%s*.*%s%c", conversion->flags, ending, letter);
}

static void append_integer(GString *out, const struct conversion *conversion,
                           const struct datum *datum)
{
    char letter = conversion->letter;
    bool is_signed = letter == 'i' || (letter == 'd' && datum->type->is_signed);
    unsigned size = conversion->size ? conversion->size
                                     : MAX(datum->type->size, datum->type->is_signed ? 4 : 1);
    /* A key may hold a wider value than the type that it first had. */
    bool fits = conversion->size || datum->number == type_wrap(datum->type, datum->number);
    int64_t number = fits && letter != 'i' ? type_wrap(type_integer(size, is_signed), datum->number)
                                           : datum->number;
    if (letter == 'p' || letter == 'd')
        letter = letter == 'p' ? 'x' : is_signed ? 'd' : 'u';
    bool is_plain =
        conversion->precision < 0 && (!conversion->flags[0] || strcmp(conversion->flags, "-") == 0);
    if (is_plain && letter == 'x') {
        text_append_number(out, number, 16);
    } else if (is_plain && letter != 'X' && letter != 'o') {
        append_decimal(out, number, is_signed);
    } else {
        char format[24];
        spell(format, sizeof format, conversion, "l", letter);
        g_string_append_printf(out, format, MAX(conversion->width, 0), conversion->precision,
                               number);
    }
}

static void append_float(GString *out, const struct conversion *conversion,
                         const struct datum *datum)
{
    union {
        float single;
        double twice;
        long double extended;
    } value = {0};
    memcpy(&value, datum->bytes, MIN(datum->length, sizeof value));
    long double number = datum->length == sizeof(float)    ? value.single
                         : datum->length == sizeof(double) ? value.twice
                                                           : value.extended;
    char format[24];
    spell(format, sizeof format, conversion, "L", conversion->letter);
    g_string_append_printf(out, format, MAX(conversion->width, 0), conversion->precision, number);
}

static void append_time(GString *out, char letter, int64_t nanoseconds)
{
    time_t seconds = nanoseconds / NANOSECONDS;
    struct tm local;
    char text[64];
    localtime_r(&seconds, &local);
    size_t length = letter == 'Y' ? strftime(text, sizeof text, "%Y %b %e %H:%M:%S", &local)
                                  : strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S %Z", &local);
    g_string_append_len(out, text, (gssize)length);
}

static void append_stack(GString *out, const struct datum *stack, int indent)
{
    g_string_append_c(out, '\n');
    for (const char *frame = stack->bytes; frame < stack->bytes + stack->length;) {
        const char *next = (const char *)rawmemchr(frame, '\n') + 1;
        pad(out, out->len, indent, true);
        g_string_append_len(out, frame, next - frame);
        frame = next;
    }
}

static void append_converted(const struct printer *printer, const struct conversion *conversion,
                             const struct datum *datum)
{
    GString *out = printer->out;
    char letter = conversion->letter;
    char character = (char)datum->number;
    size_t length = MIN(datum->length, (uint32_t)conversion->precision);
    switch (letter) {
    case 's':
    case 'A':
        append_text(out, datum->bytes, length, datum->is_literal);
        break;
    case 'S':
        append_escaped(out, datum->bytes, length);
        break;
    case 'c':
        append_text(out, &character, 1, datum->is_literal);
        break;
    case 'C':
        append_escaped(out, &character, 1);
        break;
    case 'a':
        if (datum->type->kind == TYPE_SYMBOL)
            append_text(out, datum->bytes, length, true);
        else
            namer_append(printer->namer, out, KERNEL_OWNER, datum->number, SYMBOL_ADDRESS);
        break;
    case 'Y':
    case 'T':
        append_time(out, letter, datum->number);
        break;
    default:
        (datum->type->kind == TYPE_FLOAT ? append_float : append_integer)(out, conversion, datum);
    }
}

void print_converted(const struct printer *printer, const struct conversion *conversion,
                     const struct datum *datum)
{
    size_t start = printer->out->len;
    if (conversion->letter == 'k') {
        bool has_indent = conversion->width >= 0 && !has_flag(conversion, '-');
        append_stack(printer->out, datum,
                     has_indent ? conversion->width : (int)printer->options->stackindent);
        return;
    }
    append_converted(printer, conversion, datum);
    pad(printer->out, start, conversion->width, has_flag(conversion, '-'));
}

void print_formatted(const struct printer *printer, const struct format *format,
                     const struct datum *data)
{
    for (const struct conversion *conversion = format->conversions;; conversion++) {
        g_string_append_len(printer->out, conversion->prefix, (gssize)conversion->prefix_length);
        if (!conversion->letter)
            return;
        struct conversion settled = conversion_settle(conversion, &data);
        print_converted(printer, &settled, data++);
    }
}

static void print_in_column(GString *out, const struct datum *datum, size_t length, int width)
{
    g_string_append(out, "  ");
    size_t start = out->len;
    append_text(out, datum->bytes, length, datum->is_literal);
    pad(out, start, width, true);
}

/* `widths` are for integers of 1, 2, 4 and 8 bytes. */
static void print_number(GString *out, const struct datum *datum, const int *widths)
{
    g_string_append_c(out, ' ');
    size_t start = out->len;
    append_decimal(out, datum->number, datum->type->is_signed);
    pad(out, start, widths[g_bit_storage(datum->type->size) - 1], false);
}

/* Whether a char array holds text, and nothing but zeros after it. */
static bool holds_text(const struct datum *datum, size_t length)
{
    if (!type_is_text(datum->type) || length == 0 ||
        !g_utf8_validate_len(datum->bytes, length, NULL))
        return false;
    for (size_t i = 0; i < datum->length; i++)
        if (i < length ? g_ascii_iscntrl(datum->bytes[i]) && !g_ascii_isspace(datum->bytes[i])
                       : datum->bytes[i])
            return false;
    return true;
}

void print_key(const struct printer *printer, const struct datum *datum)
{
    if (type_is_scalar(datum->type))
        print_number(printer->out, datum, (const int[]){3, 5, 8, 16});
    else if (datum->type->kind == TYPE_STACK)
        append_stack(printer->out, datum, (int)printer->options->stackindent);
    else if (datum->type->kind == TYPE_STRING || datum->type->kind == TYPE_SYMBOL)
        print_in_column(printer->out, datum, datum->length, KEY_STRING_WIDTH);
    else
        dump_bytes(printer->out, datum->bytes, datum->length);
}

void print_traced(const struct printer *printer, const struct datum *datum)
{
    GString *out = printer->out;
    const struct options *options = printer->options;
    enum type_kind kind = datum->type->kind;
    size_t length = strnlen(datum->bytes, datum->length);
    if (kind == TYPE_STRING && options->rawbytes) {
        g_autofree char *whole = g_malloc0(datum->type->size + 1);
        dump_bytes(out, memcpy(whole, datum->bytes, length), datum->type->size + 1);
    } else if (kind == TYPE_STRING ||
               (kind == TYPE_ARRAY && !options->rawbytes && holds_text(datum, length))) {
        if (options->quiet)
            append_text(out, datum->bytes, length, datum->is_literal);
        else
            print_in_column(out, datum, length, TRACED_STRING_WIDTH);
    } else if (kind == TYPE_FLOAT) {
        append_float(out, &(struct conversion){.letter = 'g', .precision = FORMAT_ABSENT}, datum);
    } else if (!type_is_scalar(datum->type)) {
        print_key(printer, datum);
    } else if (options->quiet) {
        append_decimal(out, datum->number, datum->type->is_signed);
    } else {
        print_number(out, datum, (const int[]){3, 5, 10, 19});
    }
}
