/*
 * One error convention for the whole program: a function that can fail takes a GError ** last and
 * returns false, NULL or -1. The message is complete for the user: it names the true cause and,
 * where there is one, the remedy. The code is the errno behind it, or 0.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Both return false, so that a caller can write `return fail(error, ...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends ": " and the text of `cause`, an errno. */
bool fail_errno(GError **error, int cause, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Prints "cpctrace: MESSAGE" on standard error. */
void diagnose(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same, unless this very message has been printed by it before. */
void diagnose_once(const char *format, ...) G_GNUC_PRINTF(1, 2);
