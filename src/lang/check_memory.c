/* Pointers, arrays, members and sizes. */
#include <string.h>

#include "lang/checker.h"

struct node *check_dereference(struct checker *checker, struct node *pointer, struct location at)
{
    if (pointer->kind == NODE_TRANSLATE && pointer->type->kind == TYPE_POINTER) {
        struct node translation = *pointer;
        translation.type = pointer->type->base;
        return checker_node(checker, translation);
    }
    if (pointer->type->kind == TYPE_STRING)
        pointer = convert(checker, pointer, type_pointer(checker->program->arena, &type_char));
    pointer = convert_array(checker, pointer);
    if (pointer->type->kind != TYPE_POINTER)
        return checker_fail(checker, at, "D_DEREF_NONPTR", "%s is not a pointer",
                            checker_type_of(checker, pointer));
    const struct type *type = pointer->type->base;
    if (type->kind == TYPE_STRING)
        type = program_sized_string(checker->program);
    if (!type_is_complete(type))
        return checker_fail(checker, at,
                            type->kind == TYPE_VOID ? "D_DEREF_VOID" : "D_OP_INCOMPLETE",
                            "what %s points to is not known", checker_type_of(checker, pointer));
    return checker_node(
        checker, (struct node){.kind = NODE_DEREFERENCE, .at = at, .type = type, .left = pointer});
}

static bool has_bounds(const struct node *array)
{
    const struct node *owner = array->kind == NODE_MEMBER ? array->left : NULL;
    /* The kernel ends some structs with an array of one that really holds more. */
    return array->type->count > (owner && owner->type->record->kernel_id ? 1 : 0);
}

struct node *check_element(struct checker *checker, const struct node *syntax)
{
    if (node_names_aggregation(syntax))
        return checker_fail(checker, syntax->at, "D_AGG_NULL",
                            "an aggregation cannot be read; it is assigned to, and printed");
    struct node node = {.kind = NODE_ELEMENT, .at = syntax->at};
    node.left = check_value(checker, syntax->left);
    node.right = check_value(checker, syntax->list->pdata[0]);
    enum type_kind kind = node.left->type->kind;
    if (kind != TYPE_POINTER && kind != TYPE_ARRAY && kind != TYPE_STRING)
        return checker_fail(checker, node.at, "D_DEREF_NONPTR", "%s has no elements",
                            checker_type_of(checker, node.left));
    if (syntax->list->len != 1 || node.right->type->kind != TYPE_INTEGER)
        return checker_fail(checker, node.right->at, "D_ARR_BADREF",
                            "%s takes one integer as its subscript",
                            checker_type_of(checker, node.left));
    if (kind == TYPE_POINTER)
        return check_dereference(
            checker, check_binary(checker, OP_ADD, node.left, node.right, node.at), node.at);

    if (kind == TYPE_ARRAY && has_bounds(node.left)) {
        node.value = (int64_t)node.left->type->count;
        if (node.right->kind == NODE_INTEGER && (uint64_t)node.right->value >= (uint64_t)node.value)
            return checker_fail(checker, node.right->at, "D_ARR_BOUNDS",
                                "index %ld is outside this array of %ld", node.right->value,
                                node.value);
    }
    node.type = kind == TYPE_ARRAY ? node.left->type->base : &type_char;
    return checker_node(checker, node);
}

static void suggest_members(struct suggestion *suggestion, const struct type *type)
{
    GPtrArray *members = type_members(type);
    FOR_EACH(struct member, member, members) {
        if (member->name)
            suggestion_consider(suggestion, member->name);
        else if (type_is_record(member->type))
            suggest_members(suggestion, member->type);
    }
}

static struct node *check_owner(struct checker *checker, const struct node *syntax)
{
    struct node *owner = check(checker, syntax->left);
    const struct type *type = owner->type;
    bool is_arrow = syntax->kind == NODE_ARROW;
    bool points = type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
    if (is_arrow == points && type_is_record(points ? type->base : type))
        return is_arrow ? check_dereference(checker, owner, syntax->at) : owner;
    struct node *harmless =
        checker_fail(checker, syntax->at, is_arrow && !points ? "D_OP_PTR" : "D_OP_SOU",
                     "%s is not %s struct or union", checker_type_of(checker, owner),
                     is_arrow ? "a pointer to a" : "a");
    if (type_is_record(points ? type->base : type))
        program_suggest(checker->program, is_arrow ? "." : "->");
    return harmless;
}

