#include "loader/linker.h"

#include <bpf/btf.h>

#include "loader/routines.h"

enum { MOST_ARGUMENTS = 5 };

struct symbol {
    int source; /* 0 for a number, or the load's BPF_PSEUDO_ kind */
    uint64_t value;
};

struct linker {
    struct arena *arena;
    GHashTable *symbols;
    GHashTable *routines;
};

/* One program being put together. */
struct link {
    struct linker *linker;
    struct linked_program *out;
    GHashTable *own;    /* struct code, by name */
    GHashTable *starts; /* one more than each placed function's first instruction, by name */
    GPtrArray *placed;
    int prototypes[MOST_ARGUMENTS + 1];
};

struct linker *linker_new(struct arena *arena)
{
    struct linker *linker = ARENA_NEW(arena, struct linker);
    linker->arena = arena;
    linker->symbols = arena_table(arena, g_str_hash, g_str_equal);
    linker->routines = routines_read(arena);
    return linker;
}

static void define(struct linker *linker, const char *name, struct symbol symbol)
{
    g_hash_table_insert(linker->symbols, (char *)name,
                        arena_copy(linker->arena, &symbol, sizeof symbol));
}

void linker_define_number(struct linker *linker, const char *name, uint64_t value)
{
    define(linker, name, (struct symbol){0, value});
}

void linker_define_map(struct linker *linker, const char *name, int map_fd)
{
    define(linker, name, (struct symbol){BPF_PSEUDO_MAP_FD, map_fd});
}

void linker_define_memory(struct linker *linker, const char *name, int map_fd)
{
    define(linker, name, (struct symbol){BPF_PSEUDO_MAP_VALUE, map_fd});
}

const struct code *linker_routine(const struct linker *linker, const char *name)
{
    return g_hash_table_lookup(linker->routines, name);
}

static void describe_prototypes(struct link *link)
{
    static const char *const names[MOST_ARGUMENTS] = {"a", "b", "c", "d", "e"};
    struct btf *btf = link->out->btf;
    int number = btf__add_int(btf, "long", sizeof(long), BTF_INT_SIGNED);
    for (int count = 0; count <= MOST_ARGUMENTS; count++) {
        link->prototypes[count] = btf__add_func_proto(btf, number);
        for (int i = 0; i < count; i++)
            btf__add_func_param(btf, names[i], number);
    }
}

static uint32_t start_of(struct link *link, const struct code *code)
{
    struct linked_program *out = link->out;
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(link->starts, code->name));
    if (known)
        return known - 1;
    struct bpf_func_info function = {
        .insn_off = out->instructions->len,
        .type_id =
            btf__add_func(out->btf, code->name, code->is_global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC,
                          link->prototypes[code->is_global ? code->argument_count : 0]),
    };
    g_array_append_val(out->functions, function);
    g_array_append_vals(out->instructions, code->instructions, code->length);
    g_hash_table_insert(link->starts, (char *)code->name, GUINT_TO_POINTER(function.insn_off + 1));
    g_ptr_array_add(link->placed, (void *)code);
    return function.insn_off;
}

static bool resolve(struct link *link, uint32_t index, const char *name, GError **error)
{
    const struct symbol *symbol = g_hash_table_lookup(link->linker->symbols, name);
    const struct code *code = g_hash_table_lookup(link->own, name);
    code = code ? code : g_hash_table_lookup(link->linker->routines, name);
    if (!symbol && !code)
        return fail(error, "internal error: nothing defines %s", name);
    uint32_t start = code ? start_of(link, code) : 0;
    struct bpf_insn *instruction = &g_array_index(link->out->instructions, struct bpf_insn, index);
    if (code) {
        bool calls = instruction->code == (BPF_JMP | BPF_CALL);
        instruction->src_reg = calls ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC;
        instruction->imm = (int32_t)(start - index - 1);
        return true;
    }
    instruction[1].imm =
        symbol->source == BPF_PSEUDO_MAP_VALUE ? instruction->imm : (int32_t)(symbol->value >> 32);
    instruction->imm = (int32_t)symbol->value;
    instruction->src_reg = symbol->source;
    return true;
}

bool linker_link(struct linker *linker, GPtrArray *own, struct linked_program *linked,
                 GError **error)
{
    *linked = (struct linked_program){
        .instructions = g_array_new(false, false, sizeof(struct bpf_insn)),
        .functions = g_array_new(false, false, sizeof(struct bpf_func_info)),
        .btf = btf__new_empty(),
    };
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) starts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) placed = g_ptr_array_new();
    struct link link = {linker, linked, by_name, starts, placed, {0}};
    FOR_EACH(struct code, code, own)
        g_hash_table_insert(by_name, (char *)code->name, code);
    describe_prototypes(&link);
    start_of(&link, own->pdata[0]);

    /* Resolving one function's references places more of them. */
    FOR_EACH(struct code, code, placed) {
        uint32_t start = start_of(&link, code);
        for (uint32_t i = 0; i < code->reference_count; i++)
            if (!resolve(&link, start + code->references[i].instruction, code->references[i].name,
                         error))
                return false;
    }
    return true;
}

void linked_program_clear(struct linked_program *linked)
{
    g_array_unref(linked->instructions);
    g_array_unref(linked->functions);
    btf__free(linked->btf);
}
