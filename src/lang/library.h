/* The names that every script can use. Each is defined when first met, so unused ones cost nothing.
 */
#pragma once

#include "lang/program.h"

/* Defines the name, if it is one of the library's. */
void library_define(struct program *program, const char *name);

/* Whether it is a built-in variable, which no script may redefine. */
bool library_is_builtin(const char *name);

void library_suggest(struct suggestion *suggestion);
