/* Which of a module's functions a description names. */
#pragma once

#include "providers/pid_process.h"

/* A name of the form that the description uses, or NULL. Free with g_free. */
char *function_matching_name(const struct description *description, const struct symbol *symbol);

/* The symbols that may match, in order of address. Unref it. */
GPtrArray *functions_to_try(struct catalog *catalog, struct user_module *module,
                            const struct description *description);
