#include "trace/speculations.h"

#include <string.h>

#include "bpf/state.h"

struct speculation {
    GPtrArray *clauses;
    size_t size;
};

static void speculation_free(gpointer speculation)
{
    g_ptr_array_unref(((struct speculation *)speculation)->clauses);
    g_free(speculation);
}

void speculations_init(struct speculations *speculations, size_t size_limit)
{
    *speculations = (struct speculations){g_hash_table_new_full(NULL, NULL, NULL, speculation_free),
                                          size_limit, 0};
}

void speculations_clear(struct speculations *speculations)
{
    g_hash_table_unref(speculations->by_token);
}

void speculations_hold(struct speculations *speculations, uint64_t token,
                       const struct speculated *head, const uint8_t *items)
{
    struct speculation *speculation =
        g_hash_table_lookup(speculations->by_token, GSIZE_TO_POINTER(token));
    if (!speculation) {
        speculation = g_new(struct speculation, 1);
        *speculation = (struct speculation){g_ptr_array_new_with_free_func(g_free), 0};
        g_hash_table_insert(speculations->by_token, GSIZE_TO_POINTER(token), speculation);
        /* What came after the id's use before last had ended will never be asked for. */
        g_hash_table_remove(speculations->by_token,
                            GSIZE_TO_POINTER(token - (UINT64_C(4) << SPECULATION_ID_BITS)));
    }
    if (speculation->size + head->size > speculations->size_limit) {
        speculations->drops++;
        return;
    }
    struct speculated *clause = g_malloc(sizeof *head + head->size);
    *clause = *head;
    memcpy(clause->items, items, head->size);
    g_ptr_array_add(speculation->clauses, clause);
    speculation->size += head->size;
}

GPtrArray *speculations_take(struct speculations *speculations, uint64_t token)
{
    struct speculation *speculation =
        g_hash_table_lookup(speculations->by_token, GSIZE_TO_POINTER(token));
    GPtrArray *clauses = speculation ? g_ptr_array_ref(speculation->clauses) : g_ptr_array_new();
    g_hash_table_remove(speculations->by_token, GSIZE_TO_POINTER(token));
    return clauses;
}
