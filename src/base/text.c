#include "base/text.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_SUGGESTION = 96 };

void text_append_inert(GString *out, const char *text, size_t length, const char *allowed)
{
    const char *end = text + length;
    const char *clean = text;
    while (text < end) {
        if (g_ascii_isprint(*text) || (*text && strchr(allowed, *text))) {
            text++;
            continue;
        }
        gunichar character = g_utf8_get_char_validated(text, end - text);
        if (g_unichar_validate(character) && !g_unichar_iscntrl(character)) {
            text = g_utf8_next_char(text);
            continue;
        }
        g_string_append_len(out, clean, text - clean);
        g_string_append_printf(out, "\\x%02x", (unsigned char)*text);
        clean = ++text;
    }
    g_string_append_len(out, clean, end - clean);
}

int text_compare_indirect(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void text_append_number(GString *out, guint64 number, unsigned base)
{
    char digits[20];
    char *first = digits + sizeof digits;
    do {
        guint64 rest = base == 10 ? number / 10 : number / 16;
        *--first = "0123456789abcdef"[number - rest * base];
        number = rest;
    } while (number);
    g_string_append_len(out, first, digits + sizeof digits - first);
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned rows[3][LONGEST_SUGGESTION + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->word);
    size_t candidate_length = strlen(candidate);
    size_t tolerated = (length + 1) / 3;
    if (MAX(length, candidate_length) > LONGEST_SUGGESTION ||
        MAX(length, candidate_length) - MIN(length, candidate_length) > tolerated)
        return;
    unsigned distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    if (distance <= tolerated && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
