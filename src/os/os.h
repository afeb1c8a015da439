/*
 * The system calls and the files under /proc, /sys and /etc that decide what cpctrace does go
 * through this table, so that tests can stand in a machine they do not have, or fail the Nth call.
 * Each entry behaves like the C library function of its name: -1 or NULL, and errno.
 */
#pragma once

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct os {
    int (*perf_event_open)(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd);
    int (*ioctl)(int fd, unsigned long request, uintptr_t argument);
    ssize_t (*read)(int fd, void *buffer, size_t size);
    void *(*mmap)(int fd, size_t size, off_t offset); /* shared and writable */
    int (*munmap)(void *address, size_t size);
    int (*close)(int fd);
    int (*open)(const char *path); /* for reading */
    DIR *(*opendir)(const char *path);
};

extern struct os os;

/* The whole of a file, or NULL and errno. */
GString *os_read_bytes(const char *path);

/* The whole of a text file without trailing white space, or NULL and errno. Free with g_free. */
char *os_read_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* The number that a file holds, or `otherwise`. */
int64_t os_read_number(const char *path, int64_t otherwise);

/* The sorted names in a directory, but for those that start with a dot; none if it is unreadable.
 */
GPtrArray *os_list_directory(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* A list such as "0-3,8" as an array of int. */
GArray *os_parse_cpu_list(const char *list);
bool os_cpu_list_has(const GArray *cpus, int cpu);
GArray *os_online_cpus(GError **error);

/* One more than the highest CPU number that this machine can ever have; -1 on failure. */
int os_cpu_limit(GError **error);

/* The inode of our pid namespace, or 0 in the initial one. */
uint64_t os_pid_namespace(void);

/* In nanoseconds; 0 if there is no such clock. */
uint64_t os_read_clock(clockid_t clock);

/* CLOCK_MONOTONIC, the clock of bpf_ktime_get_ns(), in nanoseconds. */
uint64_t os_now(void);

/* Does nothing for -1. */
void os_close_keeping_errno(int fd);

/* Raises this process's soft limit on open files to the hard one. */
void os_raise_file_limit(void);

/* From here on a closed pipe or `ulimit -f` is a failed write, and not a fatal signal. */
void os_survive_failed_writes(void);

/*
 * From here on SIGINT, SIGTERM and SIGHUP only make the returned descriptor readable. Children
 * inherit that, so start them first. -1 on failure.
 */
int os_catch_signals(GError **error);

/* Whether an errno says that memory or descriptors ran out, rather than anything of the request. */
bool os_is_shortage(int cause);

/*
 * Trials of what the kernel can do take a failure as "no". But one that met a shortage has no
 * answer, and spoils whatever was concluded from it. So each notes its errno, and commands check
 * before they measure or print: that fails once, with the shortage in place of any other error.
 */
void os_note_trial(int cause, const char *what);
bool os_check_trials(GError **error);

/* The same, from any thread, for a file whose failure to open is taken as having no names. */
void os_note_shortage(const GError *error);
