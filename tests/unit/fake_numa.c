#include "fake_numa.h"

#include "unit.h"

#include "os/os.h"

#define NODES "/sys/devices/system/node/"
#define BLOCK (UINT64_C(1) << 31)

struct survey *survey;

static struct fake_process *population;
static size_t population_count;

G_GNUC_PRINTF(2, 3) static void put(const char *content, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, args);
    va_end(args);
    fake_machine_write(path, content);
}

static char *stat_line(const struct fake_process *process, pid_t id, unsigned ticks, int cpu)
{
    unsigned pages = 256 * (process->heap_mib[0] + process->heap_mib[1] + process->table_mib[0] +
                            process->table_mib[1]);
    return g_strdup_printf("%d (%s) R 1 1 1 0 -1 4194304 0 0 0 0 %u 0 %u 0 20 0 %u 0 777 0 %u "
                           "18446744073709551615 4198400 4202496 0 0 0 0 0 0 0 0 0 0 17 %d 0 0\n",
                           id, process->name, ticks, process->reaped_ticks, process->threads, pages,
                           cpu);
}

static void write_times(const struct fake_process *process)
{
    g_autofree char *line =
        stat_line(process, process->pid, process->ticks * process->threads, process->cpus[0]);
    put(line, "/proc/%d/stat", process->pid);
    for (unsigned i = 0; i < process->threads; i++) {
        pid_t tid = process->pid + 100 * (int)i;
        g_autofree char *own = stat_line(process, tid, process->ticks, process->cpus[i]);
        put(own, "/proc/%d/task/%d/stat", process->pid, tid);
    }
}

/* The library's pages are all on node 1, and are nobody's own. */
static void write_memory(const struct fake_process *process)
{
    const char *policy = process->policy ? process->policy : "default";
    g_autofree char *pages = g_strdup_printf(
        "00400000 default file=/opt/a\\040N0\\07599 mapped=90000 N1=90000 kernelpagesize_kB=4\n"
        "10000000000 %s heap anon=1 dirty=1 N0=%u N1=%u kernelpagesize_kB=4\n"
        "20000000000 %s file=/dev/hugepages/table huge dirty=1 N0=%u N1=%u kernelpagesize_kB=2048\n"
        "30000000000 default\n",
        policy, 256 * process->heap_mib[0], 256 * process->heap_mib[1], policy,
        process->table_mib[0] / 2, process->table_mib[1] / 2);
    g_autofree char *status = g_strdup_printf("Name:\tx\nCpus_allowed_list:\t%s\n"
                                              "Mems_allowed_list:\t0-1\n",
                                              process->allowed ? process->allowed : "0-3");
    put("00400000-20400000 r-xp 00000000 08:01 12 /opt/a N0=99\n"
        "10000000000-10800000000 rw-p 00000000 00:00 0 [heap]\n"
        "20000000000-20040000000 rw-s 00000000 00:0f 34 /dev/hugepages/table\n"
        "30000000000-30000001000 ---p 00000000 00:00 0\n",
        "/proc/%d/maps", process->pid);
    put(pages, "/proc/%d/numa_maps", process->pid);
    put(status, "/proc/%d/status", process->pid);
    put(process->name, "/proc/%d/cmdline", process->pid);
}

static void write_nodes(void)
{
    put("0-1", NODES "online");
    put("80000000", "/sys/devices/system/memory/block_size_bytes");
    for (int node = 0; node < 2; node++) {
        g_autofree char *memory = g_strdup_printf(
            "Node %d MemTotal: 16777216 kB\nNode %d MemFree: 8388608 kB\n", node, node);
        put(node ? "2-3" : "0-1", NODES "node%d/cpulist", node);
        put(node ? "21 10" : "10 21", NODES "node%d/distance", node);
        put(memory, NODES "node%d/meminfo", node);
        put("", NODES "node%d/memory%d", node, 8 * node + 1);
    }
}

