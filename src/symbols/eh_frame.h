/* Runs the call-frame programs of .eh_frame or .debug_frame, and keeps what the walker follows. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "bpf/unwind_walk.h"

/* What holds at a function's first instruction. */
struct unwind_rule unwind_rule_at_entry(void);

/* The same in an x86-64 PLT entry, which pushes a word before offset `pushed_at` of its 16 bytes.
 */
struct unwind_rule unwind_rule_in_plt(uint64_t address, unsigned pushed_at);

struct eh_frame_sink {
    void (*begin_function)(void *data, uint64_t start, uint64_t end);
    /* Holds from `start` to the next row, or to the end of the function. Rows ascend. */
    void (*add_row)(void *data, uint64_t start, const struct unwind_rule *rule);
    void *data;
};

/* For a file of this machine's kind. What is damaged or not understood is UNWIND_UNKNOWN. */
void eh_frame_read(Elf *elf, const char *section, const struct eh_frame_sink *sink);
