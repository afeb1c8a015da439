/* args[2] of a cpc probe. Using a member asks the kernel for it. */

typedef struct {
	uint64_t cpc_periods;
	uintptr_t cpc_addr;
	uint64_t cpc_pagesize;
	uint64_t cpc_latency;
	string cpc_source;
} cpcinfo_t;

/*
 * A perf_mem_data_src tells the level twice: as a number from bit 33 with a flag for "remote" in
 * bit 37, and as flags from bit 5. Some CPUs fill in only one of the two.
 */
inline int __level[uint64_t S] = S >> 33 & 0xf;
inline int __is_remote[uint64_t S] = S >> 37 & 1;
inline int __level_flags[uint64_t S] = S >> 5 & 4 && !(S >> 5 & 2) ? S >> 5 & 0xf00 : S >> 5 & 0x3fff;

inline string __source_name[uint64_t S] =
	__level_flags[S] & 0x300 || __level[S] == 0xd && __is_remote[S] ? "remote DRAM" :
	__level_flags[S] & 0x80 || __level[S] == 0xd ? "local DRAM" :
	__level[S] == 0xe ? "persistent memory" :
	__level[S] == 9 ? "CXL" :
	/* One hop is another core complex of the same node. */
	__is_remote[S] && (S >> 43 & 7) == 1 ? "peer cache" :
	__level_flags[S] & 0xc00 || __is_remote[S] ? "remote cache" :
	(S >> 5 & 6) == 4 ? "miss" :
	__level_flags[S] & 0x8 || __level[S] == 1 ? "L1" :
	__level_flags[S] & 0x10 || __level[S] == 0xc ? "fill buffer" :
	__level_flags[S] & 0x20 || __level[S] == 2 ? "L2" :
	__level_flags[S] & 0x40 || __level[S] == 3 ? "L3" :
	__level[S] == 4 ? "L4" :
	__level[S] == 0xb ? "cache" :
	__level_flags[S] & 0x1000 || __level[S] == 0xa ? "I/O" :
	__level_flags[S] & 0x2000 ? "uncached" : "unknown";

translator cpcinfo_t < int firing > {
	cpc_periods = __periods;
	cpc_addr = __data_address;
	cpc_pagesize = __page_size;
	cpc_latency = __latency;
	cpc_source = __source_name[__data_source];
};