static void write_processes(void)
{
    unsigned busy[4] = {0};
    for (struct fake_process *process = population; process < population + population_count;
         process++) {
        for (unsigned i = 0; i < process->threads; i++)
            busy[process->cpus[i]] += process->ticks;
        if (process->threads)
            write_times(process);
    }
    g_autoptr(GString) times = g_string_new("cpu  0 0 0 0 0 0 0\n");
    for (int cpu = 0; cpu < 4; cpu++)
        g_string_append_printf(times, "cpu%d %u 0 0 999 999 0 0 0\n", cpu, busy[cpu]);
    put(times->str, "/proc/stat");
}

void fake_numa_use(const char *machine, struct fake_process *processes, size_t count)
{
    fake_machine_use(machine);
    fake_kernel.counters = G_MAXUINT;
    population = processes;
    population_count = count;
    write_nodes();
    write_processes();
    for (size_t i = 0; i < count; i++)
        write_memory(&processes[i]);
}

void fake_numa_start(void)
{
    struct survey_request request = {.window_ns = UINT64_MAX, .patience_ns = UINT64_C(60000000000)};
    survey = survey_start(&request, NULL);
    assert_non_null(survey);
}

int fake_numa_remove(void **state)
{
    g_clear_pointer(&survey, survey_free);
    return fake_machine_remove(state);
}

void fake_numa_pass_interval(void)
{
    for (size_t i = 0; i < population_count; i++)
        population[i].ticks += population[i].busy_percent * FAKE_SECONDS;
    write_processes();
    survey->closed_at = survey->census->looked_at = os_now() - FAKE_SECONDS * UINT64_C(1000000000);
    assert_true(survey_close_interval(survey, NULL));
    survey->interval_ns = FAKE_SECONDS * UINT64_C(1000000000);
}

void fake_numa_end_process(struct fake_process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", process->pid);
    fake_machine_delete(path);
    process->threads = 0;
}

static uint64_t ids_of(pid_t pid)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)pid;
}

/* A task that is ending has no user registers, and so no stack. */
static void write_sample(struct fake_event *event, const uint64_t *words, size_t count,
                         size_t before_stack)
{
    g_autoptr(GArray) all = g_array_new(false, true, sizeof *words);
    g_array_append_vals(all, words, before_stack);
    if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
        g_array_set_size(all, all->len + 2);
    g_array_append_vals(all, words + before_stack, count - before_stack);
    fake_event_write(event, PERF_RECORD_SAMPLE, (uint64_t *)all->data, all->len);
    sources_read(survey->sources);
}

void fake_overflows(struct fake_event *event, pid_t pid, unsigned count, uint64_t step,
                    double share)
{
    assert_non_null(event);
    assert_true(event->attr.sample_type & PERF_SAMPLE_READ);
    while (count--) {
        event->count += step;
        uint64_t words[] = {FAKE_CODE,
                            ids_of(pid),
                            os_now(),
                            event->count,
                            (uint64_t)((double)event->count / share),
                            event->count};
        write_sample(event, words, G_N_ELEMENTS(words), G_N_ELEMENTS(words));
    }
}

void fake_loads(struct fake_event *event, unsigned count, struct fake_load load)
{
    assert_non_null(event);
    uint64_t period =
        event_choice_period(survey->sources->of[FEED_ACCESSES].choice, PRECISION_NORMAL);
    uint64_t physical = load.home == NO_NODE ? 0 : (8 * load.home + 1) * BLOCK + 4096;
    while (count--) {
        uint64_t words[] = {load.pc, ids_of(load.pid), os_now(),    load.address,
                            period,  load.latency,     load.source, physical};
        write_sample(event, words, G_N_ELEMENTS(words), 5);
    }
}

const char *fake_numa_show(struct page page)
{
    static char shown[1 << 16];
    struct view *view = view_build(survey, page, AUDIENCE_NARROW);
    g_autoptr(GArray) body = view_body_lines(view, 1000);
    g_autoptr(GArray) remarks = view_remark_lines(view, 1000);
    g_autoptr(GString) text = g_string_new(NULL);
    view_append_lines(text, body, remarks);
    g_strlcpy(shown, text->str, sizeof shown);
    view_free(view);
    return shown;
}
