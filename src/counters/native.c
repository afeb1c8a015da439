#include "counters/native.h"

enum {
    INTEL = MODELS_INTEL,
    LARGE = MODELS_INTEL_LARGE,
    SKYLAKE = MODELS_SKYLAKE_LIKE,
    GOLDEN = MODELS_GOLDEN_COVE,
    SMALL = MODEL_GRACEMONT,
    ZEN = MODELS_ZEN,
    ZEN4_ON = MODEL_ZEN4 | MODEL_ZEN5,
    ARM = MODELS_ARM,
    ARM_SLOTS = MODELS_ARM & ~MODEL_NEOVERSE_N1,
};

// clang-format off
/* Intel has one event for each of loads, stores and fetches, all with the same unit masks. */
#define INTEL_TLB(models, name, code, cause) \
    {models, name ".stlb_hit", 0x2000 | code, cause " that only the second-level TLB serves"}, \
    {models, name ".walk_completed", 0x0e00 | code, "page walks for " cause}, \
    {models, name ".walk_completed_4k", 0x0200 | code, "page walks for " cause ", to 4K pages"}, \
    {models, name ".walk_completed_2m_4m", 0x0400 | code, "page walks for " cause ", to 2M pages"}, \
    {models, name ".walk_active", 0x01001000 | code, "cycles with a page walk for " cause}
#define INTEL_TLB_1G(models, name, code, cause) \
    INTEL_TLB(models, name, code, cause), \
    {models, name ".walk_completed_1g", 0x0800 | code, "page walks for " cause ", to 1G pages"}
#define ZEN_DTLB(infix, mask, size) \
    {ZEN, "ls_l1_d_tlb_miss.tlb_reload_" infix "_hit", mask << 8 | 0x45, \
     "data accesses that only the second-level TLB serves, to " size " pages"}, \
    {ZEN, "ls_l1_d_tlb_miss.tlb_reload_" infix "_miss", mask << 12 | 0x45, \
     "page walks for data, to " size " pages"}

