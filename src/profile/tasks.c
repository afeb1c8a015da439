#include "profile/tasks.h"

#include <fnmatch.h>

#include "base/text.h"

bool tasks_check_recorded(const struct profile *profile, const char *path, GError **error)
{
    return profile->tasks->len > 1 || !profile->samples->len ||
           fail(error, "%s does not say which process took its samples; collect it again", path);
}

static void keep_samples(GArray *samples, const bool *is_wanted)
{
    guint kept = 0;
    FOR_EACH_SAMPLE(sample, samples)
        if (is_wanted[sample->task])
            g_array_index(samples, struct profile_sample, kept++) = *sample;
    g_array_set_size(samples, kept);
}

bool tasks_keep_only(struct profile *profile, const char *wanted, GError **error)
{
    g_autofree bool *is_wanted = g_new0(bool, profile->tasks->len);
    struct suggestion suggestion = {.word = wanted};
    guint64 pid;
    bool is_pid = g_ascii_string_to_unsigned(wanted, 10, 0, UINT32_MAX, &pid, NULL);
    for (guint i = 1; i < profile->tasks->len; i++) {
        const struct profile_task *task = PROFILE_AT(profile, task, i);
        is_wanted[i] =
            is_pid ? task->pid == pid
                   : g_str_equal(wanted, task->program) || fnmatch(wanted, task->program, 0) == 0;
        suggestion_consider(&suggestion, task->program);
    }
    keep_samples(profile->samples, is_wanted);
    keep_samples(profile->accesses, is_wanted);
    if (!profile->samples->len && suggestion.best)
        return fail(error, "no sample is of the process '%s'; did you mean '%s'?", wanted,
                    suggestion.best);
    if (!profile->samples->len)
        return fail(error,
                    "no sample is of the process '%s'; -processes lists those that have some",
                    wanted);
    g_ptr_array_add(profile->notes,
                    g_strdup_printf("only the process '%s' is shown; any other note is of the "
                                    "whole experiment",
                                    wanted));
    return true;
}
