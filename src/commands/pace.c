#include "commands/pace.h"

#include <poll.h>
#include <unistd.h>

#include "commands/arguments.h"
#include "os/os.h"

static struct target *launch(char **words, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *quoted = g_shell_quote(*words);
        g_string_append_printf(line, "%s ", quoted);
    }
    return target_launch(line->str, error);
}

bool pace_init(struct pace *pace, char **words, pid_t pid, GError **error)
{
    *pace = (struct pace){.signal_fd = -1};
    if (words || pid) {
        pace->target = words ? launch(words, error) : target_watch(pid, error);
        if (!pace->target)
            return false;
    }
    pace->signal_fd = os_catch_signals(error);
    return pace->signal_fd >= 0;
}

void pace_clear(struct pace *pace)
{
    if (pace->has_target_ended && !pace->is_interrupted && target_wait(pace->target) != 0) {
        bool is_signal;
        g_autofree char *end = target_describe_end(pace->target, &is_signal);
        diagnose("%s", end);
    }
    g_clear_pointer(&pace->target, target_free);
    if (pace->signal_fd >= 0)
        close(pace->signal_fd);
}

bool pace_start(struct pace *pace, GError **error)
{
    pace->started_at = os_now();
    return !pace->target || target_release(pace->target, error);
}

uint64_t pace_now(const struct pace *pace)
{
    return os_now() - pace->started_at;
}

uint64_t pace_next(const struct pace *pace, uint64_t due, uint64_t interval)
{
    uint64_t now = MAX(pace_now(pace), due);
    return due + ((now - due) / interval + 1) * interval;
}

enum pace_news pace_wait(struct pace *pace, uint64_t due, int fd)
{
    struct pollfd watched[] = {{pace->signal_fd, POLLIN, 0},
                               {pace->target ? target_fd(pace->target) : -1, POLLIN, 0},
                               {fd, POLLIN, 0}};
    for (;;) {
        uint64_t left = due - MIN(due, pace_now(pace));
        struct timespec timeout = {(time_t)(left / SECOND_NS), (long)(left % SECOND_NS)};
        ppoll(watched, G_N_ELEMENTS(watched), due == UINT64_MAX ? NULL : &timeout, NULL);
        pace->is_interrupted = watched[0].revents;
        pace->has_target_ended = watched[1].revents;
        if (pace->is_interrupted || pace->has_target_ended)
            return PACE_OVER;
        if (pace_now(pace) >= due)
            return PACE_DUE;
        if (watched[2].revents)
            return PACE_READABLE;
    }
}

bool pace_parse_operands(char **operands, uint64_t *interval, uint64_t *count, GError **error)
{
    guint given = g_strv_length(operands);
    if (given > 2)
        return fail(error, "there can be only an interval and a count, and not '%s'", operands[2]);
    if (given > 0 && !arguments_parse_seconds(operands[0], "the interval", interval, error))
        return false;
    if (!*interval)
        return fail(error, "the interval must be more than 0");
    return given < 2 || arguments_parse_count(operands[1], "the count", count, error);
}
