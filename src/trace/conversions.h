/* One value as text: by a conversion of a format, or in DTrace's default layout. */
#pragma once

#include "lang/options.h"
#include "trace/values.h"

struct printer {
    GString *out;
    struct namer *namer;
    const struct options *options;
};

/* Replaces a conversion's * and .* by the next data, and moves `*next` past those. */
struct conversion conversion_settle(const struct conversion *conversion, const struct datum **next);

void print_converted(const struct printer *printer, const struct conversion *conversion,
                     const struct datum *datum);

/* A whole format, such as printf's. */
void print_formatted(const struct printer *printer, const struct format *format,
                     const struct datum *data);

void print_traced(const struct printer *printer, const struct datum *datum);
void print_key(const struct printer *printer, const struct datum *datum);
