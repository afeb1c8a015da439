/* The files behind mappings: each is found, checked and opened once, however many map it. */
#pragma once

#include "symbols/procfs.h"

struct module {
    char *name;            /* the file's base name; NULL for all anonymous memory */
    struct binary *binary; /* NULL if it is not ELF, or is missing */
    GError *trouble;       /* why it is missing, until that has been reported */
    bool is_missing;
    bool is_data;   /* mapped without execute permission, and known only by its name */
    unsigned users; /* modules_sweep() frees those that have none */
    bool is_named;  /* a place points at it, which counts as one user */
    bool is_announced;
    bool lingers; /* work has gone into it, so it outlasts its last user by some seconds */
};

struct modules;

struct modules *modules_new(void);
void modules_free(struct modules *modules);

struct module *modules_get(struct modules *modules, const struct code_mapping *mapping);

/* Frees the modules that are done with, each after a call of `farewell`. */
void modules_sweep(struct modules *modules, void (*farewell)(struct module *module, void *data),
                   void *data);
