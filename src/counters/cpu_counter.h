/* An event that is counted on every online CPU, pinned, for BPF programs to read. */
#pragma once

#include "base/error.h"

struct cpu_counter;

/* Takes EVENT[-MODE[-MASK]]. Refuses what this machine cannot count so. */
struct cpu_counter *cpu_counter_new(const char *name, GError **error);
void cpu_counter_free(struct cpu_counter *counter);

/* Before it is opened: if it counts page faults, says so, and lets a program run at each one. */
bool cpu_counter_expose_faults(struct cpu_counter *counter);
bool cpu_counter_attach(const struct cpu_counter *counter, int program_fd, GError **error);

/* Starts counting. Fails if some CPU lacks the event, or has no counter free. */
bool cpu_counter_open(struct cpu_counter *counter, GError **error);

/* -1 for a CPU that was offline. */
int cpu_counter_fd(const struct cpu_counter *counter, int cpu);

/* What the user must be told about its readings, or NULL. Free with g_free. */
char *cpu_counter_notice(const struct cpu_counter *counter);
