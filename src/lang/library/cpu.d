/* Laid out as struct cpu_description in bpf/state.h. */
typedef struct {
	processorid_t cpu_id;
	psetid_t cpu_pset;
	chipid_t cpu_chip;
	lgrp_id_t cpu_lgrp;
} cpuinfo_t;

inline cpuinfo_t *curcpu = (cpuinfo_t *)__cpus + cpu;
inline chipid_t chip = curcpu->cpu_chip;
inline lgrp_id_t lgrp = curcpu->cpu_lgrp;
