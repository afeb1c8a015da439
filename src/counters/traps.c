#include "counters/traps.h"

#include "base/arena.h"
#include "os/os.h"

#define SHOOTDOWNS "tlb-shootdowns"

/* The first kinds, and the roster's entries. */
static const struct {
    const char *name;
    const char *event;
    enum event_mode mode;
} faults[] = {
    {"user-page-faults", "page_faults", EVENT_MODE_USER},
    {"kernel-page-faults", "page_faults", EVENT_MODE_KERNEL},
    {"major-faults", "major_faults", EVENT_MODE_ALL},
};

static void trap_free(void *data)
{
    struct trap *trap = data;
    g_free(trap->vector);
    g_free(trap->name);
    g_free(trap);
}

static struct trap *find_or_add(struct traps *traps, const char *vector, const char *name,
                                guint *likely)
{
    for (guint i = 0; i < traps->kinds->len; i++) {
        struct trap *trap = traps->kinds->pdata[(*likely)++ % traps->kinds->len];
        if (!g_strcmp0(trap->vector, vector) && g_str_equal(trap->name, name))
            return trap;
    }
    struct trap *trap = g_malloc0(sizeof *trap + traps->cpu_limit * sizeof *trap->counts);
    trap->vector = g_strdup(vector);
    trap->name = g_strdup(name);
    trap->is_always_shown = !vector || g_str_equal(name, SHOOTDOWNS);
    g_ptr_array_add(traps->kinds, trap);
    *likely = traps->kinds->len;
    return trap;
}

/* A device's line ends with its handler's name, and the others with a description. */
static char *name_of(const char *vector, char *description)
{
    const char *last = strrchr(g_strstrip(description), ' ');
    if (g_ascii_isdigit(*vector))
        return g_strdup(last ? last + 1 : description);
    return g_strdelimit(g_ascii_strdown(description, -1), " ", '-');
}

static void advance(struct trap_count *count, uint32_t reading)
{
    /* They wrap at 32 bits, and start again when a driver is reloaded. */
    bool is_reset = reading < count->reading && count->reading <= INT32_MAX;
    count->latest = reading - (is_reset ? 0 : count->reading);
    count->is_known = count->has_reading;
    count->total += count->is_known ? count->latest : 0;
    count->reading = reading;
    count->has_reading = true;
}

static void read_line(struct traps *traps, char *line, const GArray *cpus, guint *likely)
{
    char *rest = strchr(line, ':');
    if (!rest)
        return;
    *rest++ = '\0';
    g_autofree uint32_t *readings = g_new(uint32_t, cpus->len);
    for (guint i = 0; i < cpus->len; i++)
        readings[i] = g_ascii_strtoull(rest, &rest, 10);
    g_autofree char *name = name_of(g_strstrip(line), rest);
    /* The lines without a name are sums for the whole machine. */
    if (!*name)
        return;
    struct trap *trap = find_or_add(traps, line, name, likely);
    for (guint i = 0; i < cpus->len; i++)
        if (g_array_index(cpus, int, i) < traps->cpu_limit)
            advance(&trap->counts[g_array_index(cpus, int, i)], readings[i]);
}

/* Returns whether there were any. */
static bool read_interrupts(struct traps *traps)
{
    g_autofree char *text = os_read_text("/proc/interrupts");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    g_autoptr(GArray) cpus = g_array_new(false, false, sizeof(int));
    for (const char *title = lines[0]; title && (title = strstr(title, "CPU")); title++)
        g_array_append_vals(cpus, &(int){(int)g_ascii_strtoull(title + 3, NULL, 10)}, 1);
    guint likely = G_N_ELEMENTS(faults);
    for (guint i = 1; cpus->len && lines[i]; i++)
        read_line(traps, lines[i], cpus, &likely);
    return cpus->len;
}

static void explain_absences(struct traps *traps, bool has_interrupts)
{
    FOR_EACH(struct trap, trap, traps->kinds)
        if (g_str_equal(trap->name, SHOOTDOWNS))
            return;
    find_or_add(traps, NULL, SHOOTDOWNS, &(guint){0})->absence =
        has_interrupts ? "this CPU broadcasts TLB invalidations itself, without an interrupt"
                       : "/proc/interrupts is hidden, so no interrupts can be counted";
}

struct traps *traps_new(const GArray *chosen, GError **error)
{
    int cpu_limit = os_cpu_limit(error);
    if (cpu_limit < 0)
        return NULL;
    struct traps *traps = g_new(struct traps, 1);
    *traps = (struct traps){.kinds = g_ptr_array_new_with_free_func(trap_free),
                            .cpu_limit = cpu_limit,
                            .roster = roster_new(SCOPE_CPUS)};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        unsigned index = roster_add(traps->roster, faults[i].event, NULL, faults[i].mode);
        find_or_add(traps, NULL, faults[i].name, &(guint){0})->absence =
            roster_entry(traps->roster, index)->absence;
    }
    traps->tallies = cpu_tallies_new(traps->roster, chosen, error);
    if (!traps->tallies || !cpu_tallies_start(traps->tallies, error)) {
        traps_free(traps);
        return NULL;
    }
    explain_absences(traps, read_interrupts(traps));
    return traps;
}

void traps_free(struct traps *traps)
{
    cpu_tallies_free(traps->tallies);
    roster_free(traps->roster);
    g_ptr_array_unref(traps->kinds);
    g_free(traps);
}

bool traps_read(struct traps *traps, GError **error)
{
    if (!cpu_tallies_read(traps->tallies, error))
        return false;
    FOR_EACH(struct trap, trap, traps->kinds) {
        FOR_EACH(struct cpu_row, row, traps->tallies->rows) {
            struct trap_count *count = &trap->counts[row->place.number];
            count->is_known =
                trap_index < G_N_ELEMENTS(faults) && row->is_in_latest && !trap->absence;
            count->latest = count->is_known ? (uint64_t)row->latest[trap_index].value : 0;
            count->total += count->latest;
        }
    }
    read_interrupts(traps);
    return true;
}
