/* Addresses as the text that DTrace shows for them. */
#pragma once

#include "lang/types.h"
#include "symbols/kernel.h"
#include "symbols/unwinder.h"

struct namer;

struct namer *namer_new(void);
void namer_free(struct namer *namer);
struct kernel_symbols *namer_kernel_symbols(struct namer *namer);

/* User addresses get names only from this call on. `target` is a process, or 0. */
bool namer_watch_processes(struct namer *namer, pid_t target, GError **error);

/* After that, for user stacks. The namer keeps the unwinder, and must be freed before the loader.
 */
struct unwinder *namer_start_unwinder(struct namer *namer, struct loader *loader,
                                      const struct btf *kernel, GError **error);

/* Tells why names were missing, and forgets processes that were gone by `time`. */
void namer_tidy(struct namer *namer, uint64_t time);

/* Whose address it is, and when. A pid of -1 is the kernel. */
struct address_owner {
    pid_t pid;
    uint64_t time;
};

#define KERNEL_OWNER ((struct address_owner){-1, 0})

void namer_append(struct namer *namer, GString *out, struct address_owner owner, uint64_t address,
                  enum symbol_detail detail);

/*
 * Appends at most `most` frames, each followed by a newline. A user stack that stops short of its
 * end gets a last line that says so, unless it `wants_top` only and has all of that.
 */
void namer_append_stack(struct namer *namer, GString *out, struct address_owner owner,
                        const uint64_t *frames, uint64_t count, uint64_t most, bool wants_top);
