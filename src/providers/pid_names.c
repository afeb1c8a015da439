#include "providers/pid_names.h"

#include "symbols/function_name.h"

/* An index demangles every name, which takes as long as this many searches. */
enum { SEARCHES_BEFORE_INDEX = 50 };

char *function_matching_name(const struct description *description, const struct symbol *symbol)
{
    if (!description_has_glob(description, PART_FUNCTION) &&
        !function_name_may_be(symbol->name, description->parts[PART_FUNCTION]))
        return NULL;
    __attribute__((cleanup(function_name_clear))) struct function_name name =
        function_name_of(symbol->name);
    if (description_matches(description, PART_FUNCTION, name.readable) ||
        description_matches(description, PART_FUNCTION, name.source))
        return g_steal_pointer(&name.readable);
    if (description_matches(description, PART_FUNCTION, symbol->name) ||
        description_matches(description, PART_FUNCTION, name.original))
        return g_strdup(symbol->name);
    return NULL;
}

/* By the hash of a name alone, since what it finds is matched anyway. */
static void add_to_index(GHashTable *index, const char *name, const struct symbol *symbol)
{
    gpointer key = GUINT_TO_POINTER(g_str_hash(name));
    GPtrArray *symbols = g_hash_table_lookup(index, key);
    if (!symbols)
        g_hash_table_insert(index, key, symbols = g_ptr_array_sized_new(1));
    if (symbols->len == 0 || symbols->pdata[symbols->len - 1] != symbol)
        g_ptr_array_add(symbols, (void *)symbol);
}

static GHashTable *index_names(const struct symbol *symbols, size_t count)
{
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        struct function_name name = function_name_of(symbol->name);
        const char *forms[] = {symbol->name, name.readable, name.source, name.original};
        for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
            add_to_index(index, forms[i], symbol);
        function_name_clear(&name);
    }
    return index;
}

GPtrArray *functions_to_try(struct catalog *catalog, struct user_module *module,
                            const struct description *description)
{
    size_t count;
    const struct symbol *symbols = binary_functions(module->code->binary, &count);
    if (description_has_glob(description, PART_FUNCTION) ||
        ++module->searches_by_name <= SEARCHES_BEFORE_INDEX) {
        GPtrArray *all = g_ptr_array_sized_new(count);
        for (size_t i = 0; i < count; i++)
            g_ptr_array_add(all, (void *)&symbols[i]);
        return all;
    }
    if (!module->by_name)
        module->by_name =
            catalog_keep(catalog, index_names(symbols, count), (GDestroyNotify)g_hash_table_unref);
    GPtrArray *found = g_hash_table_lookup(
        module->by_name, GUINT_TO_POINTER(g_str_hash(description->parts[PART_FUNCTION])));
    return found ? g_ptr_array_ref(found) : g_ptr_array_new();
}
