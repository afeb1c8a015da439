/* The words that a profile gets once it has been read. */
#pragma once

#include "output/profile.h"

void label_functions(struct profile *profile);

/* Adds a note for each event that has lost or unsampled events, or many cut stacks. */
void note_marks(struct profile *profile);

/* Whether the user means this function: by its label, its name, or that without the parameters. */
bool function_is_called(const struct profile_function *function, const char *wanted);

/* Fails, suggesting the nearest name. */
bool fail_no_function(const struct profile *profile, const char *wanted, GError **error);
