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

/* While it is on, this thread's pmu_list() and pmu_cpu_vendor() read sysfs only once. */
void pmu_keep_list(bool is_on);

unsigned pmu_core_count(const GPtrArray *pmus);
bool pmu_covers(const struct pmu *pmu, int cpu);

/* Whether it serves a socket, or some other part that CPUs share. */
static inline bool pmu_is_uncore(const struct pmu *pmu)
{
    return !pmu->is_core && pmu->cpus;
}

/* Its name without the number of an uncore unit: uncore_imc for uncore_imc_3. Free with g_free. */
char *pmu_family(const struct pmu *pmu);

/* A file in the PMU's directory, or NULL. Free with g_free. */
char *pmu_read(const struct pmu *pmu, const char *file);

/* The names of the events that it lists. Unref the array. */
GPtrArray *pmu_event_names(const struct pmu *pmu);

/* What the PMU says of an event in the file that ends in `suffix`, such as ".unit"; or NULL. */
char *pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix);

/* False if the PMU lists no such event, or describes it in terms that need a parameter. */
bool pmu_encode_event(const struct pmu *pmu, const char *name, uint64_t config[PMU_CONFIG_WORDS]);

/* The fields of its encodings, with commas between. Free with g_free. */
char *pmu_list_fields(const struct pmu *pmu);

/* Replaces one field of an encoding, such as "umask". */
bool pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
                   uint64_t config[PMU_CONFIG_WORDS], GError **error);