static const struct native_event events[] = {
    {INTEL, "cpu_clk_unhalted.thread_p", 0x3c, "core cycles while not halted"},
    {INTEL, "inst_retired.any_p", 0xc0, "instructions retired"},
    {INTEL, "longest_lat_cache.reference", 0x4f2e, "requests to the last-level cache"},
    {INTEL, "longest_lat_cache.miss", 0x412e, "requests that miss the last-level cache"},
    {INTEL, "br_inst_retired.all_branches", 0xc4, "branches retired"},
    {INTEL, "br_misp_retired.all_branches", 0xc5, "mispredicted branches retired"},
    {LARGE, "mem_inst_retired.all_loads", 0x81d0, "loads retired"},
    {LARGE, "mem_inst_retired.all_stores", 0x82d0, "stores retired"},
    {SMALL, "mem_uops_retired.all_loads", 0x81d0, "loads retired"},
    {SMALL, "mem_uops_retired.all_stores", 0x82d0, "stores retired"},
    {LARGE, "l1d.replacement", 0x0151, "lines brought into the first-level data cache"},
    {GOLDEN, "l2_rqsts.all_demand_data_rd", 0xe124, "loads that reach the second-level cache"},
    {GOLDEN, "l2_rqsts.all_code_rd", 0xe424, "fetches that reach the second-level cache"},
    {SKYLAKE, "icache_64b.iftag_miss", 0x0283, "fetches that miss the instruction cache"},
    {SMALL, "icache.accesses", 0x0380, "fetches from the instruction cache"},
    {SMALL, "icache.misses", 0x0280, "fetches that miss the instruction cache"},
    INTEL_TLB_1G(SKYLAKE, "dtlb_load_misses", 0x08, "loads"),
    INTEL_TLB_1G(SKYLAKE, "dtlb_store_misses", 0x49, "stores"),
    INTEL_TLB_1G(MODEL_SKYLAKE, "itlb_misses", 0x85, "fetches"),
    INTEL_TLB(MODEL_ICE_LAKE, "itlb_misses", 0x85, "fetches"),
    INTEL_TLB_1G(GOLDEN, "dtlb_load_misses", 0x12, "loads"),
    INTEL_TLB_1G(GOLDEN, "dtlb_store_misses", 0x13, "stores"),
    INTEL_TLB(GOLDEN, "itlb_misses", 0x11, "fetches"),
    {SMALL, "dtlb_load_misses.walk_completed", 0x0e08, "page walks for loads"},
    {SMALL, "dtlb_store_misses.walk_completed", 0x0e49, "page walks for stores"},
    {SMALL, "itlb_misses.walk_completed", 0x0e85, "page walks for fetches"},

    {ZEN, "ls_not_halted_cyc", 0x76, "core cycles while not halted"},
    {ZEN4_ON, "ls_not_halted_p0_cyc.p0_freq_cyc", 0x100000120, "cycles at the base frequency"},
    {ZEN, "ex_ret_instr", 0xc0, "instructions retired"},
    {ZEN, "ex_ret_brn", 0xc2, "branches retired"},
    {ZEN, "ex_ret_brn_misp", 0xc3, "mispredicted branches retired"},
    {ZEN, "l2_request_g1.all", 0xff60, "requests to the second-level cache"},
    {ZEN, "l2_request_g1.all_dc", 0xc860, "requests from the data cache to the second level"},
    {ZEN, "l2_cache_req_stat.ic_dc_miss_in_l2", 0x0964, "requests that miss the second-level cache"},
    {ZEN, "ls_dc_accesses", 0x40, "accesses to the first-level data cache"},
    {ZEN, "ic_fw32", 0x80, "fetches from the instruction cache"},
    {ZEN, "ic_fw32_miss", 0x81, "fetches that miss the instruction cache"},
    {ZEN, "ls_l1_d_tlb_miss.all", 0xff45, "data accesses that miss the first-level TLB"},
    {ZEN, "ls_l1_d_tlb_miss.all_l2_miss", 0xf045, "page walks for data"},
    ZEN_DTLB("4k_l2", 0x1, "4K"),
    ZEN_DTLB("coalesced_page", 0x2, "coalesced 16K"),
    ZEN_DTLB("2m_l2", 0x4, "2M"),
    ZEN_DTLB("1g_l2", 0x8, "1G"),
    {ZEN, "bp_l1_tlb_miss_l2_tlb_hit", 0x84, "fetches that only the second-level TLB serves"},
    {ZEN & ~MODEL_ZEN2, "bp_l1_tlb_miss_l2_tlb_miss.coalesced_4k", 0x0885,
     "page walks for fetches, to coalesced 16K pages"},
    {ZEN, "bp_l1_tlb_miss_l2_tlb_miss", 0xff85, "page walks for fetches"},
    {ZEN, "bp_l1_tlb_miss_l2_tlb_miss.if4k", 0x0185, "page walks for fetches, to 4K pages"},
    {ZEN, "bp_l1_tlb_miss_l2_tlb_miss.if2m", 0x0285, "page walks for fetches, to 2M pages"},
    {ZEN, "bp_l1_tlb_miss_l2_tlb_miss.if1g", 0x0485, "page walks for fetches, to 1G pages"},
    {MODEL_ZEN2, "ls_refills_from_sys.ls_mabresp_lcl_dram", 0x0843,
     "demand fills from this node's memory"},
    {MODEL_ZEN2, "ls_refills_from_sys.ls_mabresp_rmt_dram", 0x4043,
     "demand fills from another node's memory"},
    {ZEN & ~MODEL_ZEN2, "ls_any_fills_from_sys.dram_io_near", 0x0844,
     "fills from this node's memory"},
    {ZEN & ~MODEL_ZEN2, "ls_any_fills_from_sys.dram_io_far", 0x4044,
     "fills from another node's memory"},
    {ZEN4_ON, "ex_ret_ops", 0xc1, "operations retired"},
    {ZEN4_ON, "de_src_op_disp.all", 0x07aa, "operations dispatched"},
    {ZEN4_ON, "de_no_dispatch_per_slot.no_ops_from_frontend", 0x1000001a0,
     "dispatch slots that the front end left empty"},
    {ZEN4_ON, "de_no_dispatch_per_slot.backend_stalls", 0x100001ea0,
     "dispatch slots that the back end could not take"},
    {ZEN4_ON, "de_no_dispatch_per_slot.smt_contention", 0x1000060a0,
     "dispatch slots that went to the other thread"},

    {ARM, "l1i_cache_refill", 0x01, "fetches that miss the instruction cache"},
    {ARM, "l1i_tlb_refill", 0x02, "fetches that miss the first-level TLB"},
    {ARM, "l1d_cache_refill", 0x03, "accesses that miss the first-level data cache"},
    {ARM, "l1d_cache", 0x04, "accesses to the first-level data cache"},
    {ARM, "l1d_tlb_refill", 0x05, "data accesses that miss the first-level TLB"},
    {ARM, "inst_retired", 0x08, "instructions retired"},
    {ARM, "br_mis_pred", 0x10, "branches mispredicted, speculative ones included"},
    {ARM, "cpu_cycles", 0x11, "core cycles"},
    {ARM, "br_pred", 0x12, "predictable branches, speculative ones included"},
    {ARM, "l1i_cache", 0x14, "fetches from the instruction cache"},
    {ARM, "l2d_cache", 0x16, "accesses to the second-level cache"},
    {ARM, "l2d_cache_refill", 0x17, "accesses that miss the second-level cache"},
    {ARM, "br_retired", 0x21, "branches retired"},
    {ARM, "stall_frontend", 0x23, "cycles in which the front end issues nothing"},
    {ARM, "stall_backend", 0x24, "cycles in which the back end takes nothing"},
    {ARM, "l1d_tlb", 0x25, "data accesses to the first-level TLB"},
    {ARM, "l1i_tlb", 0x26, "fetches that use the first-level TLB"},
    {ARM, "dtlb_walk", 0x34, "page walks for data"},
    {ARM, "itlb_walk", 0x35, "page walks for fetches"},
    {ARM, "ll_cache_rd", 0x36, "reads of the last-level cache"},
    {ARM, "ll_cache_miss_rd", 0x37, "reads that miss the last-level cache"},
    {ARM_SLOTS, "op_retired", 0x3a, "operations retired"},
    {ARM_SLOTS, "op_spec", 0x3b, "operations executed, speculative ones included"},
    {ARM_SLOTS, "stall_slot_backend", 0x3d, "slots that the back end could not take"},
    {ARM_SLOTS, "stall_slot_frontend", 0x3e, "slots that the front end left empty"},
    {ARM_SLOTS, "stall_slot", 0x3f, "slots in which nothing was issued"},
};

