/* Leaves a process that holds a fast cycles event on every CPU, and prints its pid.
 * See overflow-workaround for the reason. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PERIOD = 4999 };

int main(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = PERIOD,
        .pinned = 1,
    };

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0) {
            perror("pacemaker: perf_event_open");
            return 1;
        }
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
