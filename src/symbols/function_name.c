#include "symbols/function_name.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

static const char *const clone_suffixes[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm.", NULL};
static const char *const piece_suffixes[] = {".part.", ".cold", NULL};

/* The first of the suffixes in the name, or its end. */
static const char *find_suffix(const char *name, const char *const *suffixes)
{
    const char *first = name + strlen(name);
    for (; *suffixes; suffixes++) {
        const char *found = strstr(name, *suffixes);
        first = found && found < first ? found : first;
    }
    return first;
}

/* Leaves out what is in angle brackets, and tags such as [abi:cxx11]. */
static char *without_brackets(const char *name, const char *suffix)
{
    GString *plain = g_string_new(NULL);
    for (int depth = 0; *name; name++) {
        depth += *name == '<' || *name == '[';
        if (depth == 0)
            g_string_append_c(plain, *name);
        depth -= depth > 0 && (*name == '>' || *name == ']');
    }
    return g_string_free(g_string_append(plain, suffix), false);
}

struct function_name function_name_of(const char *linked)
{
    const char *clone = find_suffix(linked, clone_suffixes);
    const char *piece = find_suffix(linked, piece_suffixes);
    const char *suffix = MIN(clone, piece), *kept = *piece ? suffix : "";
    g_autofree char *stem = g_strndup(linked, suffix - linked);
    g_autofree char *demangled = *stem == '_' ? cplus_demangle(stem, DMGL_AUTO) : NULL;
    const char *plain = demangled ? demangled : stem;
    return (struct function_name){
        .readable = g_strconcat(plain, suffix, NULL),
        .source = demangled && !strstr(demangled, "operator") ? without_brackets(demangled, kept)
                                                              : g_strconcat(plain, kept, NULL),
        .original = g_strconcat(stem, kept, NULL),
    };
}

void function_name_clear(struct function_name *name)
{
    g_free(name->readable);
    g_free(name->source);
    g_free(name->original);
}

/* Mangling keeps identifiers as they are, but for operators and some of the standard library's. */
bool function_name_may_be(const char *linked, const char *wanted)
{
    const char *last_word = wanted + strlen(wanted);
    while (last_word > wanted && (g_ascii_isalnum(last_word[-1]) || last_word[-1] == '_'))
        last_word--;
    return strstr(linked, last_word) || g_str_has_prefix(wanted, "std::");
}
