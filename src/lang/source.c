#include "lang/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/trust.h"

enum { QUOTE_MARGIN = 60 };

static bool is_utf16(const char *text, size_t length)
{
    return length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}

static uint32_t copy_with_plain_line_ends(char *to, const char *from, size_t length)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        if (from[i] != '\r')
            to[kept++] = from[i];
        else if (i + 1 == length || from[i + 1] != '\n')
            to[kept++] = '\n';
    }
    return kept;
}

struct source *source_new(struct arena *arena, const char *name, const char *text, size_t length,
                          GError **error)
{
    if (length > SOURCE_SIZE_LIMIT) {
        fail(error, "%s is larger than the limit of %d MiB", name, SOURCE_SIZE_LIMIT >> 20);
        return NULL;
    }
    g_autofree char *converted = NULL;
    if (is_utf16(text, length)) {
        text = converted = g_convert(text, (gssize)length, "UTF-8", "UTF-16", NULL, &length, error);
        if (!text) {
            g_prefix_error(error, "%s: ", name);
            return NULL;
        }
    }
    if (memchr(text, '\0', length)) {
        fail(error, "%s is not text: it holds a zero byte", name);
        return NULL;
    }
    size_t mark = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    char *copy = arena_alloc(arena, length + 1);
    struct source *source = ARENA_NEW(arena, struct source);
    source->name = arena_printf(arena, "%s", name);
    source->text = copy;
    source->length = copy_with_plain_line_ends(copy, text + mark, length - mark);
    if (g_str_has_prefix(copy, "#!"))
        memset(copy, ' ', strcspn(copy, "\n"));
    return source;
}

struct source *source_read(struct arena *arena, const char *path, GError **error)
{
    bool is_input = strcmp(path, "-") == 0;
    int fd = is_input ? dup(STDIN_FILENO) : os_open_input(path, error);
    if (fd < 0) {
        if (is_input)
            fail_errno(error, errno, "cannot read standard input");
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    char block[16384];
    ssize_t length = 0;
    while (text->len <= SOURCE_SIZE_LIMIT && (length = read(fd, block, sizeof block)) > 0)
        g_string_append_len(text, block, length);
    int cause = errno;
    close(fd);
    if (length < 0) {
        fail_errno(error, cause, "cannot read %s", path);
        return NULL;
    }
    return source_new(arena, path, text->str, text->len, error);
}

static const char *line_start(struct location at)
{
    const char *newline = memrchr(at.source->text, '\n', at.offset);
    return newline ? newline + 1 : at.source->text;
}

char *location_describe(struct location at)
{
    const char *name = at.source->name;
    size_t name_length = strlen(name);
    const char *last = line_start(at);
    unsigned long number = 1;
    for (const char *line = at.source->text; line < last; line = strchr(line, '\n') + 1) {
        number++;
        if (!g_str_has_prefix(line, "# ") || !g_ascii_isdigit(line[2]))
            continue;
        char *rest;
        number = strtoul(line + 2, &rest, 10);
        if (g_str_has_prefix(rest, " \"")) {
            name = g_str_has_prefix(rest, " \"<stdin>") ? at.source->name : rest + 2;
            name_length = strcspn(name, "\"\n");
        }
    }
    return g_strdup_printf("%.*s:%lu:%td", (int)name_length, name, number,
                           at.source->text + at.offset - last + 1);
}

void location_quote(struct location at, GString *out)
{
    const char *place = at.source->text + at.offset;
    const char *line = line_start(at);
    const char *first = place - MIN(place - line, QUOTE_MARGIN);
    size_t rest = strcspn(place, "\n");

    g_autoptr(GString) before = g_string_new(first > line ? "    ..." : "    ");
    text_append_inert(before, first, place - first, "\t");
    g_string_append(out, before->str);
    text_append_inert(out, place, MIN(rest, QUOTE_MARGIN), "\t");
    g_string_append(out, rest > QUOTE_MARGIN ? "...\n" : "\n");

    for (const char *c = before->str; *c; c = g_utf8_next_char(c))
        g_string_append_c(out, *c == '\t' ? '\t' : ' ');
    g_string_append_c(out, '^');
    for (size_t i = 1; i < MIN(at.length, MIN(rest, QUOTE_MARGIN)); i++)
        g_string_append_c(out, '~');
}
