/* Functions that are not what they seem to a patch, a probe or a swapped return address. */
#pragma once

#include "agent/shared.h"
#include "symbols/flow.h"

struct hazards;

struct hazards *hazards_new(struct code_reader *code);
void hazards_free(struct hazards *hazards);

/* Each gives the reason, or NULL if there is no such hazard. */
const char *hazard_to_patching(struct hazards *hazards, const struct symbol *symbol);
const char *hazard_to_probing(struct hazards *hazards, const struct symbol *symbol);
const char *hazard_to_returning(struct hazards *hazards, const struct symbol *symbol,
                                const struct flow *flow);

/* Why no return address in a process that has this module may be swapped; or 0. */
enum agent_reason hazard_to_process(const struct code_reader *code, const char *name);
