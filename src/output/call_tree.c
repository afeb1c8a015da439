#include "output/call_tree.h"

static guint hash_pair(const void *pair)
{
    return (guint)(GPOINTER_TO_SIZE(pair) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static uint32_t call_of(GArray *calls, GHashTable *known, uint32_t caller, uint32_t function)
{
    void *pair = GSIZE_TO_POINTER((uint64_t)caller << 32 | function);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(known, pair));
    if (index)
        return index;
    g_hash_table_insert(known, pair, GUINT_TO_POINTER(calls->len));
    g_array_append_vals(calls, &(struct call){.caller = caller, .function = function}, 1);
    return calls->len - 1;
}

GArray *call_tree_build(const struct profile *profile)
{
    GArray *calls = g_array_set_size(g_array_new(false, true, sizeof(struct call)), 1);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_pair, NULL);
    g_autofree uint32_t *by_stack = g_new0(uint32_t, profile->stacks->len);
    for (guint i = 1; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stack, i);
        const struct profile_location *location = PROFILE_AT(profile, location, stack->location);
        by_stack[i] = by_stack[stack->caller];
        for (uint32_t depth = location->frame_count; depth-- > 0;)
            by_stack[i] =
                call_of(calls, known, by_stack[i],
                        PROFILE_AT(profile, frame, location->first_frame + depth)->function);
    }
    FOR_EACH_SAMPLE(sample, profile->samples)
        g_array_index(calls, struct call, by_stack[sample->subject]).own[sample->event] +=
            sample->weight * sample->count;
    return calls;
}
