/* The program's modules, the functions that were asked for, and how each is measured. */
#pragma once

#include "base/arena.h"
#include "funcs/funcstat.h"
#include "symbols/code_reader.h"
#include "symbols/procfs.h"

enum method { METHOD_NONE, METHOD_PATCH, METHOD_PROBE };

/* A function that was asked for. */
struct candidate {
    uint32_t number;
    struct code_module *module;
    const struct symbol *symbol;
    const char *name;
    GPtrArray *entries; /* the link addresses of its code: several for an ifunc */
    enum method method; /* once it is in place */
    /* Reasons, or NULL. */
    const char *unpatchable, *unprobeable, *calls_only, *return_unprobeable;
};

struct code_module {
    const char *name;
    const char *alias; /* of a program: the name that it was first run by; else NULL */
    struct code_reader *code;
    bool is_program, is_selected;
    bool is_in_target; /* from the start, at `bias` */
    uint64_t bias;
    GPtrArray *functions;
    GHashTable *by_probe; /* each function, by the link addresses where its entry probes fire */
    GPtrArray *sites;     /* in order of address; NULL until they are planned */
};

struct inventory {
    const struct funcstat_request *request;
    struct arena *arena;
    struct modules *files;
    GPtrArray *modules;
    GPtrArray *functions; /* by number, less one */
    GPtrArray *notices;
    GHashTable *unfollowed; /* why each was not, by the name of a program that was executed */
    bool has_program;
    GError *shortage; /* the first that kept a module from being read */
};

void inventory_init(struct inventory *inventory, const struct funcstat_request *request);
void inventory_clear(struct inventory *inventory);

/* Adds the module if it is new. NULL if it is no file of code for this machine. */
struct code_module *inventory_module(struct inventory *inventory,
                                     const struct code_mapping *mapping);

/* Takes over the reason, if any, why a module cannot be read. */
void inventory_note_trouble(struct inventory *inventory, GError *trouble);

/* Adds all that the target has mapped now. */
bool inventory_scan(struct inventory *inventory, pid_t pid, GError **error);

/* Fails after a shortage, if a -m or -f has matched nothing, or there is no function at all. */
bool inventory_check(const struct inventory *inventory, GError **error);

/* NULL for a number that no function has. */
struct candidate *inventory_function(const struct inventory *inventory, uint32_t number);
