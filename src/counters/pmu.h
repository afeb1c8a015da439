/* The performance monitoring units that the kernel describes in sysfs. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { PMU_CONFIG_WORDS = 3 }; /* config, config1 and config2 */

struct pmu {
    char *name;
    uint32_t type;
    bool is_core;   /* a CPU's own counters; a hybrid CPU has several such PMUs */
    char *cpu_list; /* where it can be opened, as sysfs has it; NULL for everywhere */
    GArray *cpus;
};

enum cpu_vendor { VENDOR_INTEL = 1, VENDOR_AMD = 2, VENDOR_ARM = 4, VENDOR_OTHER = 8 };

enum cpu_vendor pmu_cpu_vendor(void);

/* An array of struct pmu, by name. Unref it. */
GPtrArray *pmu_list(void);
unsigned pmu_core_count(const GPtrArray *pmus);
bool pmu_covers(const struct pmu *pmu, int cpu);

/* A file in the PMU's directory, or NULL. Free with g_free. */
char *pmu_read(const struct pmu *pmu, const char *file);

/* The names of the events that it lists. Unref the array. */
GPtrArray *pmu_event_names(const struct pmu *pmu);

/* False if the PMU lists no such event, or describes it in terms that need a parameter. */
bool pmu_encode_event(const struct pmu *pmu, const char *name, uint64_t config[PMU_CONFIG_WORDS]);

/* Replaces one field of an encoding, such as "umask". */
bool pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
                   uint64_t config[PMU_CONFIG_WORDS], GError **error);
