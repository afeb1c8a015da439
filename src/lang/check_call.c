/* Calls of subroutines, actions and aggregating functions. */
#include <string.h>

#include "lang/checker.h"

enum { TRACEMEM_LIMIT = 1 << 16, COUNTER_LIMIT = 256 };

static struct node *check_argument(struct checker *checker, const struct function *function,
                                   unsigned index, char letter, struct node *argument)
{
    const struct type *type = argument->type;
    struct node *converted = NULL;
    const char *wanted = "a string";
    const char *tag = "D_PROTO_ARG";
    switch (letter) {
    case 'i':
        wanted = "an integer";
        converted = type->kind == TYPE_INTEGER ? argument : NULL;
        break;
    case 'v':
        wanted = "an integer or a pointer";
        tag = function->class == AGGREGATING ? "D_AGG_SCALAR" : tag;
        converted = type_is_scalar(type) ? argument : NULL;
        break;
    case 'p':
        wanted = "a pointer";
        converted = convert_implicitly(checker, argument, &type_void_pointer);
        break;
    case 'w':
        wanted = "memory from alloca()";
        converted = type->kind == TYPE_POINTER ? argument : NULL;
        break;
    case 'a':
        wanted = "an aggregation";
        converted = argument->kind == NODE_AGGREGATION ? argument : NULL;
        break;
    case 's':
    case 'S':
        converted = convert_implicitly(checker, argument, checker->program->string);
        break;
    default:
        return argument;
    }
    if (converted)
        return converted;
    struct node *harmless =
        checker_fail(checker, argument->at, tag, "argument %u of %s() must be %s, not %s",
                     index + 1, function->name, wanted, checker_type_of(checker, argument));
    if (g_ascii_tolower(letter) == 's' && type->kind == TYPE_INTEGER)
        program_advise(checker->program, "copyinstr() reads a string at a user address");
    return harmless;
}

static bool check_argument_count(struct checker *checker, const struct node *call)
{
    const char *letters = call->function->parameters;
    size_t least = strcspn(letters, "|*");
    size_t most = strchr(letters, '*') ? SIZE_MAX : strlen(letters) - (letters[least] == '|');
    size_t count = call->list->len;
    if (count >= least && count <= most)
        return true;
    size_t bound = count < least ? least : most;
    const char *kind = least == most ? "" : count < least ? "at least " : "at most ";
    return program_fail(checker->program, call->at, "D_PROTO_LEN",
                        "%s() takes %s%zu argument%s, not %zu", call->function->name, kind, bound,
                        bound == 1 ? "" : "s", count);
}

static void check_arguments(struct checker *checker, struct node *call)
{
    const struct function *function = call->function;
    guint index = 0;
    for (const char *letter = function->parameters; *letter && *letter != '*'; letter++) {
        if (*letter == '|')
            continue;
        if (index < call->list->len)
            call->list->pdata[index] =
                check_argument(checker, function, index, *letter, call->list->pdata[index]);
        else if (*letter == 'i')
            g_ptr_array_add(call->list,
                            checker_integer(checker, call->at, &type_long, function->omitted));
        index++;
    }
}

static int64_t constant_argument(struct checker *checker, const struct node *call, unsigned index,
                                 int64_t least, int64_t most, const char *tag)
{
    const struct node *argument = call->list->pdata[index];
    if (argument->kind != NODE_INTEGER || argument->value < least || argument->value > most)
        checker_fail(checker, argument->at, tag, "this must be a constant from %ld to %ld", least,
                     most);
    return argument->value;
}

static void check_trace(struct checker *checker, const struct node *value)
{
    if (value->kind == NODE_AGGREGATION) {
        checker_fail(checker, value->at, "D_TRACE_DYN", "an aggregation cannot be traced");
        program_suggest(checker->program, "printa");
    } else if (!type_is_complete(value->type)) {
        checker_fail(checker, value->at, "D_TRACE_VOID", "this has no value to trace");
    }
}

static void check_print(struct checker *checker, struct node *call)
{
    struct node *value = call->list->pdata[0];
    if (type_is_record(value->type) || value->type->kind == TYPE_ARRAY)
        return;
    if (value->type->kind != TYPE_POINTER)
        checker_fail(checker, value->at, "D_PROTO_ARG",
                     "print() takes a pointer, struct or array, not %s",
                     checker_type_of(checker, value));
    else if (!type_is_complete(value->type->base) || type_size(value->type->base) == 0)
        checker_fail(checker, value->at, "D_PRINT_SIZE", "%s points to nothing to print",
                     checker_type_of(checker, value));
}

static void check_tracemem(struct checker *checker, struct node *call)
{
    struct node *address = call->list->pdata[0];
    enum type_kind kind = address->type->kind;
    if (!type_is_scalar(address->type) && kind != TYPE_ARRAY && kind != TYPE_STRING)
        checker_fail(checker, address->at, "D_TRACEMEM_ADDR", "%s is not an address",
                     checker_type_of(checker, address));
    call->list->pdata[0] = convert(checker, address, &type_void_pointer);
    constant_argument(checker, call, 1, 1, TRACEMEM_LIMIT, "D_TRACEMEM_SIZE");
}

