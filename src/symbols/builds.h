/*
 * Files of a build that is known only by its id: installed ones, or else from the debuginfod
 * servers that $DEBUGINFOD_URLS names. libdebuginfod is loaded only if that is set.
 */
#pragma once

#include "symbols/binary.h"

/* Each gives NULL unless it finds a file with that very id. */
struct binary *build_open_at(const struct build_id *id, const char *path);
struct binary *build_open_debug(const struct build_id *id);
struct binary *build_fetch_code(const struct build_id *id);

/* A vmlinux with its DWARF. `release` is as uname gives it. */
struct binary *build_open_kernel(const struct build_id *id, const char *release);

/* The path of a copy of one of the build's source files, or NULL. Free with g_free. */
char *build_fetch_source(const struct build_id *id, const char *path);

struct build_id build_of_running_kernel(void);
