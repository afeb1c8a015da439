#include "lang/functions.h"

#include <string.h>

#include "lang/types.h"

static const struct type kernel_stack = {.kind = TYPE_STACK, .name = "stack"};
static const struct type user_stack = {.kind = TYPE_STACK, .name = "ustack", .is_user = true};

#define SYMBOL(spelling, user, shown)                                                            \
    {                                                                                            \
        .kind = TYPE_SYMBOL, .name = (spelling), .size = 8, .is_user = (user), .detail = (shown) \
    }

static const struct type kernel_module = SYMBOL("mod", false, SYMBOL_MODULE);
static const struct type kernel_function = SYMBOL("func", false, SYMBOL_FUNCTION);
static const struct type user_module = SYMBOL("umod", true, SYMBOL_MODULE);
static const struct type user_function = SYMBOL("ufunc", true, SYMBOL_FUNCTION);
static const struct type user_address = SYMBOL("uaddr", true, SYMBOL_ADDRESS);
static const struct type user_line = SYMBOL("uline", true, SYMBOL_LINE);

static const struct function functions[] = {
    {"avg", FUNCTION_AVG, AGGREGATING, "v", &type_void, 0},
    {"count", FUNCTION_COUNT, AGGREGATING, "", &type_void, 0},
    {"llquantize", FUNCTION_LLQUANTIZE, AGGREGATING, "viiii|i", &type_void, 1},
    {"lquantize", FUNCTION_LQUANTIZE, AGGREGATING, "vii|ii", &type_void, 1},
    {"max", FUNCTION_MAX, AGGREGATING, "v", &type_void, 0},
    {"min", FUNCTION_MIN, AGGREGATING, "v", &type_void, 0},
    {"quantize", FUNCTION_QUANTIZE, AGGREGATING, "v|i", &type_void, 1},
    {"stddev", FUNCTION_STDDEV, AGGREGATING, "v", &type_void, 0},
    {"sum", FUNCTION_SUM, AGGREGATING, "v", &type_void, 0},

    {"clear", FUNCTION_CLEAR, RECORDING_ACTION, "a", &type_void, 0},
    {"commit", FUNCTION_COMMIT, ACTION, "i", &type_void, 0},
    {"denormalize", FUNCTION_DENORMALIZE, RECORDING_ACTION, "a", &type_void, 0},
    {"discard", FUNCTION_DISCARD, ACTION, "i", &type_void, 0},
    {"exit", FUNCTION_EXIT, RECORDING_ACTION, "i", &type_void, 0},
    {"freopen", FUNCTION_FREOPEN, DESTRUCTIVE_ACTION, "s*", &type_void, 0},
    {"ftruncate", FUNCTION_FTRUNCATE, RECORDING_ACTION, "", &type_void, 0},
    {"normalize", FUNCTION_NORMALIZE, RECORDING_ACTION, "ai", &type_void, 0},
    {"print", FUNCTION_PRINT, RECORDING_ACTION, "x", &type_void, 0},
    {"printa", FUNCTION_PRINTA, RECORDING_ACTION, "x*", &type_void, 0},
    {"printf", FUNCTION_PRINTF, RECORDING_ACTION, "s*", &type_void, 0},
    {"raise", FUNCTION_RAISE, DESTRUCTIVE_ACTION, "i", &type_void, 0},
    {"setopt", FUNCTION_SETOPT, RECORDING_ACTION, "s|s", &type_void, 0},
    {"speculate", FUNCTION_SPECULATE, ACTION, "i", &type_void, 0},
    {"stop", FUNCTION_STOP, DESTRUCTIVE_ACTION, "", &type_void, 0},
    {"system", FUNCTION_SYSTEM, DESTRUCTIVE_ACTION, "s*", &type_void, 0},
    {"trace", FUNCTION_TRACE, RECORDING_ACTION, "x", &type_void, 0},
    {"tracemem", FUNCTION_TRACEMEM, RECORDING_ACTION, "xi|i", &type_void, INT64_MAX},
    {"trunc", FUNCTION_TRUNC, RECORDING_ACTION, "a|i", &type_void, 0},

    {"func", FUNCTION_SYMBOL, SUBROUTINE, "v", &kernel_function, 0},
    {"jstack", FUNCTION_USTACK, SUBROUTINE, "|ii", &user_stack, 0},
    {"mod", FUNCTION_SYMBOL, SUBROUTINE, "v", &kernel_module, 0},
    {"stack", FUNCTION_STACK, SUBROUTINE, "|i", &kernel_stack, 0},
    {"sym", FUNCTION_SYMBOL, SUBROUTINE, "v", &kernel_function, 0},
    {"uaddr", FUNCTION_USER_SYMBOL, SUBROUTINE, "v", &user_address, 0},
    {"ufunc", FUNCTION_USER_SYMBOL, SUBROUTINE, "v", &user_function, 0},
    {"uline", FUNCTION_USER_SYMBOL, SUBROUTINE, "v", &user_line, 0},
    {"umod", FUNCTION_USER_SYMBOL, SUBROUTINE, "v", &user_module, 0},
    {"ustack", FUNCTION_USTACK, SUBROUTINE, "|ii", &user_stack, 0},
    {"usym", FUNCTION_USER_SYMBOL, SUBROUTINE, "v", &user_function, 0},

    {"__pid_number", FUNCTION_PROCESS_ID, SUBROUTINE, "p", &type_int, 0},
    {"__process_arguments", FUNCTION_PLAIN, SUBROUTINE, "ii", NULL, 0},
    {"alloca", FUNCTION_ALLOCA, SUBROUTINE, "i", &type_void_pointer, 0},
    {"basename", FUNCTION_PLAIN, SUBROUTINE, "s", NULL, 0},
    {"bcopy", FUNCTION_PLAIN, SUBROUTINE, "pwi", &type_void, 0},
    {"cleanpath", FUNCTION_PLAIN, SUBROUTINE, "s", NULL, 0},
    {"copyin", FUNCTION_COPYIN, SUBROUTINE, "vi", &type_void_pointer, 0},
    {"copyinstr", FUNCTION_PLAIN, SUBROUTINE, "v|i", NULL, INT32_MAX},
    {"copyinto", FUNCTION_PLAIN, SUBROUTINE, "viw", &type_void, 0},
    {"cpcread", FUNCTION_CPCREAD, SUBROUTINE, "s", &type_ulong, 0},
    {"dirname", FUNCTION_PLAIN, SUBROUTINE, "s", NULL, 0},
    {"getmajor", FUNCTION_PLAIN, SUBROUTINE, "i", &type_uint, 0},
    {"getminor", FUNCTION_PLAIN, SUBROUTINE, "i", &type_uint, 0},
    {"htonl", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_uint, 0},
    {"htonll", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_ulong, 0},
    {"htons", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_ushort, 0},
    {"index", FUNCTION_PLAIN, SUBROUTINE, "ss|i", &type_int, 0},
    {"inet_ntoa", FUNCTION_PLAIN, SUBROUTINE, "p", NULL, 0},
    {"inet_ntoa6", FUNCTION_INET_NTOA6, SUBROUTINE, "p|i", NULL, 0},
    {"inet_ntop", FUNCTION_PLAIN, SUBROUTINE, "ip", NULL, 0},
    {"link_ntop", FUNCTION_PLAIN, SUBROUTINE, "ip", NULL, 0},
    {"lltostr", FUNCTION_PLAIN, SUBROUTINE, "i|i", NULL, 10},
    {"mutex_owned", FUNCTION_PLAIN, SUBROUTINE, "v", &type_int, 0},
    {"mutex_owner", FUNCTION_PLAIN, SUBROUTINE, "v", &type_void_pointer, 0},
    {"mutex_type_adaptive", FUNCTION_PLAIN, SUBROUTINE, "v", &type_int, 0},
    {"ntohl", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_uint, 0},
    {"ntohll", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_ulong, 0},
    {"ntohs", FUNCTION_BYTE_SWAP, SUBROUTINE, "i", &type_ushort, 0},
    {"progenyof", FUNCTION_PROCESS_ID, SUBROUTINE, "i", &type_int, 0},
    {"rand", FUNCTION_PLAIN, SUBROUTINE, "", &type_int, 0},
    {"rindex", FUNCTION_PLAIN, SUBROUTINE, "ss|i", &type_int, INT32_MAX},
    {"speculation", FUNCTION_SPECULATION, SUBROUTINE, "", &type_int, 0},
    {"strchr", FUNCTION_PLAIN, SUBROUTINE, "si", NULL, 0},
    {"strjoin", FUNCTION_PLAIN, SUBROUTINE, "ss", NULL, 0},
    {"strlen", FUNCTION_PLAIN, SUBROUTINE, "s", &type_ulong, 0},
    {"strrchr", FUNCTION_PLAIN, SUBROUTINE, "si", NULL, 0},
    {"strstr", FUNCTION_PLAIN, SUBROUTINE, "ss", NULL, 0},
    {"strtok", FUNCTION_STRTOK, SUBROUTINE, "Ss", NULL, 0},
    {"strtoll", FUNCTION_PLAIN, SUBROUTINE, "s|i", &type_long, 10},
    {"substr", FUNCTION_PLAIN, SUBROUTINE, "si|i", NULL, INT32_MAX},
    {"tolower", FUNCTION_PLAIN, SUBROUTINE, "s", NULL, 0},
    {"toupper", FUNCTION_PLAIN, SUBROUTINE, "s", NULL, 0},
};

const struct function *function_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (name[0] == functions[i].name[0] && strcmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

void functions_suggest(struct suggestion *suggestion)
{
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        suggestion_consider(suggestion, functions[i].name);
}