struct node *check_member(struct checker *checker, const struct node *syntax)
{
    struct node *owner = check_owner(checker, syntax);
    struct member *member = ARENA_NEW(checker->program->arena, struct member);
    if (!type_is_record(owner->type))
        return owner;
    if (!type_find_member(owner->type, syntax->text, member)) {
        struct suggestion suggestion = {.word = syntax->text};
        suggest_members(&suggestion, owner->type);
        struct node *harmless =
            checker_fail(checker, syntax->at, "D_TYPE_MEMBER", "%s has no member '%s'",
                         owner->type->name, syntax->text);
        program_suggest(checker->program, suggestion.best);
        return harmless;
    }
    if (owner->kind == NODE_TRANSLATE)
        return expand_translation(checker, owner, member, syntax->at);
    return checker_node(checker, (struct node){.kind = NODE_MEMBER,
                                               .at = syntax->at,
                                               .type = member->type,
                                               .left = owner,
                                               .member = member});
}

static struct node *kernel_symbol_address(struct checker *checker, const struct node *syntax)
{
    struct program *program = checker->program;
    g_autoptr(GError) error = NULL;
    uint64_t address;
    if (!program->host.kernel_address(program->host.context, syntax->text, &address, &error))
        return checker_fail(checker, syntax->at, "D_IDENT_UNDEF", "%s", error->message);
    const struct type *type = g_hash_table_lookup(program->names->externs, syntax->text);
    type = type ? type : kernel_type_of_symbol(program->kernel, syntax->text);
    return checker_integer(checker, syntax->at,
                           type_pointer(program->arena, type ? type : &type_void),
                           (int64_t)address);
}

struct node *check_address(struct checker *checker, const struct node *syntax)
{
    struct node node = *syntax;
    if (syntax->left->kind == NODE_KERNEL_SYMBOL)
        return kernel_symbol_address(checker, syntax->left);
    node.left = check_value(checker, syntax->left);
    node.type = type_pointer(checker->program->arena, node.left->type);
    const struct node *root = node.left;
    while (root->kind == NODE_MEMBER || root->kind == NODE_ELEMENT)
        root = root->left;
    if (node.left->kind == NODE_MEMBER && node.left->member->bit_size)
        return checker_fail(checker, node.at, "D_ADDROF_BITFIELD", "a bit-field has no address");
    if (node.left->kind == NODE_VARIABLE || root->kind == NODE_AGGREGATION ||
        (root->kind == NODE_VARIABLE && root->list))
        return checker_fail(checker, node.at, "D_ADDROF_VAR", "a D variable has no address");
    if (root->kind != NODE_VARIABLE && root->kind != NODE_DEREFERENCE)
        return checker_fail(checker, node.at, "D_ADDROF_LVAL", "this has no address");
    if (node.left->kind == NODE_DEREFERENCE)
        return convert(checker, node.left->left, node.type);
    return checker_node(checker, node);
}

struct node *check_sizeof(struct checker *checker, const struct node *syntax)
{
    struct checker unevaluated = {checker->program, &(struct clause){0}, checker->bindings};
    unevaluated.clause->descriptions = checker->clause->descriptions;
    unevaluated.clause->index = checker->clause->index;
    const struct node *operand = syntax->left ? check(&unevaluated, syntax->left) : syntax;
    const struct type *type = operand->type;
    if (operand->kind == NODE_STRING)
        return checker_integer(checker, syntax->at, &type_ulong,
                               (int64_t)strlen(operand->text) + 1);
    if (operand->kind == NODE_MEMBER && operand->member->bit_size)
        return checker_fail(checker, syntax->at, "D_SIZEOF_BITFIELD",
                            "a bit-field has no size in bytes");
    if (!type_is_complete(type) || type->kind == TYPE_STACK)
        return checker_fail(checker, syntax->at, "D_SIZEOF_TYPE", "%s has no size",
                            type_name(checker->program->arena, type));
    if (type->kind == TYPE_STRING)
        type = program_sized_string(checker->program);
    return checker_integer(checker, syntax->at, &type_ulong, (int64_t)type_size(type));
}

struct node *check_kernel_symbol(struct checker *checker, const struct node *syntax)
{
    struct node *address = kernel_symbol_address(checker, syntax);
    if (address->type->kind != TYPE_POINTER || address->type->base->kind == TYPE_FUNCTION)
        return address;
    if (address->type->base->kind != TYPE_VOID)
        return check_dereference(checker, address, syntax->at);
    struct node *harmless = checker_fail(checker, syntax->at, "D_SYM_NOTYPES",
                                         "the kernel does not tell the type of `%s", syntax->text);
    program_advise(checker->program, "declare it, as in: extern unsigned long %s;", syntax->text);
    return harmless;
}
