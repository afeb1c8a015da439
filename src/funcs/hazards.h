/* Functions that are not what they seem to a patch, a probe or a swapped return address. */
#pragma once

#include "symbols/flow.h"

struct hazards;

struct hazards *hazards_new(struct code_reader *code);
void hazards_free(struct hazards *hazards);

/* Each gives the reason, or NULL if there is no such hazard. */
const char *hazard_to_patching(struct hazards *hazards, const struct symbol *symbol);
const char *hazard_to_probing(struct hazards *hazards, const struct symbol *symbol);
const char *hazard_to_returning(struct hazards *hazards, const struct symbol *symbol,
                                const struct flow *flow);

/* Coroutines that take turns on one stack would overwrite each other's true return addresses. */
bool module_copies_stacks(const char *name);
