/* The kinds of core for which cpctrace has tables of its own. Each is a bit, so rows can list many.
 */
#pragma once

#include "counters/pmu.h"

enum cpu_model {
    MODEL_SKYLAKE = 1 << 0,
    MODEL_ICE_LAKE = 1 << 1,
    MODEL_SAPPHIRE_RAPIDS = 1 << 2,
    MODEL_ALDER_LAKE = 1 << 3, /* its large cores */
    MODEL_GRACEMONT = 1 << 4,  /* its small ones */
    MODEL_OTHER_INTEL = 1 << 5,
    MODEL_ZEN2 = 1 << 6,
    MODEL_ZEN3 = 1 << 7,
    MODEL_ZEN4 = 1 << 8,
    MODEL_ZEN5 = 1 << 9,
    MODEL_NEOVERSE_N1 = 1 << 10,
    MODEL_NEOVERSE_N2_EARLY = 1 << 11, /* before r0p3: one stalled slot too many each cycle */
    MODEL_NEOVERSE_N2 = 1 << 12,
    MODEL_NEOVERSE_V1 = 1 << 13,
    MODEL_NEOVERSE_V2 = 1 << 14,
    MODEL_OTHER_ARM = 1 << 15,
    MODEL_UNKNOWN = 1 << 16,

    MODELS_SKYLAKE_LIKE = MODEL_SKYLAKE | MODEL_ICE_LAKE,
    MODELS_GOLDEN_COVE = MODEL_SAPPHIRE_RAPIDS | MODEL_ALDER_LAKE,
    MODELS_INTEL_LARGE = MODELS_SKYLAKE_LIKE | MODELS_GOLDEN_COVE,
    MODELS_INTEL = MODELS_INTEL_LARGE | MODEL_GRACEMONT | MODEL_OTHER_INTEL,
    MODELS_ZEN = MODEL_ZEN2 | MODEL_ZEN3 | MODEL_ZEN4 | MODEL_ZEN5,
    MODELS_ARM = MODEL_NEOVERSE_N1 | MODEL_NEOVERSE_N2_EARLY | MODEL_NEOVERSE_N2 |
                 MODEL_NEOVERSE_V1 | MODEL_NEOVERSE_V2 | MODEL_OTHER_ARM,
};

/* The model behind a core PMU; for NULL, that of the machine's first CPU. */
enum cpu_model model_of(const struct pmu *pmu);

/* NULL for one of those that have no tables. */
const char *model_name(enum cpu_model model);

/* libpfm4's name for it, or NULL. */
const char *model_library_name(enum cpu_model model);

/* Case, `-` and `_` do not matter. 0 on failure. */
enum cpu_model model_find(const char *name, GError **error);
