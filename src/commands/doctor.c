/* cpctrace doctor: what this machine has, what each lack costs, and the remedy. */
#include <bpf/btf.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "commands/arguments.h"
#include "commands/commands.h"
#include "counters/checkup.h"
#include "counters/known_loop.h"
#include "counters/model.h"
#include "counters/roster.h"
#include "counters/vendor.h"
#include "loader/kernel_links.h"
#include "os/os.h"

static const char usage[] =
    "usage: cpctrace doctor [OPTION]...\n"
    "\n"
    "Tries what cpctrace needs of this machine, and changes nothing. For each lack it says what\n"
    "that costs and what to do. The exit status is 0 whatever it finds.\n"
    "\n"
    "  -o FILE      write to FILE\n"
    "  --format=text|csv|json|prometheus\n"
    "\n"
    "Examples:\n"
    "  # Why is an event or a probe missing?\n"
    "  cpctrace doctor\n"
    "  # The same with each cost and remedy as a field, for a bug report:\n"
    "  cpctrace doctor --format=json -o doctor.json\n";

enum {
    ENOUGH_COUNTERS = 4,
    DEFAULT_SAMPLE_RATE = 100000,
    LOOP_SLACK = 50, /* a count may be one part in this many too high */
};

enum status { FINE, LACKING, UNKNOWN };

struct lack {
    const char *cost, *remedy;
};

struct doctor {
    struct arena *arena;
    struct sheet *sheet;
    bool is_text, is_prometheus;
    const char *core; /* on a hybrid CPU, the kind that is being checked */
};

static void add_columns(const struct doctor *doctor)
{
    struct sheet *sheet = doctor->sheet;
    sheet_add_column(sheet, (struct column){"check", .is_left_aligned = true});
    if (doctor->is_prometheus) {
        sheet_add_column(sheet, (struct column){"cpctrace_doctor_ok",
                                                .help = "1 if the machine passes the check."});
        return;
    }
    sheet_add_column(sheet, (struct column){"status", .is_left_aligned = true});
    sheet_add_column(sheet, (struct column){"finding", .is_left_aligned = true});
    sheet_add_column(sheet, (struct column){"cost", .use = SHOWN_IN_DATA});
    sheet_add_column(sheet, (struct column){"remedy", .use = SHOWN_IN_DATA});
}

static void add(const struct doctor *doctor, const char *check, enum status status,
                const char *finding, struct lack lack)
{
    static const char *const words[] = {
        [FINE] = "ok", [LACKING] = "lacking", [UNKNOWN] = "unknown"};
    struct sheet *sheet = doctor->sheet;
    if (doctor->core)
        check = arena_printf(doctor->arena, "%s (%s)", check, doctor->core);
    sheet_add_text(sheet, check);
    if (doctor->is_prometheus) {
        sheet_add_real(sheet, status == UNKNOWN ? NAN : status == FINE);
        return;
    }
    sheet_add_text(sheet, words[status]);
    sheet_add_text(sheet, finding);
    sheet_add_text(sheet, status == LACKING ? lack.cost : NULL);
    sheet_add_text(sheet, status == LACKING ? lack.remedy : NULL);
    if (doctor->is_text && status == LACKING) {
        sheet_note(sheet, "%s: %s.", check, lack.cost);
        sheet_note(sheet, "    Remedy for %s: %s.", check, lack.remedy);
    }
}

static void add_unknown(const struct doctor *doctor, const char *check, const char *why)
{
    add(doctor, check, UNKNOWN, why, (struct lack){0});
}

static enum status status_of(bool is_fine)
{
    return is_fine ? FINE : LACKING;
}

/* The entry for a generic event on one kind of core, in the calling thread's user mode. */
static const struct roster_entry *find(const struct doctor *doctor, struct roster *roster,
                                       const char *event)
{
    const char *name =
        doctor->core ? arena_printf(doctor->arena, "%s.%s", doctor->core, event) : event;
    return roster_entry(roster, roster_find_or_add(roster, name, EVENT_MODE_USER));
}

