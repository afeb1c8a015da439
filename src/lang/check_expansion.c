/* Inlines, translators and args[]: each is checked anew where it is used. */
#include "lang/checker.h"
#include "lang/parser.h"

static struct node *expand(struct checker *checker, const struct node *body,
                           const struct binding *bindings, struct location use)
{
    struct program *program = checker->program;
    struct location outer_use = program->use;
    if (!use.source->is_library)
        program->use = use;
    struct node *node = check(&(struct checker){program, checker->clause, bindings}, body);
    program->use = outer_use;
    return node;
}

static struct node *as_declared(struct checker *checker, struct node *value,
                                const struct type *type, const char *tag)
{
    if (value->kind == NODE_TRANSLATE && type_equal(value->type, type))
        return value;
    if (type->kind == TYPE_ARRAY && type_is_text(type) && !type_equal(value->type, type))
        type = checker->program->string;
    struct node *converted = convert_implicitly(checker, checker_settle(checker, value), type);
    if (converted)
        return converted;
    return checker_fail(checker, value->at, tag, "this is %s, but must be %s",
                        checker_type_of(checker, value), type_name(checker->program->arena, type));
}

static const struct binding *bind(struct checker *checker, const struct parameter *parameter,
                                  struct node *value, const struct binding *next)
{
    struct binding binding = {parameter->name, value, next};
    return arena_copy(checker->program->arena, &binding, sizeof binding);
}

struct node *expand_inline(struct checker *checker, const struct definition *definition,
                           const struct node *name, GPtrArray *arguments)
{
    const struct binding *bindings = NULL;
    if (arguments && arguments->len != definition->parameters->len)
        return checker_fail(checker, name->at, "D_PROTO_LEN", "'%s' takes %u subscripts, not %u",
                            name->text, definition->parameters->len, arguments->len);
    for (guint i = 0; arguments && i < arguments->len; i++) {
        const struct parameter *parameter = definition->parameters->pdata[i];
        struct node *value = check(checker, arguments->pdata[i]);
        value = as_declared(checker, value, parameter->type, "D_PROTO_ARG");
        bindings = bind(checker, parameter, value, bindings);
    }
    return as_declared(checker, expand(checker, definition->body, bindings, name->at),
                       definition->type, "D_OP_INCOMPAT");
}

struct node *expand_typed_argument(struct checker *checker, const struct node *index)
{
    struct program *program = checker->program;
    g_autoptr(GError) error = NULL;
    struct typed_argument argument = {0};
    if (!checker->clause->descriptions)
        return checker_fail(checker, index->at, "D_ARGS_NONE", "args[] belongs in a clause");
    if (!program->host.typed_argument(program->host.context, checker->clause,
                                      MIN((uint64_t)index->value, UINT_MAX), &argument, &error))
        return checker_fail(checker, index->at, "D_ARGS_IDX", "%s", error->message);
    const char *text = argument.expression ? argument.expression
                                           : arena_printf(program->arena, "arg%ld", index->value);
    struct node *node = expand(checker, parse_library_expression(program, text), NULL, index->at);
    return argument.type ? convert(checker, node, argument.type) : node;
}

struct node *check_translate(struct checker *checker, const struct node *syntax)
{
    struct node node = *syntax;
    const struct type *output = node.type->kind == TYPE_POINTER ? node.type->base : node.type;
    node.left = convert_array(checker, check_value(checker, syntax->left));
    node.translator = names_find_translator(checker->program, output, node.left->type);
    if (!node.translator)
        return checker_fail(
            checker, node.at, "D_XLATE_NONE", "there is no translator from %s to %s",
            checker_type_of(checker, node.left), type_name(checker->program->arena, output));
    node.left = convert(checker, node.left, node.translator->input.type);
    return checker_node(checker, node);
}

struct node *expand_translation(struct checker *checker, const struct node *translation,
                                const struct member *member, struct location at)
{
    const struct translator *translator = translation->translator;
    const struct node *body = g_hash_table_lookup(translator->members, member->name);
    if (!body)
        return checker_fail(checker, at, "D_XLATE_NOCONV", "the translator to %s gives no '%s'",
                            translator->output->name, member->name);
    const struct binding *input = bind(checker, &translator->input, translation->left, NULL);
    return as_declared(checker, expand(checker, body, input, at), member->type, "D_XLATE_INCOMPAT");
}

struct node *expand_whole_translation(struct checker *checker, const struct node *translation)
{
    struct node whole = *translation;
    whole.list = arena_list(checker->program->arena);
    GPtrArray *members = type_members(whole.type);
    FOR_EACH(struct member, member, members) {
        if (!member->name || !g_hash_table_contains(whole.translator->members, member->name))
            continue;
        struct node part = {.kind = NODE_MEMBER, .at = whole.at, .type = member->type};
        part.member = member;
        part.left =
            checker_settle(checker, expand_translation(checker, translation, member, whole.at));
        g_ptr_array_add(whole.list, checker_node(checker, part));
    }
    return checker_node(checker, whole);
}

/* Stands for a parameter while its definition is checked. */
static const struct binding *bind_placeholder(struct checker *checker,
                                              const struct parameter *parameter,
                                              const struct node *body, const struct binding *next)
{
    struct node placeholder = {.kind = NODE_BUILTIN, .at = body->at, .type = parameter->type};
    return bind(checker, parameter, checker_node(checker, placeholder), next);
}

void check_inline(struct program *program, const struct definition *definition)
{
    struct checker checker = {program, &(struct clause){0}, NULL};
    for (guint i = 0; definition->parameters && i < definition->parameters->len; i++)
        checker.bindings = bind_placeholder(&checker, definition->parameters->pdata[i],
                                            definition->body, checker.bindings);
    as_declared(&checker, check(&checker, definition->body), definition->type, "D_OP_INCOMPAT");
}

void check_translation(struct program *program, const struct translator *translator,
                       const struct member *member, const struct node *value)
{
    struct checker checker = {program, &(struct clause){0}, NULL};
    checker.bindings = bind_placeholder(&checker, &translator->input, value, NULL);
    as_declared(&checker, check(&checker, value), member->type, "D_XLATE_INCOMPAT");
}
