/*
 * What names mean. A script's own definitions come first, then the library's, which are made when
 * first asked for, and last the kernel's.
 */
#pragma once

#include "lang/program.h"

enum meaning {
    MEANS_VARIABLE,
    MEANS_CONSTANT,
    MEANS_INLINE,
    MEANS_TYPE,
    MEANS_BUILTIN,
};

struct parameter {
    const char *name; /* or NULL */
    const struct type *type;
};

struct definition {
    enum meaning meaning;
    const struct type *type;
    struct variable *variable;
    int64_t value;
    enum builtin builtin;
    struct node *body;     /* of an inline, as syntax */
    GPtrArray *parameters; /* of an inline array */
    bool is_library;
};

struct translator {
    const struct type *output;
    struct parameter input;
    GHashTable *members; /* syntax trees, by name */
};

struct names {
    GHashTable *scopes[SCOPE_COUNT]; /* definitions */
    GHashTable *tags;                /* types, by "struct NAME" and the like */
    GHashTable *externs;             /* the types of kernel symbols */
    GHashTable *aggregations;
    GHashTable *values;      /* names that the parser has seen used as values */
    GHashTable *translators; /* a list for each struct record that they give */
    uint32_t library_loaded;
};

struct names *names_new(struct arena *arena);

/* The script's or the library's definition, or NULL. */
const struct definition *names_find(struct program *program, enum scope scope, const char *name);

/* Fails if the script has defined the name, or if it is built in. */
bool names_define(struct program *program, enum scope scope, const char *name,
                  struct definition definition, struct location at);

struct variable *names_define_variable(struct program *program, enum scope scope, const char *name,
                                       const struct type *type, GPtrArray *keys,
                                       struct location at);

/* A typedef name's type, or NULL. Reading the kernel's takes milliseconds. */
const struct type *names_find_type(struct program *program, const char *name, bool ask_kernel);

const struct translator *names_find_translator(struct program *program, const struct type *output,
                                               const struct type *input);
void names_add_translator(struct program *program, struct translator *translator);

const char *names_suggest(struct program *program, enum scope scope, const char *name);

/* "self->", "this->" or nothing. */
const char *scope_prefix(enum scope scope);
