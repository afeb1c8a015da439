/* Names, associative arrays and assignment. */
#include "lang/checker.h"

#ifdef __x86_64__
enum { USER_REGISTER_COUNT = 21 };
#else
enum { USER_REGISTER_COUNT = 34 };
#endif

static struct node *bound_value(struct checker *checker, const struct node *name)
{
    for (const struct binding *binding = checker->bindings; binding; binding = binding->next)
        if (name->scope == SCOPE_GLOBAL && g_strcmp0(binding->name, name->text) == 0)
            return binding->value;
    return NULL;
}

static const struct definition *definition_of(struct checker *checker, const struct node *syntax)
{
    if (syntax->kind != NODE_NAME || bound_value(checker, syntax))
        return NULL;
    return names_find(checker->program, syntax->scope, syntax->text);
}

static struct node *use_variable(struct checker *checker, struct variable *variable,
                                 GPtrArray *keys, struct location at)
{
    struct clause *clause = checker->clause;
    variable->is_used = true;
    if (variable->scope == SCOPE_CLAUSE && clause->locals)
        g_hash_table_add(clause->locals, variable);
    return checker_node(checker, (struct node){.kind = NODE_VARIABLE,
                                               .at = at,
                                               .type = variable->type,
                                               .variable = variable,
                                               .list = keys});
}

static struct node *use_builtin(struct checker *checker, enum builtin builtin, int64_t value,
                                const struct type *type, struct location at)
{
    checker->clause->builtins |= 1U << builtin;
    if (builtin == BUILTIN_ARGUMENT)
        checker->clause->arguments |= 1U << value;
    return checker_node(
        checker,
        (struct node){
            .kind = NODE_BUILTIN, .at = at, .type = type, .builtin = builtin, .value = value});
}

static struct node *check_unknown_name(struct checker *checker, const struct node *syntax)
{
    struct program *program = checker->program;
    int64_t value;
    if (syntax->scope == SCOPE_GLOBAL && !program->is_guessing &&
        kernel_enumerator(program->kernel, syntax->text, &value))
        return checker_integer(checker, syntax->at, value == (int)value ? &type_int : &type_long,
                               value);
    struct node *harmless =
        checker_fail(checker, syntax->at, "D_IDENT_UNDEF", "'%s%s' is not defined",
                     scope_prefix(syntax->scope), syntax->text);
    const char *similar = names_suggest(program, syntax->scope, syntax->text);
    if (function_find(syntax->text) && syntax->scope == SCOPE_GLOBAL)
        program_advise(program, "did you mean to call %s()?", syntax->text);
    else if (similar)
        program_suggest(program, similar);
    else
        program_advise(program, "declare it, or assign to it in an earlier clause");
    return harmless;
}

struct node *check_name(struct checker *checker, const struct node *syntax)
{
    struct node *bound = bound_value(checker, syntax);
    const struct definition *definition = definition_of(checker, syntax);
    if (!definition)
        return bound ? bound : check_unknown_name(checker, syntax);
    if (definition->meaning == MEANS_TYPE)
        return checker_fail(checker, syntax->at, "D_SYNTAX", "'%s' is a type, not a value",
                            syntax->text);
    if (definition->parameters || definition->type->kind == TYPE_VOID ||
        (definition->variable && definition->variable->keys))
        return checker_fail(checker, syntax->at, "D_IDENT_BADREF", "'%s%s' needs a subscript",
                            scope_prefix(syntax->scope), syntax->text);
    if (definition->variable)
        return use_variable(checker, definition->variable, NULL, syntax->at);
    switch (definition->meaning) {
    case MEANS_INLINE:
        return expand_inline(checker, definition, syntax, NULL);
    case MEANS_BUILTIN:
        return use_builtin(checker, definition->builtin, definition->value, definition->type,
                           syntax->at);
    default:
        return checker_integer(checker, syntax->at, definition->type, definition->value);
    }
}

