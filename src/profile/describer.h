/*
 * Writes the records that say what locations mean: functions, inlined ones too, and their lines.
 * `collect` does that while the files that ran are at hand; `report` does it for what was missing.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "symbols/place.h"

struct describer;

/* Its functions and sources are numbered on from those that there are. */
struct describer *describer_new(GString *records, uint32_t last_function, uint32_t last_source);
void describer_free(struct describer *describer);

/* The file behind a location. A source that is newer than it is not what was compiled. */
struct origin {
    uint32_t module;
    uint64_t modified_ns;
};

/* Takes the function from `place` if it has one, and else from its binary. Writes nothing if
 * neither knows. */
void describer_add(struct describer *describer, uint32_t location, struct origin origin,
                   struct place place);

/* The contents of a file of text, or NULL. Takes over `fd`, which may be -1. Free with g_free. */
char *source_text_take(int fd);
char *source_text_checksum(const char *text);