static const struct encoding *encoding_of(const struct roster_entry *entry)
{
    return entry->absence ? NULL : &g_array_index(entry->encodings, struct encoding, 0);
}

static void check_exactness(const struct doctor *doctor, const struct encoding *instructions)
{
    static const struct lack lack = {
        "counts of instructions, and probably of other events, are wrong",
        "update the hypervisor, or measure on a machine that has the PMU to itself"};
    uint64_t count;
    if (!known_loop_count(instructions, LOOP_EXACT, &count)) {
        add_unknown(doctor, "known loop", "no counter was free");
        return;
    }
    add(doctor, "known loop",
        status_of(count >= KNOWN_LOOP_INSTRUCTIONS &&
                  count <= KNOWN_LOOP_INSTRUCTIONS + KNOWN_LOOP_INSTRUCTIONS / LOOP_SLACK),
        arena_printf(doctor->arena, "a loop of %d instructions counts %" PRIu64,
                     KNOWN_LOOP_INSTRUCTIONS, count),
        lack);
}

static void append_name(GString *list, const char *name)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
}

static void check_events(const struct doctor *doctor, struct roster *roster)
{
    /* The varied loop causes them all. Many CPUs have no generic events for the stalls. */
    static const char *const names[] = {"cycles",
                                        "instructions",
                                        "branches",
                                        "branch_misses",
                                        "cache_references",
                                        "cache_misses",
                                        "l1_dcache_loads",
                                        "dtlb_load_misses",
                                        "stalled_cycles_frontend",
                                        "stalled_cycles_backend"};
    g_autoptr(GString) moving = g_string_new(NULL);
    g_autoptr(GString) still = g_string_new(NULL);
    g_autoptr(GString) absent = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const struct encoding *encoding = encoding_of(find(doctor, roster, names[i]));
        uint64_t count;
        if (!encoding && !g_str_has_prefix(names[i], "stalled"))
            append_name(absent, names[i]);
        else if (encoding && known_loop_count(encoding, LOOP_VARIED, &count))
            append_name(count ? moving : still, names[i]);
    }
    add(doctor, "common events", status_of(!absent->len),
        arena_printf(doctor->arena, absent->len ? "these do not open: %s" : "all open%s",
                     absent->str),
        (struct lack){"no probes, counts or metrics that use those events",
                      "in a virtual machine, pass the whole PMU through; `cpctrace events` lists "
                      "what there is instead"});
    if (!still->len && !moving->len)
        add_unknown(doctor, "events count", "no counter was free");
    else
        add(doctor, "events count", status_of(!still->len),
            arena_printf(doctor->arena,
                         still->len ? "these open, but read 0 in a loop that causes them: %s"
                                    : "these move in a loop that causes them: %s",
                         still->len ? still->str : moving->str),
            (struct lack){"their probes never fire, and their zeros are shown as dashes",
                          "use other events, or a hypervisor that passes these through"});
}

