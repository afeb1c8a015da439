/* Memory as text: in hexadecimal for tracemem(), and by its type for print(). */
#pragma once

#include "lang/types.h"

void dump_bytes(GString *out, const char *bytes, size_t length);

/* Members that are zero are left out, and those beyond `length` show as "...". */
void dump_typed(GString *out, const struct type *type, const char *bytes, size_t length);
