#include "numa/sample_log.h"

enum { MOST_SAMPLES = 4096, DEEPEST_THINNING = 30 };

/* Keeps those from `time` on; with `halves`, only every other one at random. */
static void sift(struct sample_log *log, uint64_t time, bool halves)
{
    struct logged_sample *samples = (void *)log->samples->data;
    guint kept = 0;
    for (guint i = 0; i < log->samples->len; i++) {
        if (samples[i].time < time || (halves && g_random_boolean())) {
            g_bytes_unref(samples[i].frames);
            continue;
        }
        samples[kept] = samples[i];
        samples[kept++].weight *= 1 + halves;
    }
    g_array_set_size(log->samples, kept);
}

struct logged_sample *sample_log_add(struct sample_log *log, struct logged_sample sample)
{
    if (!log->samples)
        log->samples = g_array_new(false, false, sizeof sample);
    if (log->samples->len == MOST_SAMPLES) {
        sift(log, 0, true);
        log->thinning = MIN(log->thinning + 1, DEEPEST_THINNING);
    }
    guint32 stands_for = 1U << log->thinning;
    if (log->thinning && g_random_int() % stands_for)
        return NULL;
    sample.weight *= stands_for;
    g_array_append_val(log->samples, sample);
    return &g_array_index(log->samples, struct logged_sample, log->samples->len - 1);
}

void sample_log_forget_before(struct sample_log *log, uint64_t time)
{
    if (!log->samples)
        return;
    sift(log, time, false);
    if (!log->samples->len) {
        g_clear_pointer(&log->samples, g_array_unref);
        log->thinning = 0;
    } else if (log->thinning && log->samples->len < MOST_SAMPLES / 4) {
        log->thinning--;
    }
}

void sample_log_clear(struct sample_log *log)
{
    sample_log_forget_before(log, UINT64_MAX);
}
