/* Shared by the workloads. They report in words of the form NAME=NUMBER. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* For a function that tests look for by name: never inlined, cloned or merged. */
#ifdef __clang__
#define NAMED __attribute__((noinline, used))
#else
#define NAMED __attribute__((noipa))
#endif

__attribute__((noreturn)) static inline void usage(const char *synopsis)
{
    fprintf(stderr, "usage: %s\n", synopsis);
    exit(2);
}

static inline unsigned long parse_count(const char *text, const char *synopsis)
{
    char *end;

    errno = 0;
    unsigned long count = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno)
        usage(synopsis);
    return count;
}

static inline unsigned long clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

#endif
