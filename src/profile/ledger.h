/* A profile's events, added up under names. */
#pragma once

#include "output/profile.h"

#define TOTAL_NAME "<Total>"

enum extent { EXCLUSIVE, INCLUSIVE };

struct amount {
    uint64_t value;
    double variance; /* from sampling alone; 0 where every event was sampled */
};

struct ledger_row {
    char *name;
    const struct profile_object *object; /* the first that came under the name */
    uint64_t last_sample;                /* so that recursion counts once */
    struct amount amounts[PROFILE_MOST_EVENTS][2];
};

struct ledger {
    GPtrArray *rows; /* the total first */
    GHashTable *by_name;
    struct ledger_row **by_frame;
};

/* Appends the name for one of a location's frames, or nothing to leave the frame out. */
typedef void frame_namer(GString *name, const struct profile *profile,
                         const struct profile_location *location, const struct profile_frame *frame,
                         const void *data);

/* These take as `data` a bool: whether to leave namesakes together, to compare two builds. */
frame_namer name_by_function, name_by_line, name_by_pc;

struct ledger *ledger_of_stacks(const struct profile *profile, frame_namer *namer,
                                const void *data);
struct ledger *ledger_of_data(const struct profile *profile);
/* A row for each process and its program; with `joins_pids`, for each program. */
struct ledger *ledger_of_tasks(const struct profile *profile, bool joins_pids);
void ledger_free(struct ledger *ledger);
typedef struct ledger Ledger;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

static inline struct ledger_row *ledger_find(const struct ledger *ledger, const char *name)
{
    return g_hash_table_lookup(ledger->by_name, name);
}

/* Sets `rows` to those of a stack's frames, the innermost first. */
void ledger_list_stack(const struct ledger *ledger, const struct profile *profile, uint32_t stack,
                       GPtrArray *rows);

struct order {
    unsigned event;
    enum extent extent;
    bool is_by_name;
};

/* The total stays first. */
void ledger_sort(struct ledger *ledger, struct order order);
