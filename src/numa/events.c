#include "numa/events.h"

#include "base/arena.h"
#include "counters/pmu.h"

enum {
    ANY = VENDOR_INTEL | VENDOR_AMD | VENDOR_ARM | VENDOR_OTHER,
    ACCESS_PERIOD = 10007,
    PLAIN_PERIOD = 4000037,
    MACHINE_RATE = 4000,
    LEAST_CPU_RATE = 25,
    HIGHEST_CPU_RATE = 500,
};

/*
 * libpfm4 has the exact names of Intel's events, and Linux its generic ones for every Intel CPU
 * that it knows. It has none for AMD's, whose names come from counters/native.h.
 */
static const struct event_choice choices[] = {
    {FEED_RMA, VENDOR_INTEL, "ocr.demand_data_rd_remote_dram", .period = ACCESS_PERIOD},
    {FEED_LMA, VENDOR_INTEL, "ocr.demand_data_rd_local_dram", .period = ACCESS_PERIOD},
    {FEED_RMA, VENDOR_INTEL, "node_load_misses", .period = ACCESS_PERIOD},
    {FEED_LMA, VENDOR_INTEL, "node_loads", .period = ACCESS_PERIOD},
    {FEED_RMA, VENDOR_AMD, "ls_any_fills_from_sys.dram_io_far", .period = ACCESS_PERIOD},
    {FEED_LMA, VENDOR_AMD, "ls_any_fills_from_sys.dram_io_near", .period = ACCESS_PERIOD},
    {FEED_RMA, VENDOR_AMD, "ls_refills_from_sys.ls_mabresp_rmt_dram", .period = ACCESS_PERIOD},
    {FEED_LMA, VENDOR_AMD, "ls_refills_from_sys.ls_mabresp_lcl_dram", .period = ACCESS_PERIOD},
    {FEED_CYCLES, ANY, "cycles", .period = PLAIN_PERIOD},
    {FEED_INSTRUCTIONS, ANY, "instructions", .period = PLAIN_PERIOD},
    {FEED_ACCESSES, VENDOR_INTEL, "mem_loads", "ldlat_0x80", 101,
     "sampled loads slower than 128 cycles (PEBS)"},
    {FEED_ACCESSES, VENDOR_AMD, "ibs_op", "cnt_ctl_0x1-l3missonly_0x1", 16384,
     "sampled loads that missed L3 (IBS)"},
    {FEED_ACCESSES, VENDOR_AMD, "ibs_op", "cnt_ctl_0x1", 262144,
     "sampled loads that missed L1 (IBS)"},
    {FEED_CLOCK, ANY, "cpu_clock", .period = 5025125},
};

/* Before Haswell, node_loads counts the remote loads too. */
static bool lacks_local_loads(void)
{
    static const char *const older[] = {"nehalem", "westmere", "sandybridge", "ivybridge", NULL};
    g_autoptr(GPtrArray) pmus = pmu_list();
    FOR_EACH(const struct pmu, pmu, pmus) {
        g_autofree char *model = pmu->is_core ? pmu_read(pmu, "caps/pmu_name") : NULL;
        if (model && g_strv_contains(older, model))
            return true;
    }
    return false;
}

const struct event_choice *event_choice_next(enum feed feed, const struct event_choice *last)
{
    enum cpu_vendor vendor = pmu_cpu_vendor();
    for (const struct event_choice *choice = last ? last + 1 : choices;
         choice < choices + G_N_ELEMENTS(choices); choice++)
        if (choice->feed == feed && choice->vendors & vendor &&
            !(g_str_equal(choice->name, "node_loads") && lacks_local_loads()))
            return choice;
    return NULL;
}

static double frequency(enum precision precision)
{
    return precision == PRECISION_HIGH ? 4 : precision == PRECISION_LOW ? 0.125 : 1;
}

uint64_t event_choice_period(const struct event_choice *choice, enum precision precision)
{
    return (uint64_t)((double)choice->period / frequency(precision));
}

unsigned feed_rate(enum feed feed, enum precision precision, unsigned cpus)
{
    /* Loads are spread over areas, nodes and lines, and not all samples are of loads. */
    unsigned rate = MACHINE_RATE / cpus * (feed == FEED_ACCESSES ? 2 : 1);
    return (unsigned)(CLAMP(rate, LEAST_CPU_RATE, HIGHEST_CPU_RATE) * frequency(precision));
}
