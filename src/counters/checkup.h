/* Trials of what a core's PMU can do, on the calling thread's own events. */
#pragma once

#include "counters/encoding.h"

/* How many copies of the event get a counter at once, pinned. */
unsigned checkup_free_counters(const struct encoding *encoding);

/* Whether a thread can read the event's counter without a system call. */
bool checkup_reads_in_user_space(const struct encoding *encoding);

/* The highest precise_ip that sampling the event takes, or 0. */
unsigned checkup_precision(const struct encoding *encoding);
