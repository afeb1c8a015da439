/* The running kernel's types, from its BTF, which is read when the first one is asked for. */
#pragma once

#include "lang/types.h"

#define CORE_KERNEL "vmlinux"

/* The types of the core kernel, or of one module. */
struct kernel_types;

struct kernel_types *kernel_types_new(struct arena *arena);
void kernel_types_free(struct kernel_types *kernel);

/* A struct kernel_types for each loaded module that publishes its types. The core owns them. */
GPtrArray *kernel_types_modules(struct kernel_types *kernel);
const char *kernel_types_name(const struct kernel_types *kernel);

/* Once the BTF is read: the first id that is its own. A module's lower ones are the core's. */
uint32_t kernel_types_first_id(const struct kernel_types *kernel);

/* NULL, with the cause, if the kernel does not publish its types. */
const struct btf *kernel_types_btf(struct kernel_types *kernel, GError **error);

const struct type *kernel_type_by_id(struct kernel_types *kernel, uint32_t id);

/*
 * Each gives NULL or false if the kernel has no such thing. `kind` is as for type_record(). Only
 * tags are looked for in the modules too.
 */
const struct type *kernel_type_by_tag(struct kernel_types *kernel, enum type_kind kind,
                                      const char *tag);
const struct type *kernel_type_by_name(struct kernel_types *kernel, const char *name);
const struct type *kernel_type_of_symbol(struct kernel_types *kernel, const char *name);
bool kernel_enumerator(struct kernel_types *kernel, const char *name, int64_t *value);

/* The offset in bytes of a member such as ("task_struct", "group_leader"), or -1. */
int64_t kernel_member_offset(struct kernel_types *kernel, const char *tag, const char *member);
