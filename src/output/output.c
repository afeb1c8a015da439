#include "output/output.h"

#include "os/trust.h"
#include "output/destination.h"

enum { LONG_BATCH = 64 * 1024 };

struct output *output_open_as(const char *path, enum output_mode mode, GError **error)
{
    struct destination *destination = destination_open(path, mode, error);
    if (!destination)
        return NULL;
    struct output output = {g_string_new(NULL), .first = destination, .current = destination};
    return g_memdup2(&output, sizeof output);
}

struct output *output_open(const char *path, GError **error)
{
    return output_open_as(path, OUTPUT_APPEND, error);
}

static void switch_to(struct output *output, struct destination *destination)
{
    if (output->current != output->first)
        destination_free(output->current);
    output->current = destination;
}

void output_free(struct output *output)
{
    switch_to(output, output->first);
    destination_free(output->first);
    g_string_free(output->text, true);
    g_free(output);
}

void output_abandon(struct output *output)
{
    destination_remove_if_unused(output->current);
    destination_remove_if_unused(output->first);
    output_free(output);
}

bool output_flush(struct output *output, GError **error)
{
    if (output->text->len && !output->failure)
        output->failure = destination_write(output->current, output->text);
    g_string_truncate(output->text, 0);
    return !output->failure || fail_errno(error, output->failure, "cannot write the output");
}

void output_flush_if_long(struct output *output)
{
    if (output->text->len >= LONG_BATCH)
        output_flush(output, NULL);
}

bool output_finish(struct output *output, GError **error)
{
    if (!output->text->len && !output->failure && destination_is_pending(output->current))
        output->failure = destination_write(output->current, output->text);
    return output_flush(output, error) &&
           (!output->was_refused || fail(error, "a file for the output was refused"));
}

bool output_redirect(struct output *output, const char *path, GError **error)
{
    output_flush(output, NULL);
    struct destination *next = *path ? destination_open(path, OUTPUT_APPEND, error) : output->first;
    if (next)
        switch_to(output, next);
    else
        output->was_refused |= errno == OS_UNTRUSTED;
    return next;
}

bool output_truncate(struct output *output, GError **error)
{
    g_string_truncate(output->text, 0);
    int cause = destination_truncate(output->current);
    return !cause || fail_errno(error, cause, "cannot truncate the output");
}
