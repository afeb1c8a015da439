#include "counters/soakers.h"

#include <pthread.h>
#include <stdatomic.h>

#include "os/os.h"

struct soakers {
    atomic_bool is_over;
    GArray *threads;
};

static void *spin(void *soakers)
{
    while (!atomic_load_explicit(&((struct soakers *)soakers)->is_over, memory_order_relaxed))
        continue;
    return NULL;
}

static bool start_on(struct soakers *soakers, int cpu, GError **error)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, spin, soakers);
    if (!cause) {
        g_array_append_val(soakers->threads, thread);
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        cause = pthread_setschedparam(thread, SCHED_IDLE, &(struct sched_param){0});
        cause = cause ? cause : pthread_setaffinity_np(thread, sizeof only, &only);
    }
    return !cause || fail_errno(error, cause, "cannot keep CPU %d busy", cpu);
}

struct soakers *soakers_start(GError **error)
{
    g_autoptr(GArray) cpus = os_online_cpus(error);
    if (!cpus)
        return NULL;
    struct soakers *soakers = g_new0(struct soakers, 1);
    soakers->threads = g_array_new(false, false, sizeof(pthread_t));
    for (guint i = 0; soakers && i < cpus->len; i++)
        if (!start_on(soakers, g_array_index(cpus, int, i), error))
            g_clear_pointer(&soakers, soakers_stop);
    return soakers;
}

void soakers_stop(struct soakers *soakers)
{
    /* On a busy CPU an idle thread would be long in noticing. */
    for (guint i = 0; i < soakers->threads->len; i++)
        pthread_setschedparam(g_array_index(soakers->threads, pthread_t, i), SCHED_OTHER,
                              &(struct sched_param){0});
    soakers->is_over = true;
    for (guint i = 0; i < soakers->threads->len; i++)
        pthread_join(g_array_index(soakers->threads, pthread_t, i), NULL);
    g_array_unref(soakers->threads);
    g_free(soakers);
}
