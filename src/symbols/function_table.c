#include "symbols/function_table.h"

#include <libiberty/demangle.h>

#include "symbols/elf_file.h"
#include "symbols/plt.h"
#include "symbols/search.h"

#define STUB_SUFFIX "@plt"
#define VERSION_IS_HIDDEN 0x8000

struct function_table {
    struct symbol *symbols;
    size_t count;
    uint64_t *reach;        /* the furthest end among this symbol and those before it */
    const char **demangled; /* filled in on demand */
    GStringChunk *names;
};

/* Who can call a function by this name; the wider, the likelier that people know it. */
enum audience { EVERYONE, OLD_PROGRAMS, THIS_FILE };

struct candidate {
    struct symbol symbol;
    enum audience audience;
    bool is_weak;
};

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    /* Assembly code with a size but no type. Labels have neither. */
    GElf_Shdr section;
    return symbol->st_size && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           section.sh_flags & SHF_EXECINSTR;
}

static bool is_variable(Elf *elf, const GElf_Sym *symbol)
{
    (void)elf;
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_size &&
           GELF_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

static void collect(GArray *candidates, GStringChunk *names, Elf *elf, unsigned type,
                    __typeof__(is_code) *is_wanted)
{
    GElf_Shdr header, unused;
    Elf_Data *symbols = elf_getdata(elf_section_of_type(elf, type, &header), NULL);
    Elf_Data *versions = type == SHT_DYNSYM
                             ? elf_getdata(elf_section_of_type(elf, SHT_GNU_versym, &unused), NULL)
                             : NULL;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (!is_wanted(elf, &symbol))
            continue;
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (!name || !*name)
            continue;
        const char *suffix = strchrnul(name + 1, '@');
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        bool is_old = version & VERSION_IS_HIDDEN || (suffix[0] && suffix[1] != '@');
        unsigned binding = GELF_ST_BIND(symbol.st_info);
        struct candidate candidate = {
            .symbol.address = symbol.st_value,
            .symbol.size = MIN(symbol.st_size, UINT64_MAX - symbol.st_value),
            .symbol.name = g_string_chunk_insert_len(names, name, suffix - name),
            .symbol.is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
            .audience = binding == STB_LOCAL ? THIS_FILE : (is_old ? OLD_PROGRAMS : EVERYONE),
            .is_weak = binding == STB_WEAK,
        };
        g_array_append_val(candidates, candidate);
    }
}

#define ORDER_BY(left, right) \
    if ((left) != (right))    \
    return (left) < (right) ? -1 : 1

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->symbol.address, b->symbol.address);
    ORDER_BY(a->audience, b->audience);
    ORDER_BY(strspn(a->symbol.name, "_"), strspn(b->symbol.name, "_"));
    ORDER_BY(a->is_weak, b->is_weak);
    ORDER_BY(strlen(a->symbol.name), strlen(b->symbol.name));
    return strcmp(a->symbol.name, b->symbol.name);
}

/* The best ifunc name for each address; a stub that calls one of the file's own has no other. */
static GHashTable *index_ifuncs(const GArray *candidates)
{
    GHashTable *ifuncs = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (!candidate->symbol.is_ifunc)
            continue;
        const struct candidate *best = g_hash_table_lookup(ifuncs, &candidate->symbol.address);
        if (!best || compare_candidates(candidate, best) < 0)
            g_hash_table_insert(ifuncs, &candidate->symbol.address, candidate);
    }
    return ifuncs;
}

static void collect_stubs(GArray *candidates, GStringChunk *names, Elf *elf)
{
    g_autoptr(GArray) stubs = plt_list(elf);
    g_autoptr(GArray) named = g_array_new(false, false, sizeof(struct candidate));
    g_autoptr(GHashTable) ifuncs = index_ifuncs(candidates);
    for (guint i = 0; i < stubs->len; i++) {
        const struct plt_stub *stub = &g_array_index(stubs, struct plt_stub, i);
        const struct candidate *ifunc = g_hash_table_lookup(ifuncs, &stub->resolver);
        const char *target = ifunc ? ifunc->symbol.name : stub->target;
        if (!target)
            continue;
        g_autofree char *name = g_strconcat(target, STUB_SUFFIX, NULL);
        struct candidate candidate = {
            .symbol = {stub->address, stub->size, g_string_chunk_insert(names, name),
                       .is_stub = true},
        };
        g_array_append_val(named, candidate);
    }
    g_array_append_vals(candidates, named->data, named->len);
}

