/* Separate debug files, found by build id or by .gnu_debuglink in the usual places. */
#pragma once

#include "symbols/binary.h"

/*
 * Opens the debug file of `elf`, whose name is `path`, looking under the directory `root`. It is
 * one of the same build: by its id or, where there is none, by its checksum.
 */
bool debug_file_find(Elf *elf, const char *root, const char *path, struct elf_reader *debug);

/* Where the debug file of a build is installed under `root`. Free with g_free. */
char *debug_file_path(const char *root, const struct build_id *id);

/* Whether `debug` belongs to `elf`, by the same rule. */
bool debug_file_matches(Elf *elf, const struct elf_reader *debug);
