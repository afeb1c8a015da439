/* Leaves a process that holds fast cycles and clock events on every CPU, and prints its pid.
 * See overflow-workaround for the reason. */
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CYCLES_PERIOD = 4999, CLOCK_PERIOD_NS = 19997 };

static bool open_on_every_cpu(__u32 type, __u64 config, __u64 period)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = type,
        .config = config,
        .sample_period = period,
        .pinned = 1,
        /* A clock that samples the idle task is throttled during a long sleep, and wakes late. */
        .exclude_idle = type == PERF_TYPE_SOFTWARE,
    };

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0)
            return false;
    }
    return true;
}

int main(void)
{
    if (!open_on_every_cpu(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, CYCLES_PERIOD) ||
        !open_on_every_cpu(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, CLOCK_PERIOD_NS)) {
        perror("pacemaker: perf_event_open");
        return 1;
    }
    pid_t holder = fork();
    if (holder < 0) {
        perror("pacemaker: fork");
        return 1;
    }
    if (holder == 0)
        return pause();
    /* Out of the job's process group, which ends with the job. */
    setpgid(holder, holder);
    printf("%d\n", holder);
    return 0;
}
