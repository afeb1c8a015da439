/*
 * Events by name. A name is looked up, in this order, among the PAPI presets, Linux's generic,
 * cache and software events, raw codes (r01c2 or 0x01c2), the events that PMUs list in sysfs, and
 * the vendor's names in counters/native.h and libpfm4, which is loaded only if the search gets that
 * far. Case does not matter, and `-` is the same as `_`.
 *
 * Resolving a name opens nothing. Whether this machine can count the event shows when it is tried
 * (counters/perf.h), which the sampler does for each probe as it is added.
 */
#pragma once

#include <errno.h>
#include <stdint.h>

#include "base/error.h"

struct event;

enum event_mode { EVENT_MODE_USER = 1, EVENT_MODE_KERNEL = 2, EVENT_MODE_ALL = 3 };

/* "user", "kernel" or "all". */
const char *event_mode_name(enum event_mode mode);

/* How often an event can happen, which decides its minimum COUNT. */
enum event_kind {
    EVENT_CLOCK,    /* nanoseconds, sampled by a timer */
    EVENT_SOFTWARE, /* faults and the like: counted one by one, with no interrupt */
    EVENT_CONSTANT, /* cycles, instructions, branches, loads: all code causes them all the time */
    EVENT_COMMON,   /* misses of the nearer caches, and hardware events of unknown nature */
    EVENT_RARE,     /* last-level misses, DRAM accesses, page walks */
};

/* What a sample can tell besides the registers. */
enum event_field {
    EVENT_FIELD_ADDRESS = 1,
    EVENT_FIELD_PAGE_SIZE = 2,
    EVENT_FIELD_LATENCY = 4,
    EVENT_FIELD_SOURCE = 8,
};

/* The code of the error for a name that means nothing here. */
enum { EVENT_UNKNOWN = ENOTNAM };

/* `mask` is NULL, a unit mask such as "0x10", or attributes such as "umask_0x7-cmask_0x1". */
struct event *event_resolve(const char *name, const char *mask, GError **error);
struct event *event_ref(struct event *event);
void event_unref(struct event *event);

/* The name as it was written. */
const char *event_name(const struct event *event);
enum event_kind event_kind(const struct event *event);

/*
 * The names of the events that can be sampled here, sorted, in lower case and with `_` for `-`
 * (but PAPI_ in capitals). Slow: it loads libpfm4 and tries every event.
 */
GPtrArray *event_list(void);

struct event_spec {
    struct event *event; /* the caller's to unref */
    enum event_mode mode;
    uint64_t count;
};

/* EVENT-MODE[-MASK]-COUNT. The minimum COUNT is a separate check: counters/minimum.h. */
bool event_parse_probe(const char *text, struct event_spec *spec, GError **error);

/* EVENT[-MODE[-MASK]], for a counter that is read and not sampled. The default mode is all. */
bool event_parse_counter(const char *text, struct event_spec *spec, GError **error);