/* A symbol without a size still names its first byte. */
static uint64_t end_of(const struct symbol *symbol)
{
    return symbol->address + MAX(symbol->size, 1);
}

/* .symtab repeats .dynsym. */
static bool is_repeat(const struct function_table *table, const struct symbol *symbol)
{
    const size_t window = 64; /* folded code can have thousands of names */
    for (size_t back = 1; back <= MIN(table->count, window); back++) {
        const struct symbol *earlier = &table->symbols[table->count - back];
        if (earlier->address != symbol->address)
            return false;
        if (strcmp(earlier->name, symbol->name) == 0)
            return true;
    }
    return false;
}

static struct function_table *read_table(Elf *elf, Elf *debug, __typeof__(is_code) *is_wanted)
{
    struct function_table *table = g_new0(struct function_table, 1);
    table->names = g_string_chunk_new(4096);
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    GElf_Shdr unused;
    collect(candidates, table->names, elf, SHT_DYNSYM, is_wanted);
    collect(candidates, table->names, elf_section_of_type(debug, SHT_SYMTAB, &unused) ? debug : elf,
            SHT_SYMTAB, is_wanted);
    if (is_wanted == is_code)
        collect_stubs(candidates, table->names, elf);
    g_array_sort(candidates, compare_candidates);

    table->symbols = g_new(struct symbol, candidates->len);
    table->reach = g_new(uint64_t, candidates->len);
    table->demangled = g_new0(const char *, candidates->len);
    uint64_t reach = 0;
    for (guint i = 0; i < candidates->len; i++) {
        const struct symbol *symbol = &g_array_index(candidates, struct candidate, i).symbol;
        if (is_repeat(table, symbol))
            continue;
        reach = MAX(reach, end_of(symbol));
        table->reach[table->count] = reach;
        table->symbols[table->count++] = *symbol;
    }
    return table;
}

struct function_table *function_table_read(Elf *elf, Elf *debug)
{
    return read_table(elf, debug, is_code);
}

struct function_table *function_table_read_variables(Elf *elf, Elf *debug)
{
    return read_table(elf, debug, is_variable);
}

void function_table_free(struct function_table *table)
{
    if (!table)
        return;
    g_free(table->symbols);
    g_free(table->reach);
    g_free(table->demangled);
    g_string_chunk_free(table->names);
    g_free(table);
}

const struct symbol *function_table_all(const struct function_table *table, size_t *count)
{
    *count = table->count;
    return table->symbols;
}

const struct symbol *function_table_at(const struct function_table *table, uint64_t address)
{
    /* Backwards, so the innermost of nested symbols is met first, and its best alias last. */
    const struct symbol *best = NULL;
    for (size_t i = count_up_to(table->symbols, table->count, sizeof *best, address);
         i-- > 0 && table->reach[i] > address;) {
        const struct symbol *symbol = &table->symbols[i];
        if (best && symbol->address != best->address)
            break;
        if (address < end_of(symbol))
            best = symbol;
    }
    return best;
}

char *demangle_name(const char *name)
{
    return cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
}

static const char *demangle(GStringChunk *names, const struct symbol *symbol)
{
    const char *suffix = symbol->is_stub ? STUB_SUFFIX : "";
    g_autofree char *bare = g_strndup(symbol->name, strlen(symbol->name) - strlen(suffix));
    g_autofree char *plain = demangle_name(bare);
    if (!plain)
        return symbol->name;
    g_autofree char *whole = g_strconcat(plain, suffix, NULL);
    return g_string_chunk_insert(names, whole);
}

const char *function_table_demangle(struct function_table *table, const struct symbol *symbol)
{
    const char **name = &table->demangled[symbol - table->symbols];
    if (!*name)
        *name = demangle(table->names, symbol);
    return *name;
}
