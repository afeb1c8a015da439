/* What the fuzz targets share. A target is a libFuzzer entry point that aborts on a wrong answer.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* NOLINTBEGIN(readability-identifier-naming) */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTEND(readability-identifier-naming) */

/* Declares the linker's names for a function that the target replaces, and for the original. */
#define REPLACES(name) extern __typeof__(name) __wrap_##name, __real_##name

/* A call must either succeed or say why not. Clears the error, and returns `succeeded`. */
bool is_explained(bool succeeded, GError **error);

/* Gives a file in memory these contents, and returns its path. The next call reuses the file. */
const char *file_holding(const void *bytes, size_t size);

/* Stands in one of tests/fixtures/machines until the next call, or the end. */
void use_machine(const char *name);