GPtrArray *check_keys(struct checker *checker, GPtrArray *syntax, bool for_aggregation)
{
    GPtrArray *keys = arena_list(checker->program->arena);
    FOR_EACH(struct node, each, syntax) {
        struct node *key = check(checker, each);
        enum type_kind kind = key->type->kind;
        bool only_shown = kind == TYPE_STACK || kind == TYPE_SYMBOL;
        if (!type_is_complete(key->type) || kind == TYPE_FLOAT ||
            (only_shown && !for_aggregation) ||
            (key->kind == NODE_TRANSLATE && kind == TYPE_POINTER))
            key = checker_fail(checker, each->at, "D_KEY_TYPE", "%s cannot be a key",
                               checker_type_of(checker, key));
        else if (kind == TYPE_ARRAY && type_is_text(key->type))
            key = convert(checker, key, checker->program->string);
        g_ptr_array_add(keys, checker_settle(checker, key));
    }
    return keys;
}

GPtrArray *checker_key_types(struct checker *checker, GPtrArray *keys)
{
    GPtrArray *types = arena_list(checker->program->arena);
    FOR_EACH(struct node, key, keys)
        g_ptr_array_add(types, (void *)key->type);
    return types;
}

void checker_match_keys(struct checker *checker, GPtrArray *keys, GPtrArray *types,
                        const struct node *owner)
{
    if (keys->len != types->len) {
        checker_fail(checker, owner->at, "D_PROTO_LEN", "'%s' has %u key%s elsewhere, but %u here",
                     owner->text, types->len, types->len == 1 ? "" : "s", keys->len);
        return;
    }
    FOR_EACH(struct node, key, keys) {
        const struct type *type = types->pdata[key_index];
        /* Integer keys keep all their bits, so that different values never meet. */
        if (type->kind == TYPE_INTEGER && key->type->kind == TYPE_INTEGER)
            continue;
        struct node *converted = convert_implicitly(checker, key, type);
        keys->pdata[key_index] =
            converted ? converted
                      : checker_fail(checker, key->at, "D_PROTO_ARG",
                                     "key %u of '%s' is %s elsewhere, but %s here", key_index + 1,
                                     owner->text, type_name(checker->program->arena, type),
                                     checker_type_of(checker, key));
    }
}

static struct node *check_builtin_array(struct checker *checker, const struct node *syntax,
                                        enum builtin builtin)
{
    struct node *index = check_value(checker, syntax->list->pdata[0]);
    if (syntax->list->len != 1 || index->kind != NODE_INTEGER)
        return checker_fail(checker, index->at, "D_PROTO_ARG", "%s[] takes one integer constant",
                            syntax->left->text);
    if (builtin == BUILTIN_ARGUMENT)
        return expand_typed_argument(checker, index);
    if ((uint64_t)index->value >= USER_REGISTER_COUNT)
        return checker_fail(checker, index->at, "D_REGS_IDX", "there is no register %ld",
                            index->value);
    return use_builtin(checker, builtin, index->value, &type_ulong, syntax->at);
}

struct node *check_subscript(struct checker *checker, const struct node *syntax)
{
    const struct definition *definition = definition_of(checker, syntax->left);
    if (!definition)
        return check_element(checker, syntax);
    if (definition->parameters)
        return expand_inline(checker, definition, syntax->left, syntax->list);
    if (definition->meaning == MEANS_BUILTIN && definition->type->kind == TYPE_VOID)
        return check_builtin_array(checker, syntax, definition->builtin);
    if (!definition->variable || !definition->variable->keys)
        return check_element(checker, syntax);
    GPtrArray *keys = check_keys(checker, syntax->list, false);
    checker_match_keys(checker, keys, definition->variable->keys, syntax->left);
    return use_variable(checker, definition->variable, keys, syntax->at);
}

static const struct type *type_for_new_variable(struct checker *checker, struct node *value)
{
    const struct type *type = value->type;
    if (type->kind == TYPE_ARRAY)
        return type_is_text(type) ? checker->program->string : convert_array(checker, value)->type;
    if (type_is_complete(type) && type->kind != TYPE_STACK && type->kind != TYPE_SYMBOL)
        return type;
    return checker_fail(checker, value->at, "D_OP_INCOMPAT", "a variable cannot hold %s",
                        checker_type_of(checker, value))
        ->type;
}

