/*
 * User stacks without frame pointers, unwound in the kernel (bpf/unwind.c), and its supply of
 * tables.
 *
 * The kernel side keeps nothing about processes. For each frame it looks up the mapping in the
 * process itself and takes the table of that file, so a table serves every process from its first
 * instruction, and no fork, exec or dlclose can leave it out of date.
 *
 * A file gets its table when it is newly mapped or when a stack first leads into it, never because
 * an idle process has it. A walk that finds no table copies the rest of the stack to a thread of
 * ours and ends with a ticket; the thread loads the table, finishes the walk, and keeps the frames
 * for whoever presents the ticket. If the copies come faster than that, the stack is marked as cut.
 * A table goes when the spaces forget its file.
 */
#pragma once

#include "loader/loader.h"
#include "symbols/spaces.h"

struct unwinder;

/* Defines all that unwind_user_stack() links against. Free it before the loader and the spaces. */
struct unwinder *unwinder_start(struct loader *loader, struct spaces *spaces,
                                const struct btf *kernel, GError **error);
void unwinder_free(struct unwinder *unwinder);

/* Loads the tables for what a process has mapped now, so that none of its stacks need be copied. */
void unwinder_prepare(struct unwinder *unwinder, pid_t pid);

/* If the last of the frames is a ticket, puts what it stands for there. Returns the new count. */
size_t unwinder_redeem(struct unwinder *unwinder, uint64_t *frames, size_t count, size_t room);

/* A promise to redeem no ticket from before `time`. */
void unwinder_forget_before(struct unwinder *unwinder, uint64_t time);

/* As spaces_next_warning(), for stacks that were cut for want of time or room. */
char *unwinder_next_warning(struct unwinder *unwinder);
