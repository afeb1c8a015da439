#include "codegen/site.h"

static gint by_index(gconstpointer a, gconstpointer b)
{
    return (int)(*(struct clause *const *)a)->index - (int)(*(struct clause *const *)b)->index;
}

GPtrArray *site_clauses(const struct site *site)
{
    GPtrArray *clauses = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct probe, probe, site->probes) {
        for (guint i = 0; probe && i < probe->clauses->len; i++)
            if (g_hash_table_add(seen, probe->clauses->pdata[i]))
                g_ptr_array_add(clauses, probe->clauses->pdata[i]);
    }
    g_ptr_array_sort(clauses, by_index);
    return clauses;
}
