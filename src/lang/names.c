#include "lang/names.h"

#include "lang/library.h"

enum { VARIABLE_SIZE_LIMIT = 1 << 20 };

struct names *names_new(struct arena *arena)
{
    struct names *names = ARENA_NEW(arena, struct names);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        names->scopes[scope] = arena_table(arena, g_str_hash, g_str_equal);
    names->tags = arena_table(arena, g_str_hash, g_str_equal);
    names->externs = arena_table(arena, g_str_hash, g_str_equal);
    names->aggregations = arena_table(arena, g_str_hash, g_str_equal);
    names->values = arena_table(arena, g_str_hash, g_str_equal);
    names->translators = arena_table(arena, NULL, NULL);
    return names;
}

const char *scope_prefix(enum scope scope)
{
    return scope == SCOPE_THREAD ? "self->" : scope == SCOPE_CLAUSE ? "this->" : "";
}

const struct definition *names_find(struct program *program, enum scope scope, const char *name)
{
    GHashTable *definitions = program->names->scopes[scope];
    const struct definition *definition = g_hash_table_lookup(definitions, name);
    if (definition || scope != SCOPE_GLOBAL)
        return definition;
    library_define(program, name);
    return g_hash_table_lookup(definitions, name);
}

bool names_define(struct program *program, enum scope scope, const char *name,
                  struct definition definition, struct location at)
{
    GHashTable *definitions = program->names->scopes[scope];
    const struct definition *earlier = g_hash_table_lookup(definitions, name);
    definition.is_library = !at.source || at.source->is_library;
    if (earlier && definition.is_library)
        return true;
    if (earlier && !earlier->is_library)
        return program_fail(program, at, "D_DECL_IDRED", "'%s%s' is already defined",
                            scope_prefix(scope), name);
    if (scope == SCOPE_GLOBAL && !definition.is_library &&
        (library_is_builtin(name) || (definition.meaning == MEANS_INLINE && function_find(name))))
        return program_fail(program, at, "D_DECL_IDRED", "'%s' is built in: choose another name",
                            name);
    g_hash_table_insert(definitions, arena_printf(program->arena, "%s", name),
                        arena_copy(program->arena, &definition, sizeof definition));
    return true;
}

struct variable *names_define_variable(struct program *program, enum scope scope, const char *name,
                                       const struct type *type, GPtrArray *keys, struct location at)
{
    struct variable *variable = ARENA_NEW(program->arena, struct variable);
    *variable = (struct variable){name, type, keys, scope, program->variables->len, false};
    g_ptr_array_add(program->variables, variable);
    if (keys && scope == SCOPE_CLAUSE) {
        program_fail(program, at, "D_ARR_LOCAL", "this->%s cannot be an associative array", name);
        program_advise(program, "use self->%s, or a global array", name);
    }
    if (type_size(type) > VARIABLE_SIZE_LIMIT)
        program_fail(program, at, "D_DECL_ARRBIG", "'%s' is over the limit of %d bytes a variable",
                     name, VARIABLE_SIZE_LIMIT);
    struct definition definition = {.meaning = MEANS_VARIABLE, .type = type, .variable = variable};
    names_define(program, scope, name, definition, at);
    return variable;
}

const struct type *names_find_type(struct program *program, const char *name, bool ask_kernel)
{
    const struct definition *definition = names_find(program, SCOPE_GLOBAL, name);
    if (definition)
        return definition->meaning == MEANS_TYPE ? definition->type : NULL;
    if (!ask_kernel || g_hash_table_contains(program->names->values, name))
        return NULL;
    return kernel_type_by_name(program->kernel, name);
}

static GPtrArray *translators_to(struct program *program, const struct type *output)
{
    GPtrArray *list = g_hash_table_lookup(program->names->translators, output->record);
    if (!list) {
        list = arena_list(program->arena);
        g_hash_table_insert(program->names->translators, output->record, list);
    }
    return list;
}

void names_add_translator(struct program *program, struct translator *translator)
{
    g_ptr_array_add(translators_to(program, translator->output), translator);
}

const struct translator *names_find_translator(struct program *program, const struct type *output,
                                               const struct type *input)
{
    const struct translator *converting = NULL;
    GPtrArray *translators = translators_to(program, output);
    FOR_EACH(struct translator, translator, translators) {
        if (type_equal(translator->input.type, input))
            return translator;
        if (translator->input.type->kind == TYPE_INTEGER && input->kind == TYPE_INTEGER)
            converting = translator;
    }
    return converting;
}

const char *names_suggest(struct program *program, enum scope scope, const char *name)
{
    for (enum scope other = 0; other < SCOPE_COUNT; other++)
        if (g_hash_table_contains(program->names->scopes[other], name))
            return arena_printf(program->arena, "%s%s", scope_prefix(other), name);

    struct suggestion suggestion = {.word = name};
    GHashTableIter known;
    gpointer candidate;
    g_hash_table_iter_init(&known, program->names->scopes[scope]);
    while (g_hash_table_iter_next(&known, &candidate, NULL))
        suggestion_consider(&suggestion, candidate);
    if (scope == SCOPE_GLOBAL)
        library_suggest(&suggestion);
    if (!suggestion.best)
        return NULL;
    return arena_printf(program->arena, "%s%s", scope_prefix(scope), suggestion.best);
}
