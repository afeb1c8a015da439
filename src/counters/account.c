/* The sampler's account, in words and as a table. */
#include <inttypes.h>

#include "base/arena.h"
#include "counters/probe.h"

int sampler_probe_count(const struct sampler *sampler)
{
    return (int)sampler->probes->len;
}

struct sampler_account sampler_account(const struct sampler *sampler, int index)
{
    return ((const struct probe *)sampler->probes->pdata[index])->account;
}

G_GNUC_PRINTF(2, 3) static void remark(GString *line, const char *format, ...)
{
    if (line->len)
        g_string_append(line, "; ");
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(line, format, args);
    va_end(args);
}

static double milliseconds(uint64_t ns)
{
    return (double)ns / 1e6;
}

static void remark_on_weights(GString *line, const struct sampler_account *account)
{
    if (account->longest_period > account->count)
        remark(line,
               "period lengthened to as much as %" PRIu64 " to limit interrupts (%" PRIu64
               " firings stand for %" PRIu64 " periods)",
               account->longest_period, account->firings, account->periods);
    if (account->repaired)
        remark(line,
               "%" PRIu64 " of %" PRIu64 " periods (%.2g%%) repaired: their firings were missed, "
               "and the next ones count for them",
               account->repaired, account->periods,
               100.0 * (double)account->repaired / (double)account->periods);
    if (account->undelivered)
        remark(line, "%" PRIu64 " periods came after the last firing and are in no total",
               account->undelivered);
}

static void remark_on_losses(GString *line, const struct sampler_account *account)
{
    if (account->throttled_ns || !account->throttled_known)
        remark(line, "throttled by the kernel for %s%.3f ms, %s",
               account->throttled_known ? "" : "an unknown time of at least ",
               milliseconds(account->throttled_ns),
               account->is_clock ? "which the next firings count for"
                                 : "and the events of that time are lost");
    if (account->unwatched_ns)
        remark(line, "missed up to %.0f ms on CPUs that came online",
               milliseconds(account->unwatched_ns));
    if (account->is_hardware && account->events_known && !account->events &&
        account->longest_period)
        remark(line, PERF_NEVER_MOVED);
}

void setup_remark_on_coverage(GString *line, const struct event *event, const GArray *setups)
{
    if (event->caveat)
        remark(line, "%s", event->caveat);
    if (!event->pmus || setups->len >= pmu_core_count(event->pmus))
        return;
    for (guint i = 0; i < setups->len; i++) {
        const struct pmu *pmu = g_array_index(setups, struct setup, i).encoding->pmu;
        if (pmu->is_core && pmu->cpu_list)
            remark(line, "counted on CPUs %s (%s), not on every kind of core", pmu->cpu_list,
                   pmu->name);
    }
}

GPtrArray *sampler_notices(const struct sampler *sampler)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    bool is_held_back = false;
    FOR_EACH(struct probe, probe, sampler->probes) {
        g_autoptr(GString) line = g_string_new(NULL);
        if (!probe->request.is_timer)
            remark_on_weights(line, &probe->account);
        remark_on_losses(line, &probe->account);
        setup_remark_on_coverage(line, probe->request.event, probe->setups);
        if (line->len)
            g_ptr_array_add(lines, g_strdup_printf("%s: %s", probe->account.label, line->str));
        is_held_back |= probe->account.lengthened || probe->account.throttled_ns;
    }
    if (sampler->sample_rate < sampler->first_sample_rate)
        g_ptr_array_add(lines,
                        g_strdup_printf("kernel.perf_event_max_sample_rate fell from %" PRIu64
                                        " to %" PRIu64 " during the run, as it does when "
                                        "interrupts are slow; it stays there, for every program, "
                                        "until it is set again with sysctl",
                                        sampler->first_sample_rate, sampler->sample_rate));
    else if (is_held_back && sampler->sample_rate < USUAL_SAMPLE_RATE)
        g_ptr_array_add(lines, g_strdup_printf("kernel.perf_event_max_sample_rate is %" PRIu64
                                               ", below the usual %d; raising it with sysctl may "
                                               "allow shorter periods",
                                               sampler->sample_rate, USUAL_SAMPLE_RATE));
    return lines;
}

char *sampler_statistics(const struct sampler *sampler)
{
    int width = (int)strlen("PROBE");
    FOR_EACH(struct probe, probe, sampler->probes)
        width = MAX(width, (int)strlen(probe->account.label));
    GString *table = g_string_new(NULL);
    g_string_printf(table, "%-*s %14s %10s %12s %10s %12s %11s %12s %12s\n", width, "PROBE",
                    "EVENTS", "FIRINGS", "PERIODS", "REPAIRED", "LENGTHENED", "UNDELIVERED",
                    "MAX-PERIOD", "THROTTLED-MS");
    FOR_EACH(struct probe, probe, sampler->probes) {
        const struct sampler_account *account = &probe->account;
        g_autofree char *events = g_strdup_printf("%" PRIu64, account->events);
        g_autofree char *undelivered = g_strdup_printf("%" PRIu64, account->undelivered);
        g_autofree char *throttled = g_strdup_printf("%.3f", milliseconds(account->throttled_ns));
        g_string_append_printf(table,
                               "%-*s %14s %10" PRIu64 " %12" PRIu64 " %10" PRIu64 " %12" PRIu64
                               " %11s %12" PRIu64 " %12s\n",
                               width, account->label, account->events_known ? events : "unknown",
                               account->firings, account->periods, account->repaired,
                               account->lengthened, account->events_known ? undelivered : "unknown",
                               account->longest_period,
                               account->throttled_known ? throttled : "unknown");
    }
    return g_string_free(table, false);
}
