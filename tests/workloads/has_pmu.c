/* Says whether this machine counts instructions, without relying on cpctrace to tell. */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .exclude_kernel = 1,
    };
    uint64_t count = 0;
    int event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

    printf("has_pmu=%d\n", event >= 0 && read(event, &count, sizeof count) > 0 && count > 0);
    return 0;
}
