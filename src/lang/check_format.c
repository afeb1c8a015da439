/* Formats against their arguments. */
#include <string.h>

#include "lang/checker.h"

static const char *wanted_by(char letter, const struct type *type)
{
    if (strchr("sS", letter))
        return type_is_text(type) || type->kind == TYPE_SYMBOL ? NULL : "a string";
    if (strchr("eEfgG", letter))
        return type->kind == TYPE_FLOAT ? NULL : "a floating-point value";
    if (letter == 'k')
        return type->kind == TYPE_STACK ? NULL : "a stack";
    if (letter == 'A')
        return type->kind == TYPE_SYMBOL ? NULL : "a symbol such as uaddr(ADDRESS)";
    if (letter == 'a' && type->kind == TYPE_SYMBOL)
        return NULL;
    return type_is_scalar(type) ? NULL : "an integer or a pointer";
}

static void check_conversion(struct checker *checker, char letter, const struct type *type,
                             struct location at)
{
    const char *wanted = wanted_by(letter, type);
    if (!wanted)
        return;
    checker_fail(checker, at, "D_PRINTF_ARG_TYPE", "%%%c takes %s, not %s", letter, wanted,
                 type_name(checker->program->arena, type));
    if (letter == 's' && type->kind == TYPE_INTEGER)
        program_advise(checker->program, "use %%d, or copyinstr() for a string at a user address");
}

static bool parse_format(struct checker *checker, struct node *call)
{
    const struct node *text = call->list->pdata[0];
    g_autoptr(GError) error = NULL;
    if (text->kind != NODE_STRING)
        return program_fail(checker->program, text->at, "D_PRINTF_ARG_FMT",
                            "the format must be a string constant");
    if (!*text->text && call->function->id != FUNCTION_FREOPEN)
        return program_fail(checker->program, text->at, "D_PRINTF_FMT_EMPTY",
                            "the format is empty");
    call->format = format_parse(checker->program->arena, text->text, &error);
    if (!call->format)
        return program_fail(checker->program, text->at, "D_SYNTAX", "%s", error->message);
    g_ptr_array_remove_index(call->list, 0);
    return true;
}

/* Checks the values that a conversion's * and .* take, and moves `next` past them. */
static void check_amounts(struct checker *checker, const struct conversion *conversion,
                          GPtrArray *types, guint *next, struct location at)
{
    int stars = (conversion->width == FORMAT_FROM_ARGUMENT) +
                (conversion->precision == FORMAT_FROM_ARGUMENT);
    for (; stars > 0; stars--, ++*next) {
        if (*next >= types->len)
            checker_fail(checker, at, "D_PRINTF_DYN_PROTO",
                         "no value is left for a * in the format");
        else if (((const struct type *)types->pdata[*next])->kind != TYPE_INTEGER)
            checker_fail(checker, at, "D_PRINTF_DYN_TYPE", "a * in the format takes an integer");
    }
}

void check_printf(struct checker *checker, struct node *call)
{
    if (!parse_format(checker, call))
        return;
    GPtrArray *types = checker_key_types(checker, call->list);
    guint next = 0;
    for (const struct conversion *conversion = call->format->conversions;
         conversion->letter && !checker->program->error; conversion++, next++) {
        if (conversion->takes_aggregation)
            checker_fail(checker, call->at, "D_PRINTF_AGG_CONV", "%%@ belongs in printa()");
        check_amounts(checker, conversion, types, &next, call->at);
        if (next >= types->len) {
            checker_fail(checker, call->at, "D_PRINTF_ARG_PROTO",
                         "no argument is left for the format's %%%c", conversion->letter);
            return;
        }
        struct node *argument = call->list->pdata[next];
        if (conversion->letter == 'A' && type_is_scalar(argument->type))
            argument = checker_call(checker, "uaddr", argument, NULL);
        check_conversion(checker, conversion->letter, argument->type, argument->at);
        if (strchr("sS", conversion->letter) && type_is_text(argument->type))
            argument = convert(checker, argument, checker->program->string);
        call->list->pdata[next] = argument;
    }
    if (next < types->len)
        checker_fail(checker, ((struct node *)call->list->pdata[next])->at, "D_PRINTF_ARG_EXTRA",
                     "the format has no conversion for this argument");
}

static bool same_keys(GPtrArray *these, GPtrArray *those)
{
    FOR_EACH(const struct type, type, these) {
        const struct type *other = those->pdata[type_index];
        if (!type_equal(type, other) && !(type_is_scalar(type) && type_is_scalar(other)))
            return false;
    }
    return true;
}

static bool check_printed_aggregations(struct checker *checker, const struct node *call)
{
    struct program *program = checker->program;
    if (call->list->len == 0)
        return program_fail(program, call->at, "D_PRINTA_PROTO", "printa() needs an aggregation");
    const struct node *first = call->list->pdata[0];
    FOR_EACH(struct node, each, call->list) {
        if (each->kind != NODE_AGGREGATION)
            return program_fail(program, each->at, "D_PRINTA_AGGARG",
                                "printa() takes aggregations, not %s",
                                checker_type_of(checker, each));
        GPtrArray *keys = first->aggregation->keys;
        if (each->aggregation->keys->len != keys->len || !same_keys(keys, each->aggregation->keys))
            return program_fail(program, each->at,
                                each->aggregation->keys->len != keys->len ? "D_PRINTA_AGGKEY"
                                                                          : "D_PRINTA_AGGPROTO",
                                "%s and %s have different keys, so they cannot share rows",
                                first->aggregation->name, each->aggregation->name);
    }
    return true;
}

void check_printa(struct checker *checker, struct node *call)
{
    const struct node *first = call->list->pdata[0];
    if ((first->type->kind == TYPE_STRING && !parse_format(checker, call)) ||
        !check_printed_aggregations(checker, call) || !call->format)
        return;
    first = call->list->pdata[0];
    GPtrArray *keys = first->aggregation->keys;
    guint next = 0;
    for (const struct conversion *conversion = call->format->conversions; conversion->letter;
         conversion++) {
        check_amounts(checker, conversion, keys, &next, call->at);
        if (conversion->takes_aggregation) {
            check_conversion(checker, conversion->letter, &type_long, call->at);
        } else if (next < keys->len) {
            check_conversion(checker, conversion->letter, keys->pdata[next++], call->at);
        } else {
            checker_fail(checker, call->at, "D_PRINTF_ARG_PROTO",
                         "%s has no key left for the format's %%%c", first->aggregation->name,
                         conversion->letter);
            program_advise(checker->program, "%%@%c prints the value", conversion->letter);
        }
    }
}
