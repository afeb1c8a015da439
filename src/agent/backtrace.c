/* Unwinders see agent_return as a frame. These stand in front of the usual two, and hide it. */
#include <dlfcn.h>
#include <execinfo.h>
#include <unwind.h>

#include "agent/agent.h"

#define EXPORTED __attribute__((visibility("default")))

/* A library that was loaded by dlopen is not among those that come next. */
static void *find_original(void **known, const char *name, const char *library)
{
    if (!*known)
        *known = dlsym(RTLD_NEXT, name);
    if (!*known)
        *known = dlsym(dlopen(library, RTLD_LAZY), name);
    return *known;
}

EXPORTED int backtrace(void **array, int size)
{
    static void *known;
    int (*original)(void **, int) = find_original(&known, "backtrace", "libc.so.6");
    /* There is this function's frame, and at most one of ours for each of the program's. */
    size_t room = size > 0 ? 2 * (size_t)size + 2 : 0;
    void **all = room <= INT32_MAX ? allocate(room * sizeof *all) : NULL;
    if (!all)
        return original(array, size);
    int found = original(all, (int)room), kept = 0;
    for (int i = 1; i < found && kept < size; i++)
        if (all[i] != (void *)agent_return)
            array[kept++] = all[i];
    system_free(all, room * sizeof *all);
    return kept;
}

struct walk {
    _Unwind_Trace_Fn visit;
    void *data;
    uintptr_t (*address_of)(struct _Unwind_Context *);
    bool has_left_agent;
};

static _Unwind_Reason_Code visit_unless_ours(struct _Unwind_Context *context, void *data)
{
    struct walk *walk = data;
    bool is_ours = !walk->has_left_agent || walk->address_of(context) == (uintptr_t)agent_return;
    walk->has_left_agent = true;
    return is_ours ? _URC_NO_REASON : walk->visit(context, walk->data);
}

EXPORTED _Unwind_Reason_Code _Unwind_Backtrace(_Unwind_Trace_Fn visit, void *data)
{
    static const char library[] = "libgcc_s.so.1";
    static void *known_walker, *known_reader;
    _Unwind_Reason_Code (*original)(_Unwind_Trace_Fn, void *) =
        find_original(&known_walker, "_Unwind_Backtrace", library);
    struct walk walk = {visit, data, find_original(&known_reader, "_Unwind_GetIP", library), false};
    return original ? original(visit_unless_ours, &walk) : _URC_END_OF_STACK;
}
