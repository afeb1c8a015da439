#pragma once

#include <glib.h>

/*
 * Appends text so that a terminal shows it and cannot be driven by it: control characters other
 * than those in `allowed`, and bytes that are not UTF-8, become \xNN.
 */
void text_append_inert(GString *out, const char *text, size_t length, const char *allowed);

/* Compares two `char *` by their addresses, for g_ptr_array_sort and qsort. */
int text_compare_indirect(const void *a, const void *b);

/* In base 10 or 16, and many times faster than printf. */
void text_append_number(GString *out, guint64 number, unsigned base);

/* Finds the candidate closest to a misspelt word. */
struct suggestion {
    const char *word;
    const char *best; /* NULL until a candidate is close enough; not copied */
    unsigned distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
