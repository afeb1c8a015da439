/* PAPI's preset names, as other events. Names are passed folded (counters/name.h). */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct papi_preset {
    const char *name;
    unsigned vendors; /* of enum cpu_vendor */
    const char *event;
    const char *shortfall; /* how `event` differs from the preset, or NULL */
};

/* What the preset is on this machine's CPU, or on that vendor's; or NULL. */
const struct papi_preset *papi_find(const char *name);
const struct papi_preset *papi_find_for(const char *name, unsigned vendor);

/* Whether PAPI defines the name, be it available or not. */
bool papi_defines(const char *name);

/* Appends the presets that some CPU has, to be freed with g_free. */
void papi_add_names(GPtrArray *names);
