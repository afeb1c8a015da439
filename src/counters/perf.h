/* Opening events with perf_event_open, and finding out the true reason when it refuses. */
#pragma once

#include <linux/perf_event.h>

#include "counters/encoding.h"

#define PERF_NEVER_MOVED                                                     \
    "the counter never moved: either the event did not happen, or this PMU " \
    "accepts it without counting it, as virtual ones may"

/* What read() gives for an event whose attributes come from perf_attr(). */
struct perf_reading {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

/* Attributes that count the event, disabled at first. */
struct perf_event_attr perf_attr(const struct encoding *encoding, enum event_mode mode);

/* False if a pinned event has no counter. */
bool perf_read(int fd, struct perf_reading *reading);

/* 0 if the event opens for the whole of a CPU, or else the errno. */
int perf_try(struct perf_event_attr attr, int cpu);

/* An online CPU that has the encoding's PMU, the current one if it does; or -1. */
int perf_pick_cpu(const struct encoding *encoding);

/* Refuses a mode in which the event would never count. */
bool perf_check_mode(const struct event *event, enum event_mode mode, GError **error);

/* These return false, like fail(). `cause` is the errno that opening `attr` on `cpu` gave. */
bool perf_fail_open(const struct event *event, const struct perf_event_attr *attr, int cpu,
                    int cause, GError **error);
bool perf_fail_no_pmu(const struct event *event, GError **error);
