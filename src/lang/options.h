/* What -x, #pragma D option and setopt() set. Sizes are bytes, and rates are intervals in ns. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { STACK_FRAME_LIMIT = 1024 };

enum buffer_policy { BUFFER_SWITCH, BUFFER_FILL, BUFFER_RING };

struct options {
    enum buffer_policy bufpolicy;
    bool aggsortkey, aggsortrev, argref, cpcstats, defaultargs, destructive, errtags, flowindent,
        quiet, rawbytes, zdefs;
    int64_t aggsize, bufsize, dynvarsize; /* 0: chosen to suit the script */
    int64_t printsize, scratchsize, specsize, strsize;
    int64_t aggsortkeypos, aggsortpos, maxframes, nspec, stackframes, stackindent, ustackframes;
    int64_t aggrate, statusrate, switchrate;
    GPtrArray *cpcmin; /* each EVENT:N */
};

void options_init(struct options *options);
void options_clear(struct options *options);

/* `value` may be NULL. While tracing, only options that shape the output can be set. */
bool options_set(struct options *options, const char *name, const char *value, bool is_tracing,
                 GError **error);

/* The same for NAME or NAME=VALUE, before tracing. */
bool options_assign(struct options *options, const char *assignment, GError **error);

/* A time such as 10ms, or a frequency such as 97hz or 97, as nanoseconds; 0 if it is neither. */
int64_t interval_parse(const char *text);
