/* Opening events with perf_event_open, and finding out the true reason when it refuses. */
#pragma once

#include <linux/perf_event.h>
#include <sched.h>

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

/* For an event that counts nothing, and is there for its buffer. Enabled. */
struct perf_event_attr perf_bystander_attr(void);

/* Whether an event on a CPU was enabled for less than the time that passed: the CPU went offline.
 */
bool perf_has_stopped(uint64_t elapsed_ns, uint64_t enabled_ns);

/* Older Arm kernels take no PMU type in a generic event. False if there is none to drop. */
bool perf_drop_pmu_type(struct perf_event_attr *attr);

enum { PERF_THIS_THREAD = -1 }; /* in place of a CPU */

/* 0 if the event opens for the whole of a CPU, or else the errno. */
int perf_try(struct perf_event_attr attr, int cpu);

/* An online CPU that has the encoding's PMU, the current one if it does; or -1. */
int perf_pick_cpu(const struct encoding *encoding);

/* Whether this process may count on whole CPUs. */
bool perf_allows_cpus(void);

/* Keeps the calling thread on a CPU that has the encoding's PMU, until it leaves. */
struct perf_visit {
    bool has_moved;
    cpu_set_t before;
};

struct perf_visit perf_visit(const struct encoding *encoding);
void perf_leave(const struct perf_visit *visit);

/* Refuses a mode in which the event would never count. */
bool perf_check_mode(const struct event *event, enum event_mode mode, GError **error);

/* These return false, like fail(). `cause` is the errno that opening `attr` on `cpu` gave. */
bool perf_fail_open(const struct event *event, const struct perf_event_attr *attr, int cpu,
                    int cause, GError **error);
bool perf_fail_no_pmu(const struct event *event, GError **error);
