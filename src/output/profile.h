/*
 * Sampled call stacks, with names, and the formats that show them whole.
 *
 * Things refer to each other by index. In all arrays but the events and the frames, index 0 means
 * none and holds a blank. Text may come from anywhere: each format makes it harmless.
 */
#pragma once

#include "output/sheet.h"

enum { PROFILE_MOST_EVENTS = 10 };

struct profile_event {
    const char *name;
    const char *precision;
    uint64_t period;
    bool is_time; /* in nanoseconds */
    bool lacks_kernel, has_data;
};

enum module_kind { MODULE_FILE, MODULE_KERNEL, MODULE_GENERATED, MODULE_MARK };

struct profile_module {
    enum module_kind kind;
    const char *name, *path;
    const char *build_id; /* in hexadecimal */
    uint64_t size, modified_ns;
};

struct profile_function {
    const char *name;
    const char *module, *file; /* base names, which tell namesakes apart */
    uint32_t line;             /* of its definition */
    const char *label;         /* the name, and as much of those as makes it unique */
};

struct profile_source {
    const char *path;
    const char *checksum; /* SHA-256 of the text that was compiled, if that is known */
    const char *text;
    uint32_t module;
};

struct profile_frame {
    uint32_t function, source, line;
};

struct profile_location {
    uint32_t module;
    bool is_return, has_symbol;
    uint64_t address; /* of a byte of the instruction: one less than a return address */
    uint64_t offset;  /* of that byte in its symbol */
    uint32_t first_frame, frame_count; /* the innermost inlined function first */
};

/* A stack is its innermost location, and the stack of its caller, which has a lower index. */
struct profile_stack {
    uint32_t caller, location;
};

struct profile_object {
    const char *symbol, *mapping;
    uint64_t page_size;
};

/* A process, for as long as it ran one program. */
struct profile_task {
    const char *program;
    uint32_t pid;
};

/* `count` samples of a stack or an object, each of which stands for `weight` events. */
struct profile_sample {
    uint32_t event, subject;
    uint64_t weight, count;
    uint32_t task;
};

struct profile {
    const char *command, *host, *machine, *release, *method;
    uint64_t began_ns, duration_ns;
    bool is_whole; /* recorded to its end */
    GArray *events, *modules, *functions, *sources, *frames, *locations, *stacks, *objects, *tasks;
    GArray *samples, *accesses; /* of stacks, and of objects */
    GPtrArray *notes;           /* what the reader must know about the figures */
    GStringChunk *text;
};

#define PROFILE_AT(profile, kind, index) \
    (&g_array_index((profile)->kind##s, struct profile_##kind, index))

#define FOR_EACH_SAMPLE(sample, samples)                                                 \
    for (const struct profile_sample *sample = (struct profile_sample *)(samples)->data; \
         sample < (struct profile_sample *)(samples)->data + (samples)->len; sample++)

static inline struct profile_frame *profile_outermost(const struct profile *profile,
                                                      const struct profile_location *location)
{
    return PROFILE_AT(profile, frame, location->first_frame + location->frame_count - 1);
}

/* A line for each of one event's stacks, as flamegraph.pl takes them. */
void profile_append_folded(GString *out, const struct profile *profile, unsigned event);

/* pprof's profile.proto, gzipped. `event` is the one that it shows first. */
void profile_append_pprof(GString *out, const struct profile *profile, unsigned event);

/* One HTML page: a flame graph for each event, and the data columns of the sheets. */
void profile_append_page(GString *out, const struct profile *profile, unsigned event,
                         const struct sheet *functions, const struct sheet *source);
