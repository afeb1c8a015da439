/*
 * The processes and threads, and what each has used. A look at /proc costs one system call for each
 * process that has not run since the last.
 */
#pragma once

#include "numa/observation.h"
#include "numa/placement.h"

enum { LONGEST_TASK_NAME = 64 };

/* What /proc/PID/stat says. */
struct task_status {
    char name[LONGEST_TASK_NAME];
    pid_t parent; /* by its number under /proc */
    uint64_t ticks, faults, started, resident_bytes, code_address;
    uint64_t reaped_ticks; /* of the children that it has waited for */
    int cpu;
    unsigned threads;
    bool is_dead, is_kernels;
};

struct task {
    pid_t id;
    struct task_status status;
    uint64_t charged_ticks;
    int node; /* where it was last seen */
    struct meter meter;
    unsigned seen_in;  /* the number of a look */
    unsigned ended_in; /* the number of an interval; 0 while it lives */
};

/* Pages come by a fault, move by a migration and go out of residence. These are cheap to read. */
struct page_traffic {
    uint64_t faults_and_migrations, resident_bytes;
};

struct process {
    struct task task;
    pid_t number;        /* under /proc */
    GHashTable *threads; /* of struct task, by id */
    uint64_t clock_ns;
    bool is_new;
    bool is_followed;  /* or else it is only known so as not to be read again */
    bool is_inspected; /* its samples get stacks */
    struct sample_log logs[FEEDS];

    /* By node. The last few seconds, fading; and what has come since the last look. */
    struct usage *recent, *fresh;
    double recent_ns;

    /* These belong to numa/placer.h and numa/advice.h. */
    struct placement *placement;
    char *placement_trouble;
    uint64_t placed_at, placement_cost_ns;
    struct page_traffic placed_traffic;
    bool has_run_since_placed;
    bool is_placement_outdated; /* much of its memory may have come or moved since */
    struct advice *advice;
};

struct census {
    const struct topology *topology;
    pid_t root;           /* only it and its descendants are followed; or 0 */
    GPtrArray *processes; /* oldest first */
    GHashTable *by_pid, *by_number;
    struct process *nameless; /* takes the samples and CPU time of tasks that ended unseen */
    uint64_t known_ticks;     /* of all that are followed and their children, charged or earlier */
    uint64_t missing_ticks;   /* of those, what no process accounted for at the last look */
    unsigned looks, interval;
    uint64_t looked_at;
};

struct census *census_new(const struct topology *topology, pid_t root);
void census_free(struct census *census);

/* Finds who came and went, and charges CPU time. */
bool census_look(struct census *census, GError **error);

/* What ended in the interval is kept for one more. */
void census_close_interval(struct census *census);

/* Whether it lived in the interval that was closed last. */
static inline bool census_shows(const struct census *census, const struct task *task)
{
    return task->ended_in ? task->ended_in + 1 >= census->interval : task->seen_in || !task->id;
}

/* NULL unless it is followed. */
struct process *census_find(const struct census *census, pid_t pid);

/* The same for a sample's process, which may be new, or gone. */
struct process *census_owner(struct census *census, pid_t pid);

void census_charge(struct census *census, struct process *process, pid_t tid, int node,
                   const struct usage *usage);

struct process *process_ref(struct process *process);
void process_unref(struct process *process);

/* Fills in the share of its recent CPU time on each node. If it was idle, it is where last seen. */
void process_run_shares(const struct process *process, int nodes, double *shares);

/*
 * The share of its own memory that would have to move for each node to hold as much of it as of its
 * CPU time; or NaN.
 */
double process_away_share(const struct process *process, int nodes);
