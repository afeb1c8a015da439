#include "base/text.h"
#include "output/call_tree.h"

void profile_append_folded(GString *out, const struct profile *profile, unsigned event)
{
    g_autoptr(GArray) tree = call_tree_build(profile);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    const struct call *calls = (struct call *)tree->data;
    for (guint i = 1; i < tree->len; i++) {
        if (!calls[i].own[event])
            continue;
        for (uint32_t at = i; at; at = calls[at].caller)
            g_ptr_array_add(path, (char *)PROFILE_AT(profile, function, calls[at].function)->label);
        while (path->len) {
            const char *name = g_ptr_array_steal_index(path, path->len - 1);
            size_t start = out->len;
            text_append_inert(out, name, strlen(name), "");
            g_strdelimit(out->str + start, ";", ':');
            g_string_append_c(out, path->len ? ';' : ' ');
        }
        text_append_number(out, calls[i].own[event], 10);
        g_string_append_c(out, '\n');
    }
}
