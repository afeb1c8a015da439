/*
 * A checked program and its sites become an image: each site's BPF code, the layout and first
 * contents of the state (bpf/state.h), the maps to make, and the actions that records refer to.
 *
 * The state starts with what is known as the code is generated: control, globals, and then strings,
 * probe rows and what providers reserve, as they come. The slots and the threads' blocks follow
 * when all sizes are known; the code knows those only by the linker's names.
 */
#pragma once

#include "base/bits.h"
#include "codegen/actions.h"
#include "codegen/site.h"
#include "lang/program.h"

/* Associative arrays with keys and values of the same sizes share a map. */
struct array_map {
    const char *name;
    uint32_t key_size, value_size;
    uint32_t element_size; /* as dynvarsize counts it */
};

struct storage {
    uint32_t offset; /* in the state, the slot or the thread's block */
    struct array_map *map;
};

/* The machine that the image is for. */
struct machine {
    int cpu_limit;
    uint32_t thread_count;
    uint64_t pid_namespace; /* its inode, or 0 for the initial one */
};

struct layout {
    uint32_t globals, globals_size;
    uint32_t locals_size;
    uint32_t cpu_table, epochs, speculations, counter_cells;
    uint32_t stacks[2]; /* in the slot: the kernel's and the user's, each a struct stack_buffer */
    uint32_t temporaries, temporaries_end; /* in the slot */
    uint32_t record_size;                  /* the most that one firing records */
    uint32_t record_header_size;
    uint32_t thread_size; /* 0 if no thread needs a block */
    uint32_t scratch_size;
    uint32_t slots, slot_size;
    uint32_t thread_count;
    uint64_t state_size;
    uint32_t longest_copy; /* a power of two */
};

struct image {
    struct program *program;
    struct machine machine;
    struct clause usage;
    struct layout layout;
    struct storage *storage; /* by variable */
    GByteArray *initial;
    GHashTable *strings;
    GPtrArray *array_maps;
    GPtrArray *actions;
    GArray *fault_sites;    /* struct location */
    unsigned counter_count; /* cpcread()'s, and last the clock if vtimestamp is read */

    /* The most bytes a second that the sites can record and aggregate under new keys. */
    uint64_t record_rate, aggregation_rate;
    uint32_t aggregation_burst; /* in one firing */

    GPtrArray *sites;
    GPtrArray *irs; /* by site */
    const struct probe *error_probe;
    struct clause error_usage;
    struct ir *error_ir;
    uint32_t error_record_size;
};

struct image *image_new(struct program *program, struct machine machine, GError **error);
void image_free(struct image *image);

/* Zeroed memory in the state, on a cache line of its own. Returns its offset. */
uint32_t image_reserve(struct image *image, size_t size);
uint32_t image_string(struct image *image, const char *text);

/* ERROR's clauses are called from the others', so this comes before any site. */
bool image_add_error_probe(struct image *image, const struct probe *probe, GError **error);
bool image_add_site(struct image *image, struct site *site, GError **error);

/* Settles the layout, gives each site its code, and defines the layout's names for the linker. */
bool image_finish(struct image *image, struct linker *linker, GError **error);

/* Tells the linker where this kernel keeps the fields that bpf/processes.c reads. */
bool process_layout_define(struct kernel_types *kernel, struct linker *linker, GError **error);

/* The current process's id above the thread's, as cpctrace's pid namespace numbers them. */
struct operand gen_process_ids(const struct image *image, struct ir *ir);

/* A word of the struct pt_regs that holds the current thread's user registers. */
struct operand gen_user_register(struct ir *ir, int32_t offset);

bool clause_needs_stack(const struct clause *usage, bool is_user);

/* Fills in a zeroed state of layout.state_size bytes. */
void image_write_state(const struct image *image, uint8_t *state);

static inline bool image_names_user_addresses(const struct image *image)
{
    return clause_needs_stack(&image->usage, true) ||
           clause_calls(&image->usage, FUNCTION_USER_SYMBOL);
}

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two)
{
    return (value + power_of_two - 1) & -power_of_two;
}
