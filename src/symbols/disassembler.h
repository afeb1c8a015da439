/* Instructions as text, for x86-64 and arm64 on either. Capstone is loaded on first use. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct disassembler;

/* `machine` is as uname gives it. */
struct disassembler *disassembler_open(const char *machine, GError **error);
void disassembler_free(struct disassembler *disassembler);

/* Sets `text` to the first instruction, and returns its size, which is at least 1. */
size_t disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                   uint64_t address, GString *text);
