/* The processes that pid and USDT probes name, and the files that each has, or may come to have. */
#pragma once

#include "providers/provider.h"
#include "symbols/code_reader.h"

struct user_module {
    struct user_process *process;
    const char *name;
    struct code_reader *code;
    enum go_convention go;
    bool is_program;
    bool is_mapped;
    GPtrArray *notes;    /* struct sdt_note, once they are read */
    GHashTable *claimed; /* see user_module_claim() */
    GPtrArray *places;   /* struct user_place, that are still to be attached */
    unsigned searches_by_name;
    GHashTable *by_name; /* see pid_names.c; NULL until there have been many of those */
};

struct user_process {
    pid_t pid;
    GPtrArray *modules;
    GHashTable *by_mapping;        /* the same, by address, inode and path */
    guint settled;                 /* how many of them the script's descriptions are done with */
    GHashTable *open_descriptions; /* those that a library loaded later might match */
    struct modules *files;
    unsigned checks_without_leader;
    GError *trouble; /* why some file is not among the modules */
};

/* The number that is all of `text`, or 0. */
pid_t parse_pid(const char *text);

/*
 * The modules of process `pid` that the description's module part names; NULL on failure. A command
 * that is being held is first run until its libraries are mapped, unless only a.out is asked for
 * and `needs_linking` is false.
 */
GPtrArray *user_modules_matching(struct catalog *catalog, pid_t pid,
                                 const struct description *description, bool needs_linking,
                                 GError **error);

/* Fails if the process lives on without its first thread. */
bool user_process_check_leader(const struct user_process *process, GError **error);

/* Adds the files that have been mapped since the last time. */
bool user_process_scan(struct catalog *catalog, struct user_process *process, GError **error);

/* True only the first time for a probe and an address, however many descriptions lead to them. */
bool user_module_claim(struct catalog *catalog, struct user_module *module,
                       const struct probe *probe, uint64_t address);