static void check_core(const struct doctor *doctor)
{
    static const char *const checks[] = {"known loop", "free counters", "precise sampling",
                                         "user-space reads"};
    struct roster *roster = roster_new(SCOPE_THREADS);
    const struct encoding *instructions = encoding_of(find(doctor, roster, "instructions"));
    const struct encoding *cycles = encoding_of(find(doctor, roster, "cycles"));
    /* Unlike these two, it has no counter of its own on any CPU. */
    const struct encoding *ordinary = encoding_of(find(doctor, roster, "branch_misses"));
    if (!instructions || !cycles) {
        for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
            add_unknown(doctor, checks[i], "cycles and instructions cannot be counted");
        roster_free(roster);
        return;
    }
    check_exactness(doctor, instructions);
    check_events(doctor, roster);

    unsigned counters = checkup_free_counters(ordinary ? ordinary : instructions);
    bool has_watchdog = os_read_number("/proc/sys/kernel/nmi_watchdog", 0);
    add(doctor, checks[1], status_of(counters >= ENOUGH_COUNTERS),
        arena_printf(doctor->arena, "%u%s", counters,
                     has_watchdog ? "; the NMI watchdog is on" : ""),
        (struct lack){"fewer probes fit at once, and counted events rotate and are estimated",
                      has_watchdog ? "end other profilers; `sysctl kernel.nmi_watchdog=0` frees one"
                                   : "end other profilers and cpc scripts"});

    unsigned precision = checkup_precision(cycles);
    add(doctor, checks[2], status_of(precision),
        precision ? arena_printf(doctor->arena, "up to precise_ip %u", precision) : "none",
        (struct lack){"samples land some instructions late, and have no data address or latency",
                      "it takes Intel's PEBS or AMD's IBS, which most virtual machines hide; on "
                      "AMD it also takes root"});

    bool can_read = checkup_reads_in_user_space(instructions);
    add(doctor, checks[3], status_of(can_read), can_read ? "allowed" : "not allowed",
        (struct lack){"funcstat needs a system call for each reading, which is far slower",
                      pmu_cpu_vendor() == VENDOR_ARM
                          ? "sysctl kernel.perf_user_access=1"
                          : "write 1 to /sys/bus/event_source/devices/cpu*/rdpmc"});
    roster_free(roster);
}

static void check_pmus(struct doctor *doctor)
{
    g_autoptr(GPtrArray) pmus = pmu_list();
    g_autoptr(GString) cores = g_string_new(NULL);
    FOR_EACH(struct pmu, pmu, pmus) {
        const char *model = pmu->is_core ? model_name(model_of(pmu)) : NULL;
        if (pmu->is_core)
            append_name(cores, arena_printf(doctor->arena, "%s (%s)", pmu->name,
                                            model ? model : "a model without tables"));
    }
    add(doctor, "PMU", status_of(cores->len), cores->len ? cores->str : "no hardware counters",
        (struct lack){"only software events work, such as cpu_clock and page_faults",
                      "in a virtual machine, turn on PMU pass-through (QEMU: -cpu host), or take "
                      "an instance type that has it"});
    if (cores->len)
        add(doctor, "vendor's names", status_of(!vendor_absence()),
            vendor_absence() ? vendor_absence() : "libpfm4 knows this CPU",
            (struct lack){"most native events can be named only by their raw codes",
                          "install a newer libpfm4"});
    FOR_EACH(struct pmu, pmu, pmus) {
        doctor->core = pmu_core_count(pmus) > 1 ? pmu->name : NULL;
        if (pmu->is_core)
            check_core(doctor);
    }
    doctor->core = NULL;
    if (!cores->len)
        check_core(doctor);
}

static bool check_privileges(const struct doctor *doctor)
{
    struct perf_event_attr attr = perf_bystander_attr();
    bool has_threads = !perf_try(attr, PERF_THIS_THREAD);
    bool has_cpus = perf_allows_cpus();
    bool has_bpf = kernel_takes_program((struct program_kind){.type = BPF_PROG_TYPE_PERF_EVENT});
    const char *cost = !has_threads ? "nothing can be counted"
                       : has_cpus   ? "no D scripts, and no stacks unwound in the kernel"
                                    : "no D scripts, cpustat or trapstat -t; one's own programs "
                                      "can be measured";
    add(doctor, "privileges", status_of(has_cpus && has_bpf),
        arena_printf(doctor->arena,
                     "own threads: %s, whole CPUs: %s, BPF: %s (perf_event_paranoid %" PRId64 ")",
                     has_threads ? "yes" : "no", has_cpus ? "yes" : "no", has_bpf ? "yes" : "no",
                     os_read_number("/proc/sys/kernel/perf_event_paranoid", 2)),
        (struct lack){cost, "run as root, or with CAP_PERFMON and CAP_BPF; in a container, also "
                            "allow the system calls perf_event_open and bpf"});
    return has_bpf;
}

