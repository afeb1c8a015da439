/*
 * The address spaces of all processes, over time.
 *
 * Names are wanted after the fact: by then the process may have exited, run another program or
 * loaded another library at the same address. So a thread of ours follows the kernel's records of
 * every executable mapping, fork, exec and exit, and keeps each process's history; processes that
 * were there first are read from /proc. A file is opened as soon as it is mapped, so that deleting
 * it takes no names away, and is read only when a name is asked for. A file that is not the one
 * that was mapped gives no names.
 *
 * Times are CLOCK_MONOTONIC nanoseconds. Process ids are those of our own pid namespace. Call these
 * functions from one thread at a time, unless they say otherwise.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "symbols/place.h"

struct spaces;

/* Knows of everything that is mapped when it returns, or later. */
struct spaces *spaces_watch(GError **error);

/* The same, but a process that was there first is read only when something is asked about it. */
struct spaces *spaces_watch_lazily(GError **error);

/*
 * The same for `threads` (of pid_t) and what they start, which takes no privilege; or with NULL for
 * all. `wants_data` is for spaces_find_data().
 */
struct spaces *spaces_watch_some(const GArray *threads, bool wants_data, GError **error);
void spaces_free(struct spaces *spaces);

/*
 * What `address` meant to process `pid` at `time`; after its exit, what it meant last. Fills in all
 * of `place`, and returns whether it has a module. For a return address, pass the byte before it:
 * a call can be the last instruction of its function.
 */
bool spaces_resolve(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                    struct place *place);

/* The same from any thread, and without the function: it reads no file. */
bool spaces_find(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                 struct place *place);

/*
 * For an address of data, from any thread. The module is a file, "[heap]", "[stack]" or "[anon]",
 * and the binary is set within a program's or library's own variables.
 */
bool spaces_find_data(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                      struct place *place);

/* Reads a process's mappings now, unless they are known: it may be gone when a name is wanted. */
void spaces_learn(struct spaces *spaces, pid_t pid);

/* The name of the file that a process was running, from any thread; NULL if none is known. */
const char *spaces_program(struct spaces *spaces, pid_t pid, uint64_t time);

/* Whether all processes are known to have had the same code from `since` up to `until`. */
bool spaces_are_steady(struct spaces *spaces, uint64_t since, uint64_t until);

/* A promise to resolve nothing earlier than `time`, which frees the history before it. */
void spaces_forget_before(struct spaces *spaces, uint64_t time);

/* A promise to use no place that was resolved so far, so that its file can be closed in time. */
void spaces_take_back_places(struct spaces *spaces);

/*
 * Why addresses went without names, where the user can act on it: lost records, files replaced or
 * unreadable. Each message is returned once; NULL when there are no more. Free with g_free.
 */
char *spaces_next_warning(struct spaces *spaces);

/*
 * For unwinding, from any thread: a reference to the binary at an address, and the offset in it.
 * The binary is NULL for generated code. False if there is no code there, or its file is missing.
 */
bool spaces_locate(struct spaces *spaces, pid_t pid, uint64_t time, uint64_t address,
                   struct binary **binary, uint64_t *offset);

/* A reference to cpctrace's C library, or NULL. Nearly every program's stacks lead through it. */
struct binary *spaces_own_libc(struct spaces *spaces);

/*
 * Has `notice` called, on any thread, when a file is first mapped from now on, and when a file is
 * forgotten because no process has it any more; NULL ends that. It must be quick, and not call
 * back.
 */
typedef void file_notice(struct binary *binary, bool is_mapped, void *data);
void spaces_announce(struct spaces *spaces, file_notice *notice, void *data);