/* As Linux 6.12 maps them. */
static const struct {
    const char *generic;
    struct {
        unsigned models;
        const char *name;
    } natives[5];
} mappings[] = {
    {"cycles", {{INTEL, "cpu_clk_unhalted.thread_p"}, {ZEN, "ls_not_halted_cyc"},
                {ARM, "cpu_cycles"}}},
    {"ref_cycles", {{INTEL, "cpu_clk_unhalted.ref_tsc"},
                    {ZEN4_ON, "ls_not_halted_p0_cyc.p0_freq_cyc"}}},
    {"instructions", {{INTEL, "inst_retired.any_p"}, {ZEN, "ex_ret_instr"}, {ARM, "inst_retired"}}},
    {"cache_references", {{INTEL, "longest_lat_cache.reference"}, {ZEN, "l2_request_g1.all"},
                          {ARM, "l1d_cache"}}},
    {"cache_misses", {{INTEL, "longest_lat_cache.miss"},
                      {ZEN, "l2_cache_req_stat.ic_dc_miss_in_l2"}, {ARM, "l1d_cache_refill"}}},
    {"branches", {{INTEL, "br_inst_retired.all_branches"}, {ZEN, "ex_ret_brn"},
                  {ARM, "br_retired"}}},
    {"branch_misses", {{INTEL, "br_misp_retired.all_branches"}, {ZEN, "ex_ret_brn_misp"},
                       {ARM, "br_mis_pred"}}},
    {"stalled_cycles_frontend", {{ARM, "stall_frontend"}}},
    {"stalled_cycles_backend", {{ARM, "stall_backend"}}},
    {"l1_dcache_loads", {{LARGE, "mem_inst_retired.all_loads"},
                         {SMALL, "mem_uops_retired.all_loads"}, {ZEN, "ls_dc_accesses"},
                         {ARM, "l1d_cache"}}},
    {"l1_dcache_stores", {{LARGE, "mem_inst_retired.all_stores"},
                          {SMALL, "mem_uops_retired.all_stores"}}},
    {"l1_dcache_load_misses", {{SKYLAKE, "l1d.replacement"},
                               {GOLDEN, "l2_rqsts.all_demand_data_rd"},
                               {ZEN, "l2_request_g1.all_dc"}, {ARM, "l1d_cache_refill"}}},
    {"l1_icache_loads", {{SMALL, "icache.accesses"}, {ZEN, "ic_fw32"}, {ARM, "l1i_cache"}}},
    {"l1_icache_load_misses", {{SKYLAKE, "icache_64b.iftag_miss"}, {GOLDEN, "l2_rqsts.all_code_rd"},
                               {SMALL, "icache.misses"}, {ZEN, "ic_fw32_miss"},
                               {ARM, "l1i_cache_refill"}}},
    {"llc_loads", {{LARGE | SMALL, "offcore_response"}, {ARM, "ll_cache_rd"}}},
    {"llc_load_misses", {{LARGE | SMALL, "offcore_response"}, {ARM, "ll_cache_miss_rd"}}},
    {"llc_stores", {{LARGE | SMALL, "offcore_response"}}},
    {"llc_store_misses", {{LARGE | SMALL, "offcore_response"}}},
    {"node_loads", {{LARGE, "offcore_response"}}},
    {"node_load_misses", {{LARGE, "offcore_response"}}},
    {"dtlb_loads", {{LARGE, "mem_inst_retired.all_loads"}, {SMALL, "mem_uops_retired.all_loads"},
                    {ZEN, "ls_l1_d_tlb_miss.all"}, {ARM, "l1d_tlb"}}},
    {"dtlb_stores", {{LARGE, "mem_inst_retired.all_stores"},
                     {SMALL, "mem_uops_retired.all_stores"}}},
    {"dtlb_load_misses", {{LARGE | SMALL, "dtlb_load_misses.walk_completed"},
                          {ZEN, "ls_l1_d_tlb_miss.all_l2_miss"}, {ARM, "l1d_tlb_refill"}}},
    {"dtlb_store_misses", {{LARGE | SMALL, "dtlb_store_misses.walk_completed"}}},
    {"itlb_loads", {{MODEL_SKYLAKE, "itlb_misses.stlb_hit"}, {ZEN, "bp_l1_tlb_miss_l2_tlb_hit"},
                    {ARM, "l1i_tlb"}}},
    {"itlb_load_misses", {{LARGE, "itlb_misses.walk_completed"}, {SMALL, "itlb.miss"},
                          {ZEN, "bp_l1_tlb_miss_l2_tlb_miss"}, {ARM, "l1i_tlb_refill"}}},
    {"branch_loads", {{SKYLAKE | SMALL, "br_inst_retired.all_branches"}, {ZEN, "ex_ret_brn"},
                      {ARM, "br_pred"}}},
    {"branch_load_misses", {{SKYLAKE | SMALL, "br_misp_retired.all_branches"},
                            {ZEN, "ex_ret_brn_misp"}, {ARM, "br_mis_pred"}}},
};
// clang-format on

const struct native_event *native_find(enum cpu_model model, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        if (events[i].models & model && g_str_equal(name, events[i].name))
            return &events[i];
    return NULL;
}

void native_add_names(enum cpu_model model, GPtrArray *names)
{
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        if (events[i].models & model)
            g_ptr_array_add(names, g_strdup(events[i].name));
}

const char *native_behind(enum cpu_model model, const char *generic_name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mappings); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(mappings[i].natives); j++)
            if (mappings[i].natives[j].models & model &&
                g_str_equal(generic_name, mappings[i].generic))
                return mappings[i].natives[j].name;
    return NULL;
}

bool native_is_precise(const struct native_event *event)
{
    if (event->models & MODELS_INTEL)
        return strstr(event->name, "_retired.");
    /* The kernel hands these two to instruction-based sampling. */
    return g_str_equal(event->name, "ls_not_halted_cyc") || g_str_equal(event->name, "ex_ret_ops");
}
