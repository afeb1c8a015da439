/* The files behind an experiment's modules, at report time. One of another build is never used. */
#pragma once

#include "output/profile.h"
#include "profile/describer.h"

/* Each gives NULL if this machine has no such file, and no debuginfod server that it asks. */
struct binary *module_open_code(const struct profile *profile, const struct profile_module *module);
struct binary *module_open_debug(const struct profile *profile,
                                 const struct profile_module *module);

/* The link address of a location in one of those files, or 0. It differs only for the kernel. */
uint64_t location_link_address(const struct profile *profile,
                               const struct profile_location *location, struct binary *binary);

/* The lines of the text that was compiled, without tabs; or NULL. Free with g_strfreev. */
char **source_find_lines(const struct profile *profile, const struct profile_source *source);

/* Describes locations that have no name, or whose module has no lines, where files can be found. */
void modules_describe_missing(const struct profile *profile, bool wants_kernel,
                              struct describer *describer);