/* The file is there only where securityfs is mounted, so the kernel's refusals count too. */
static void check_lockdown(const struct doctor *doctor, bool has_bpf, bool refuses_fentry)
{
    g_autofree char *modes = os_read_text("/sys/kernel/security/lockdown");
    g_auto(GStrv) parts = g_strsplit_set(modes ? modes : "", "[]", 3);
    const char *mode = g_strv_length(parts) == 3 ? parts[1] : NULL;
    struct lack lack = {"the kernel's functions or memory are closed to scripts",
                        "that is the machine's policy, which its administrator sets at boot "
                        "(lockdown=, Secure Boot or a security module)"};
    if (mode)
        add(doctor, "lockdown", status_of(!g_str_equal(mode, "confidentiality")), mode, lack);
    else if (has_bpf)
        add(doctor, "lockdown", status_of(!refuses_fentry),
            refuses_fentry ? "lockdown or a security policy refuses fentry programs"
                           : "no sign of it",
            lack);
    else
        add_unknown(doctor, "lockdown", "securityfs is not mounted, and trying takes privilege");
}

static void check_kernel(const struct doctor *doctor, bool has_bpf)
{
    struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    add(doctor, "BTF", status_of(btf), btf ? "/sys/kernel/btf/vmlinux" : "the kernel has none",
        (struct lack){"scripts cannot use the kernel's types, tracepoints' arguments or ustack()",
                      "use a kernel built with CONFIG_DEBUG_INFO_BTF, as distributions' are"});
    bool has_fentry = btf && has_bpf && kernel_takes_fentry(btf);
    check_lockdown(doctor, has_bpf, btf && !has_fentry && errno == EPERM);
    btf__free(btf);
    bool has_kprobes = kernel_has_kprobes();
    if (has_bpf || has_kprobes)
        add(doctor, "kernel functions", status_of(has_fentry || has_kprobes),
            has_fentry    ? "fentry"
            : has_kprobes ? "kprobes"
                          : "neither fentry nor kprobes",
            (struct lack){"no fbt probes; tracepoints still work",
                          "use a kernel that has CONFIG_KPROBE_EVENTS and is not locked down"});
    else
        add_unknown(doctor, "kernel functions", "trying takes privilege");

    int64_t rate = os_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    add(doctor, "sample rate", status_of(rate >= DEFAULT_SAMPLE_RATE / 10),
        arena_printf(doctor->arena, "up to %" PRId64 " a second", rate),
        (struct lack){"probes get longer periods; totals stay right, with less detail",
                      "sysctl kernel.perf_event_max_sample_rate=100000; the kernel lowers it "
                      "when interrupts are slow"});

    g_autofree char *list = os_read_text("/sys/devices/system/node/online");
    g_autoptr(GArray) nodes = os_parse_cpu_list(list ? list : "0");
    add(doctor, "nodes", FINE,
        nodes->len > 1 ? arena_printf(doctor->arena, "%u", nodes->len)
                       : "1, so no memory is remote",
        (struct lack){0});
}

static bool finish(void *request, char **operands, GError **error)
{
    (void)request;
    return !*operands || fail(error, "doctor takes no operand, such as '%s'", *operands);
}

static bool run(void *request, const struct print_options *print, int *status, GError **error)
{
    (void)request, (void)status;
    struct doctor doctor = {.arena = arena_new(),
                            .sheet = sheet_new("doctor"),
                            .is_text = print_format_is(print, "text"),
                            .is_prometheus = print_format_is(print, "prometheus")};
    add_columns(&doctor);
    check_pmus(&doctor);
    check_kernel(&doctor, check_privileges(&doctor));
    bool is_printed = print_sheet(print, doctor.sheet, error);
    sheet_free(doctor.sheet);
    arena_free(doctor.arena);
    return is_printed;
}

int command_doctor(int argc, char **argv)
{
    static const struct syntax syntax = {.usage = usage,
                                         .short_options = "",
                                         .formats = TABLE_FORMATS,
                                         .finish = finish,
                                         .run = run};
    return arguments_run(&syntax, NULL, argc, argv);
}
