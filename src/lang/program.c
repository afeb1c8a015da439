#include "lang/program.h"

#include "lang/names.h"

struct program *program_new(struct arena *arena, struct options *options)
{
    struct program *program = ARENA_NEW(arena, struct program);
    program->arena = arena;
    program->options = options;
    program->kernel = kernel_types_new(arena);
    program->macro_arguments = g_array_new(false, true, sizeof(struct macro_argument));
    program->clauses = arena_list(arena);
    program->variables = arena_list(arena);
    program->counters = arena_list(arena);
    program->aggregations = arena_list(arena);
    program->string = ARENA_NEW(arena, struct type);
    *program->string = (struct type){.kind = TYPE_STRING, .name = "string"};
    program->names = names_new(arena);
    return program;
}

void program_free(struct program *program)
{
    g_clear_error(&program->error);
    g_array_unref(program->macro_arguments);
    kernel_types_free(program->kernel);
}

bool program_fail(struct program *program, struct location at, const char *tag, const char *format,
                  ...)
{
    program->error_is_fresh = !program->error;
    if (program->error)
        return false;
    if (at.source->is_library && program->use.source)
        at = program->use;
    g_autofree char *where = location_describe(at);
    g_autoptr(GString) message = g_string_new(NULL);
    if (!at.source->is_generated)
        g_string_append_printf(message, "%s: ", where);
    if (program->options->errtags)
        g_string_append_printf(message, "[%s] ", tag);
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    if (!at.source->is_generated) {
        g_string_append_c(message, '\n');
        location_quote(at, message);
    }
    program->error_tag = tag;
    return fail(&program->error, "%s", message->str);
}

void program_advise(struct program *program, const char *format, ...)
{
    if (!program->error_is_fresh)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *advice = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *message = program->error->message;
    program->error->message = g_strconcat(message, "\n    ", advice, NULL);
}

void program_suggest(struct program *program, const char *word)
{
    if (word)
        program_advise(program, "did you mean '%s'?", word);
}

bool program_take_error(struct program *program, GError **error)
{
    if (!program->error)
        return true;
    program->error_is_fresh = false;
    g_propagate_error(error, g_steal_pointer(&program->error));
    return false;
}

static void inherit(struct node *parent, const struct node *child)
{
    if (child) {
        parent->depth = MAX(parent->depth, child->depth + 1);
        parent->size += child->size;
        parent->has_effects |= child->has_effects;
    }
}

struct node *program_node(struct program *program, struct node node)
{
    node.depth = 0;
    node.size = 1;
    node.has_effects = node.kind == NODE_ASSIGN;
    inherit(&node, node.condition);
    inherit(&node, node.left);
    inherit(&node, node.right);
    for (guint i = 0; node.list && i < node.list->len; i++)
        inherit(&node, node.list->pdata[i]);
    if (node.at.source->is_library && program->use.source && node.type)
        node.at = program->use;
    if (node.depth > EXPRESSION_DEPTH_LIMIT)
        program_fail(program, node.at, "D_LIMIT",
                     "this expression is over the limit of %d "
                     "operations in a chain; split it",
                     EXPRESSION_DEPTH_LIMIT);
    if (++program->node_count > NODE_LIMIT || node.size > NODE_LIMIT)
        program_fail(program, node.at, "D_LIMIT",
                     "the script, with its inlines expanded, is over "
                     "the limit of %d operands and operators",
                     NODE_LIMIT);
    return arena_copy(program->arena, &node, sizeof node);
}

const struct type *program_sized_string(struct program *program)
{
    program->string->size = program->options->strsize;
    return program->string;
}
