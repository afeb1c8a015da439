/* The probes that sys/sdt.h leaves in a binary. */
#pragma once

#include "base/arena.h"
#include "symbols/code_reader.h"

struct sdt_note {
    const char *provider, *name;
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
    const char *arguments;
};

/* An array of struct sdt_note. All of it is the arena's. */
GPtrArray *sdt_notes_read(struct arena *arena, const struct code_reader *reader);

/* The arguments one by one, each as SIZE@OPERAND. Free with g_strfreev. */
char **sdt_split_arguments(const char *arguments);

/* Where the probe is, for operands that name a symbol. */
struct sdt_place {
    const struct code_reader *reader;
    uint64_t address;
};

/* The result's size is 0 for what BPF cannot reach, such as a floating-point register. */
struct user_value sdt_argument_x86(const char *text, struct sdt_place place);
struct user_value sdt_argument_arm64(const char *text, struct sdt_place place);

static inline struct user_value sdt_argument(const char *text, struct sdt_place place)
{
#ifdef __x86_64__
    return sdt_argument_x86(text, place);
#else
    return sdt_argument_arm64(text, place);
#endif
}
