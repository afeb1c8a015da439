/*
 * D's system(). The format and the script's own strings are the command. Every other text reaches
 * the shell in an environment variable, which the command names in the text's place, so the shell
 * never reads it as syntax.
 */
#pragma once

#include "trace/conversions.h"

/* Waits for the command to end. */
bool shell_run(const struct printer *printer, const struct format *format, const struct datum *data,
               GError **error);
