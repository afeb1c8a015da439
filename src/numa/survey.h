/*
 * The engine of `cpctrace numatop`.
 *
 * Sources give samples, each of which is charged to its thread and node, and some of which are
 * logged. A *look* at /proc adds CPU time and the placement of pages, and reconsiders the advice.
 * Closing an *interval* makes its figures the ones that views show.
 *
 * Stacks and names cost more, so they are had only for processes that are being *inspected*.
 */
#pragma once

#include "numa/census.h"
#include "numa/sources.h"

/* What a process's code is ranked by. */
enum code_measure { CODE_REMOTE, CODE_LOCAL, CODE_TIME, CODE_INSTRUCTIONS };

struct survey_request {
    pid_t root; /* 0 for all processes */
    enum precision precision;
    uint64_t window_ns;     /* for which samples are logged */
    uint64_t patience_ns;   /* for which a look may wait for placements */
    bool inspects_suspects; /* the root's family; without one, those that get advice */
};

struct node_load {
    uint64_t busy_ns_at_look, busy_ns_at_close;
    double recent_cpus; /* how many were busy between the last two looks */
};

struct survey {
    struct survey_request request;
    struct topology *topology;
    struct census *census;
    struct placer *placer;
    struct sources *sources;
    struct bandwidth *bandwidth; /* or NULL */
    char *bandwidth_absence;

    struct meter machine;
    struct node_load *loads;
    /* Sampled accesses to memory, from each node to each; a last column is for unknown nodes. */
    double *open_matrix, *closed_matrix;
    double cycles, busy_ns; /* of all intervals, for the clock rate */
    uint64_t closed_at, interval_ns;

    struct spaces *spaces; /* NULL unless something is inspected */
    struct stack_walker *walker;
    uint64_t walker_made_at;
    char *inspection_trouble;
    pid_t inspected;
    enum code_measure measure;
};

/* Opens the sources, and takes the first look. */
struct survey *survey_start(const struct survey_request *request, GError **error);
void survey_free(struct survey *survey);

bool survey_look(struct survey *survey, GError **error);

/* Looks first. */
bool survey_close_interval(struct survey *survey, GError **error);

/* Inspects this process in place of any other; 0 for none. */
bool survey_inspect(struct survey *survey, pid_t pid, enum code_measure measure, GError **error);

/* Reads a process's placement now. */
void survey_reread(struct survey *survey, struct process *process);

/* The same for each whose placement is outdated, which takes as long as it took before. */
void survey_reread_outdated(struct survey *survey);

/* The feed that tells most about the measure. `needs_addresses` is for one area's code. */
enum feed survey_feed(const struct survey *survey, enum code_measure measure, bool needs_addresses);

/* NaN unless cycles are counted. */
double survey_cycles_to_ns(const struct survey *survey, double cycles);
