#include "counters/sampler.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arena.h"
#include "counters/governor.h"
#include "counters/review.h"
#include "os/os.h"

_Static_assert(sizeof(struct sampler_cell) % 64 == 0, "CPUs must not share a cell's cache lines");

static void probe_free(void *data)
{
    struct probe *probe = data;
    g_free((char *)probe->request.label);
    event_unref(probe->request.event);
    g_array_unref(probe->setups);
    g_free(probe->counters);
    g_free(probe);
}

struct sampler *sampler_new(void)
{
    struct sampler *sampler = g_new0(struct sampler, 1);
    sampler->probes = g_ptr_array_new_with_free_func(probe_free);
    sampler->failure_fd = -1;
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler, NULL);
    FOR_EACH(struct probe, probe, sampler->probes)
        FOR_EACH_COUNTER(counter, sampler, probe)
            counter_close(counter);
    if (sampler->failure_fd >= 0)
        close(sampler->failure_fd);
    g_ptr_array_unref(sampler->probes);
    g_clear_pointer(&sampler->online, g_array_unref);
    g_free(sampler);
}

int sampler_add(struct sampler *sampler, const struct sampler_request *request, GError **error)
{
    GArray *setups = setup_find(request, error);
    if (!setups)
        return -1;
    struct probe *probe = g_new0(struct probe, 1);
    probe->request = *request;
    probe->request.label = g_strdup(request->label);
    probe->request.event = event_ref(request->event);
    probe->index = sampler->probes->len;
    probe->setups = setups;
    probe->program_fd = -1;
    probe->account = (struct sampler_account){
        .label = probe->request.label,
        .count = request->count,
        .events_known = true,
        .throttled_known = true,
        .is_clock = request->event->kind == EVENT_CLOCK,
        .is_hardware = event_is_hardware(request->event),
    };
    g_ptr_array_add(sampler->probes, probe);
    return (int)probe->index;
}

unsigned sampler_precision(const struct sampler *sampler, int index)
{
    return setup_precision(((struct probe *)sampler->probes->pdata[index])->setups);
}

uint64_t sampler_highest_rate(const struct sampler *sampler, int index)
{
    return review_highest_rate(sampler->probes->pdata[index]);
}

uint64_t sampler_read_sample_rate(void)
{
    int64_t rate = os_read_number("/proc/sys/kernel/perf_event_max_sample_rate", USUAL_SAMPLE_RATE);
    return MAX(rate, 1);
}

static bool is_open_somewhere(const struct sampler *sampler, const struct probe *probe)
{
    FOR_EACH_COUNTER(counter, sampler, probe)
        return true;
    return false;
}

bool sampler_open_missing(struct sampler *sampler, GPtrArray *opened, GError **error)
{
    FOR_EACH(struct probe, probe, sampler->probes) {
        for (guint i = 0; i < sampler->online->len; i++) {
            struct counter *counter = &probe->counters[g_array_index(sampler->online, int, i)];
            if (probe->request.is_timer && is_open_somewhere(sampler, probe))
                break;
            if (counter->fd >= 0)
                continue;
            if (!counter_open(counter, error))
                return false;
            if (opened && counter->fd >= 0)
                g_ptr_array_add(opened, counter);
        }
    }
    return true;
}

bool sampler_open(struct sampler *sampler, struct sampler_cell *cells, GError **error)
{
    sampler->failure_fd = eventfd(0, EFD_CLOEXEC);
    if (sampler->failure_fd < 0)
        return fail_errno(error, errno, "cannot open the counters");
    sampler->cpu_limit = os_cpu_limit(error);
    if (sampler->cpu_limit < 0 || !(sampler->online = os_online_cpus(error)))
        return false;
    sampler->first_sample_rate = sampler->sample_rate = sampler_read_sample_rate();
    FOR_EACH(struct probe, probe, sampler->probes) {
        probe->counters = g_new(struct counter, sampler->cpu_limit);
        for (int cpu = 0; cpu < sampler->cpu_limit; cpu++)
            probe->counters[cpu] =
                (struct counter){.probe = probe, .cpu = cpu, .fd = -1, .cell = cells++};
    }
    review_prepare(sampler);
    return sampler_open_missing(sampler, NULL, error);
}

bool sampler_attach(struct sampler *sampler, int index, int program_fd, GError **error)
{
    struct probe *probe = sampler->probes->pdata[index];
    probe->program_fd = program_fd;
    FOR_EACH_COUNTER(counter, sampler, probe)
        if (!counter_attach(counter, error))
            return false;
    return true;
}

bool sampler_start(struct sampler *sampler, GError **error)
{
    if (governor_start(sampler, error))
        return true;
    governor_stop(sampler);
    return false;
}

int sampler_failure_fd(const struct sampler *sampler)
{
    return sampler->failure_fd;
}

bool sampler_stop(struct sampler *sampler, GError **error)
{
    if (sampler->governor)
        governor_stop(sampler);
    if (!sampler->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&sampler->failure));
    return false;
}
