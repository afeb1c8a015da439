/* Separate debug files, found by build id or by .gnu_debuglink in the usual places. */
#pragma once

#include "symbols/binary.h"

/*
 * Opens the debug file of `elf`, whose name is `path`, looking under the directory `root`. It is
 * one of the same build: by its id or, where there is none, by its checksum. `author` owns
 * `elf`; see os_open_found().
 */
bool debug_file_find(Elf *elf, const char *root, const char *path, uid_t author,
                     struct elf_reader *debug);

/* Opens the file into which dwz has moved what the one at `user_fd` shares with others. */
bool debug_file_find_common(const char *name, const struct build_id *id, int user_fd, uid_t author,
                            struct elf_reader *common);

/* Where the debug file of a build is installed. Free with g_free. */
char *debug_file_path(const struct build_id *id);

/* Whether `debug` belongs to `elf`, by the same rule. */
bool debug_file_matches(Elf *elf, const struct elf_reader *debug);