/* The first assignment to a name declares it. `value` is NULL when it adds to it or the like. */
static struct node *check_target(struct checker *checker, const struct node *syntax,
                                 struct node *value)
{
    const struct node *name = syntax->kind == NODE_SUBSCRIPT ? syntax->left : syntax;
    if (name->kind != NODE_NAME || bound_value(checker, name) || checker->program->error)
        return check(checker, syntax);
    const struct definition *definition = definition_of(checker, name);
    if (definition && definition->meaning == MEANS_BUILTIN)
        return checker_fail(checker, name->at, "D_OP_WRITE", "'%s' is built in and cannot change",
                            name->text);
    if (definition)
        return check(checker, syntax);

    GPtrArray *keys = name == syntax ? NULL : check_keys(checker, syntax->list, false);
    const struct type *type = value ? type_for_new_variable(checker, value) : &type_long;
    struct variable *variable =
        names_define_variable(checker->program, name->scope, name->text, type,
                              keys ? checker_key_types(checker, keys) : NULL, name->at);
    return use_variable(checker, variable, keys, syntax->at);
}

static bool is_assignable(const struct node *node)
{
    if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        return node->left->type->kind != TYPE_STRING && is_assignable(node->left);
    return node->kind == NODE_VARIABLE || node->kind == NODE_DEREFERENCE;
}

static struct node *assigned_value(struct checker *checker, const struct node *target,
                                   struct node *value, struct location at)
{
    const struct type *type = target->type;
    if (type->kind == TYPE_ARRAY && type_is_text(type))
        type = checker->program->string;
    else if (type->kind == TYPE_ARRAY)
        return checker_fail(checker, at, "D_OP_ARRFUN", "an array is assigned element by element");
    if (type_is_record(type) && node_is_null(value) && target->kind == NODE_VARIABLE)
        return convert(checker, value, type);
    struct node *converted = convert_implicitly(checker, value, type);
    if (converted)
        return converted;
    struct node *harmless =
        checker_fail(checker, at, "D_OP_INCOMPAT", "%s cannot be assigned to %s",
                     checker_type_of(checker, value), checker_type_of(checker, target));
    if (target->kind == NODE_VARIABLE)
        program_advise(checker->program, "'%s' has the type of its declaration or first value",
                       target->variable->name);
    return harmless;
}

/* `a op= b` has the types of `a op b`, so that is checked and then taken apart. */
static void check_compound(struct checker *checker, struct node *node)
{
    if (!type_is_scalar(node->left->type)) {
        checker_fail(checker, node->at, "D_OP_SCALAR", "this needs an integer or a pointer, not %s",
                     checker_type_of(checker, node->left));
        return;
    }
    struct node *result = check_binary(checker, node->op, node->left, node->right, node->at);
    if (result->kind != NODE_BINARY || result->type->kind != node->left->type->kind) {
        checker_fail(checker, node->at, "D_OP_INCOMPAT", "%s cannot be assigned to %s",
                     checker_type_of(checker, result), checker_type_of(checker, node->left));
        return;
    }
    node->right = result->right;
    node->operation_type = result->type;
}

struct node *check_assignment(struct checker *checker, const struct node *syntax)
{
    if (node_names_aggregation(syntax->left))
        return checker_fail(checker, syntax->at, "D_AGG_FUNC",
                            "an aggregation is assigned with =, in a statement of its own");
    struct node node = *syntax;
    if (node.op == OP_NONE) {
        node.right = check_value(checker, syntax->right);
        node.left = check_target(checker, syntax->left, node.right);
    } else {
        node.left = check_target(checker, syntax->left, NULL);
        node.right = check_value(checker, syntax->right);
    }
    if (!is_assignable(node.left))
        return checker_fail(checker, syntax->left->at, "D_OP_LVAL", "this cannot be assigned to");
    if (node.op == OP_NONE)
        node.right = assigned_value(checker, node.left, node.right, node.at);
    else
        check_compound(checker, &node);
    node.type = node.op == OP_NONE ? node.right->type : node.left->type;
    return checker_node(checker, node);
}