static void check_scratch(struct checker *checker, const struct node *size)
{
    int64_t available = checker->program->options->scratchsize;
    if (size->kind == NODE_INTEGER && (uint64_t)size->value > (uint64_t)available) {
        checker_fail(checker, size->at, "D_ALLOCA_SIZE", "a clause has %ld bytes of scratch memory",
                     available);
        program_advise(checker->program, "-x scratchsize gives it more");
    }
}

static void check_inet_ntoa6(struct checker *checker, const struct node *call)
{
    const struct node *address = call->list->pdata[0];
    const struct type *type = address->kind == NODE_CONVERT ? address->left->type : address->type;
    if (type->base && type->base->kind != TYPE_VOID && type_size(type->base) != 16 &&
        !type_is_text(type))
        checker_fail(checker, address->at, "D_PROTO_ARG", "inet_ntoa6() takes a struct in6_addr *");
    constant_argument(checker, call, 1, INT32_MIN, INT32_MAX, "D_PROTO_ARG");
}

static void check_stack(struct checker *checker, struct node *call)
{
    const struct options *options = checker->program->options;
    int64_t frames = constant_argument(checker, call, 0, 0, STACK_FRAME_LIMIT, "D_STACK_SIZE");
    if (frames == 0)
        frames = call->type->is_user ? options->ustackframes : options->stackframes;
    call->value = MIN(frames, options->maxframes);
    int64_t *deepest = call->type->is_user ? &checker->program->deepest_user_stack
                                           : &checker->program->deepest_kernel_stack;
    *deepest = MAX(*deepest, call->value);
}

static int64_t counter_index(struct program *program, struct node *event)
{
    FOR_EACH(struct node, known, program->counters)
        if (strcmp(known->text, event->text) == 0)
            return known_index;
    if (program->counters->len == COUNTER_LIMIT)
        program_fail(program, event->at, "D_LIMIT", "cpcread() is over the limit of %d events",
                     COUNTER_LIMIT);
    g_ptr_array_add(program->counters, event);
    return program->counters->len - 1;
}

static void check_particulars(struct checker *checker, struct node *call)
{
    struct node *first = call->list->len ? call->list->pdata[0] : NULL;
    switch (first ? call->function->id : FUNCTION_PLAIN) {
    case FUNCTION_PRINTF:
    case FUNCTION_SYSTEM:
    case FUNCTION_FREOPEN:
        check_printf(checker, call);
        break;
    case FUNCTION_TRACE:
        check_trace(checker, first);
        break;
    case FUNCTION_PRINT:
        check_print(checker, call);
        break;
    case FUNCTION_TRACEMEM:
        check_tracemem(checker, call);
        break;
    case FUNCTION_ALLOCA:
    case FUNCTION_COPYIN:
        check_scratch(checker, call->list->pdata[call->list->len - 1]);
        break;
    case FUNCTION_INET_NTOA6:
        check_inet_ntoa6(checker, call);
        break;
    case FUNCTION_STACK:
    case FUNCTION_USTACK:
        check_stack(checker, call);
        break;
    case FUNCTION_CPCREAD:
        if (first->kind != NODE_STRING)
            checker_fail(checker, first->at, "D_PROTO_ARG", "the event must be a string constant");
        else
            call->value = counter_index(checker->program, first);
        break;
    default:
        break;
    }
}

static struct node *finish_call(struct checker *checker, struct node call)
{
    const struct function *function = call.function;
    call.type = function->result ? function->result : checker->program->string;
    if (function->class == DESTRUCTIVE_ACTION && !checker->program->options->destructive) {
        checker_fail(checker, call.at, "D_DESTRUCTIVE", "%s() changes the system", function->name);
        program_advise(checker->program, "allow that with -w");
    }
    if (check_argument_count(checker, &call))
        check_arguments(checker, &call);
    if (!checker->program->error)
        check_particulars(checker, &call);
    if (checker->program->error)
        return checker_integer(checker, call.at, &type_int, 0);
    checker->clause->functions |= UINT64_C(1) << function->id;
    return checker_node(checker, call);
}

struct node *check_call(struct checker *checker, const struct node *syntax)
{
    struct node call = {.kind = NODE_CALL, .at = syntax->at};
    call.function = function_find(syntax->text);
    if (!call.function) {
        struct suggestion suggestion = {.word = syntax->text};
        functions_suggest(&suggestion);
        struct node *harmless = checker_fail(checker, call.at, "D_FUNC_UNDEF",
                                             "there is no function '%s'", syntax->text);
        program_suggest(checker->program, suggestion.best);
        return harmless;
    }
    call.list = arena_list(checker->program->arena);
    FOR_EACH(struct node, argument, syntax->list)
        g_ptr_array_add(call.list, check_value(checker, argument));
    return finish_call(checker, call);
}

struct node *checker_call(struct checker *checker, const char *name, struct node *first,
                          struct node *second)
{
    struct node call = {.kind = NODE_CALL, .at = first->at, .function = function_find(name)};
    call.list = arena_list(checker->program->arena);
    g_ptr_array_add(call.list, first);
    if (second)
        g_ptr_array_add(call.list, second);
    return finish_call(checker, call);
}
