#include "counters/papi.h"

#include "counters/pmu.h"

#define PREFIX "papi_"

enum { INTEL = VENDOR_INTEL, AMD = VENDOR_AMD, ARM = VENDOR_ARM };
enum { ANY = INTEL | AMD | ARM | VENDOR_OTHER };

/*
 * Linux's generic cache events mean different things on different CPUs: cache_misses is the last
 * level on Intel, the second on AMD and the first on Arm. The first row that fits is taken.
 */
static const struct papi_preset presets[] = {
    {"tot_cyc", ANY, "cycles", NULL},
    {"ref_cyc", ANY, "ref_cycles", NULL},
    {"tot_ins", ANY, "instructions", NULL},
    {"br_ins", ANY, "branches", NULL},
    {"br_msp", ANY, "branch_misses", NULL},
    {"ld_ins", INTEL, "l1_dcache_loads", NULL},
    {"ld_ins", ARM, "ld_retired", NULL},
    {"sr_ins", INTEL, "l1_dcache_stores", NULL},
    {"sr_ins", ARM, "st_retired", NULL},
    {"l1_dca", AMD | ARM, "l1_dcache_loads", NULL},
    {"l1_dca", ANY, "l1_dcache_loads", "leaves out stores"},
    {"l1_dcr", AMD | ARM, "l1_dcache_loads", "includes stores"},
    {"l1_dcr", ANY, "l1_dcache_loads", NULL},
    {"l1_dcw", ANY, "l1_dcache_stores", NULL},
    {"l1_dcm", ANY, "l1_dcache_load_misses", NULL},
    {"l1_ldm", ANY, "l1_dcache_load_misses", "includes lines fetched for stores"},
    {"l1_stm", ANY, "l1_dcache_store_misses", NULL},
    {"l1_ica", ANY, "l1_icache_loads", NULL},
    {"l1_icr", ANY, "l1_icache_loads", NULL},
    {"l1_icm", ANY, "l1_icache_load_misses", NULL},
    {"l2_dca", ARM, "l2d_cache", NULL},
    {"l2_dcm", ARM, "l2d_cache_refill", NULL},
    {"l2_tca", INTEL, "l2_rqsts.references", NULL},
    {"l2_tca", AMD, "cache_references", NULL},
    {"l2_tcm", INTEL, "l2_rqsts.miss", NULL},
    {"l2_tcm", AMD, "cache_misses", NULL},
    {"l3_tca", INTEL, "cache_references", NULL},
    {"l3_tcm", INTEL, "cache_misses", NULL},
    {"l3_dca", ARM, "l3d_cache", NULL},
    {"l3_dcm", ARM, "l3d_cache_refill", NULL},
    {"l3_dcr", INTEL, "llc_loads", NULL},
    {"l3_dcw", INTEL, "llc_stores", NULL},
    {"l3_ldm", INTEL, "llc_load_misses", NULL},
    {"l3_stm", INTEL, "llc_store_misses", NULL},
    {"tlb_dm", AMD, "dtlb_load_misses", NULL},
    {"tlb_dm", ARM, "dtlb_load_misses", "includes misses that the second-level TLB serves"},
    {"tlb_dm", ANY, "dtlb_load_misses", "leaves out stores"},
    {"tlb_im", ANY, "itlb_load_misses", NULL},
    {"prf_dm", ANY, "l1_dcache_prefetch_misses", NULL},
    {"res_stl", ANY, "stalled_cycles_backend", "is the back end's stalls alone"},
    {"stl_icy", ANY, "stalled_cycles_frontend", "is the front end's stalls alone"},
};

const struct papi_preset *papi_find(const char *name)
{
    return g_str_has_prefix(name, PREFIX) ? papi_find_for(name, pmu_cpu_vendor()) : NULL;
}

const struct papi_preset *papi_find_for(const char *name, unsigned vendor)
{
    if (!g_str_has_prefix(name, PREFIX))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        if (presets[i].vendors & vendor && g_str_equal(name + strlen(PREFIX), presets[i].name))
            return &presets[i];
    return NULL;
}

bool papi_defines(const char *name)
{
    return g_regex_match_simple(
        "^" PREFIX "(l[123]_(ldm|stm|[dit]c[ahmrw])|br_(cn|ins|msp|ntk|prc|tkn|ucn)|"
        "(bru|fpu|fxu|lsu)_idl|btac_m|ca_(cln|inv|itv|shr|snp)|csr_(fal|suc|tot)|"
        "(fad|fdv|fma|fml|fnv|fp|fsq|int|ld|lst|sr|syc|tot|vec)_ins|(fp|sp|dp)_ops|fp_stal|"
        "(ful|stl)_[ci]cy|hw_int|mem_[rsw]cy|prf_dm|res_stl|tlb_(dm|im|sd|tl)|(tot|ref)_cyc|"
        "tot_iis|vec_[sd]p)$",
        name, 0, 0);
}

void papi_add_names(GPtrArray *names)
{
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        g_ptr_array_add(names, g_strconcat("PAPI_", presets[i].name, NULL));
}
