/* Runs the counting commands on a fake machine, whose counters read as a test says. */
#pragma once

#include "fake_machine.h"

#define DEVICES "/sys/bus/event_source/devices/"

/* Each event's count is `count_of` it, whatever the time. It gets a counter for all of the time. */
void fake_counting_use(const char *machine, uint64_t (*count_of)(const struct fake_event *event));

/* Makes it an x86 CPU of another model. The numbers are as in modalias. */
void fake_counting_become(int vendor, int family, int model);

/* Runs `cpctrace LINE`, which must end with `status`. Returns its output and then its messages. */
const char *fake_counting_run(const char *line, int status);

/* The part of that output that follows a line's first `skipped` words, with single blanks. */
void assert_has_row(const char *output, unsigned skipped, const char *rest);
