/*
 * The kernel takes tens of milliseconds to print /proc/kallsyms, so it is read only as far as a
 * question needs. The core kernel comes first, in order of address; modules and BPF programs follow
 * in no order. The list has no sizes: a symbol reaches to the next, within the bounds of its owner.
 */
#include "symbols/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/os.h"
#include "symbols/search.h"

#define KALLSYMS "/proc/kallsyms"
#define CORE "vmlinux"
#define FIRST_REFRESH_NS 1000000000ULL

struct entry {
    uint64_t address;
    const char *name, *module;
    bool is_global, is_code;
};

struct extent {
    uint64_t start, end;
};

struct kernel_symbols {
    GStringChunk *strings;
    GArray *core, *loaded; /* of struct entry */
    GArray *extents;       /* of struct extent: modules and BPF functions, by address */
    GError *failure;

    int fd;
    GString *partial_line;
    bool is_complete;
    uint64_t refresh_at, refresh_interval;
};

struct kernel_symbols *kernel_symbols_new(void)
{
    struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);
    symbols->strings = g_string_chunk_new(65536);
    symbols->core = g_array_new(false, false, sizeof(struct entry));
    symbols->loaded = g_array_new(false, false, sizeof(struct entry));
    symbols->extents = g_array_new(false, false, sizeof(struct extent));
    symbols->partial_line = g_string_new(NULL);
    symbols->fd = -1;
    symbols->refresh_interval = FIRST_REFRESH_NS;
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->fd >= 0)
        os.close(symbols->fd);
    g_string_chunk_free(symbols->strings);
    g_array_unref(symbols->core);
    g_array_unref(symbols->loaded);
    g_array_unref(symbols->extents);
    g_string_free(symbols->partial_line, true);
    g_clear_error(&symbols->failure);
    g_free(symbols);
}

static struct entry *entry_at(const GArray *entries, size_t index)
{
    return &g_array_index(entries, struct entry, index);
}

static bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

static void explain_hiding(GError **error)
{
    int64_t level = os_read_number("/proc/sys/kernel/kptr_restrict", 0);
    if (level >= 2)
        fail(error, "kernel addresses are hidden from everyone, because kernel.kptr_restrict is "
                    "2; `sysctl kernel.kptr_restrict=1` shows them to root");
    else
        fail(error,
             "kernel addresses are hidden without CAP_SYSLOG (kernel.kptr_restrict is %ld); "
             "run as root",
             level);
}

/* ADDRESS TYPE NAME, and for all but the core kernel a tab and [MODULE]. */
static void parse_line(struct kernel_symbols *symbols, char *line)
{
    struct entry entry = {.address = strtoull(line, &line, 16), .module = CORE};
    if (strnlen(line, 4) < 4)
        return;
    char type = line[1], *module = line + 3, *name = strsep(&module, "\t");
    if (*name == '$') /* Arm's $x and $d mark code and data, and name nothing */
        return;
    if (type == 'T' && entry.address == 0 && !symbols->failure)
        explain_hiding(&symbols->failure);
    entry.is_global = g_ascii_isupper(type);
    entry.is_code = strchr("tTwW", type) != NULL;
    if (module && *module == '[') {
        *strchrnul(module, ']') = '\0';
        entry.module = g_string_chunk_insert_const(symbols->strings, module + 1);
        entry.name = g_string_chunk_insert_const(symbols->strings, name);
        g_array_append_val(symbols->loaded, entry);
    } else if (!symbols->refresh_at) {
        entry.name = g_string_chunk_insert(symbols->strings, name);
        g_array_append_val(symbols->core, entry);
    }
}

/* NAME SIZE USERS DEPENDENCIES STATE ADDRESS */
static void add_module_extents(GArray *extents)
{
    g_autofree char *text = os_read_text("/proc/modules");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
        if (!address)
            continue;
        struct extent extent = {.start = strtoull(address, NULL, 16)};
        extent.end = extent.start + strtoull(size, NULL, 10);
        g_array_append_val(extents, extent);
    }
}

static void add_program_extents(GArray *extents)
{
    enum { MOST_FUNCTIONS = 256 };
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        uint64_t starts[MOST_FUNCTIONS] = {0};
        uint32_t lengths[MOST_FUNCTIONS] = {0};
        struct bpf_prog_info info = {.nr_jited_ksyms = MOST_FUNCTIONS,
                                     .jited_ksyms = (uintptr_t)starts,
                                     .nr_jited_func_lens = MOST_FUNCTIONS,
                                     .jited_func_lens = (uintptr_t)lengths};
        uint32_t size = sizeof info;
        int fd = bpf_prog_get_fd_by_id(id);
        if (fd < 0)
            continue;
        bpf_obj_get_info_by_fd(fd, &info, &size);
        close(fd);
        for (unsigned i = 0; i < MOST_FUNCTIONS && starts[i]; i++)
            g_array_append_vals(extents, &(struct extent){starts[i], starts[i] + lengths[i]}, 1);
    }
}

/* For entries and extents alike. */
static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void finish_reading(struct kernel_symbols *symbols)
{
    os.close(symbols->fd);
    symbols->fd = -1;
    symbols->is_complete = true;
    symbols->refresh_at = os_now() + symbols->refresh_interval;
    g_array_sort(symbols->loaded, compare_addresses);
    add_module_extents(symbols->extents);
    add_program_extents(symbols->extents);
    g_array_sort(symbols->extents, compare_addresses);
}

/* False at the end of the list, or on failure. */
static bool read_more(struct kernel_symbols *symbols)
{
    if (symbols->is_complete || symbols->failure)
        return false;
    if (symbols->fd < 0)
        symbols->fd = os.open(KALLSYMS);
    char block[16384];
    ssize_t length = symbols->fd < 0 ? -1 : os.read(symbols->fd, block, sizeof block);
    if (length < 0)
        return fail_errno(&symbols->failure, errno, "cannot read " KALLSYMS);
    if (length == 0) {
        finish_reading(symbols);
        return false;
    }
    GString *text = g_string_append_len(symbols->partial_line, block, length);
    char *line = text->str;
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        parse_line(symbols, line);
    }
    g_string_erase(text, 0, line - text->str);
    return true;
}

/* Code is loaded as we run. Ever more rarely, since an address in no code also leads here. */
static bool refresh(struct kernel_symbols *symbols)
{
    if (os_now() < symbols->refresh_at)
        return false;
    symbols->refresh_interval *= 2;
    symbols->is_complete = false;
    g_array_set_size(symbols->loaded, 0);
    g_array_set_size(symbols->extents, 0);
    while (read_more(symbols))
        continue;
    return !symbols->failure;
}

/* Of the names at one address the kernel lists the best first. */
static const struct entry *last_up_to(const GArray *entries, uint64_t address)
{
    size_t count = count_up_to(entries->data, entries->len, sizeof(struct entry), address);
    if (count == 0)
        return NULL;
    const struct entry *entry = entry_at(entries, count - 1);
    while (--count && entry[-1].address == entry->address)
        entry--;
    return entry;
}

static bool core_reaches_past(const struct kernel_symbols *symbols, uint64_t address)
{
    return symbols->core->len && entry_at(symbols->core, symbols->core->len - 1)->address > address;
}

static const struct entry *find_in_core(struct kernel_symbols *symbols, uint64_t address)
{
    while (!core_reaches_past(symbols, address))
        if (!read_more(symbols))
            return NULL;
    const struct entry *entry = last_up_to(symbols->core, address);
    bool is_boundary =
        entry && (strcmp(entry->name, "_etext") == 0 || strcmp(entry->name, "_einittext") == 0);
    return entry && is_kernel_address(entry->address) && !is_boundary ? entry : NULL;
}

static const struct entry *find_in_loaded(const struct kernel_symbols *symbols, uint64_t address)
{
    const struct extent *extents = (const struct extent *)symbols->extents->data;
    size_t count = count_up_to(extents, symbols->extents->len, sizeof *extents, address);
    const struct entry *entry = last_up_to(symbols->loaded, address);
    if (!entry || entry->address == address)
        return entry;
    return count && address < extents[count - 1].end && entry->address >= extents[count - 1].start
               ? entry
               : NULL;
}

static bool check_readable(const struct kernel_symbols *symbols, GError **error)
{
    if (symbols->failure)
        g_propagate_error(error, g_error_copy(symbols->failure));
    return !symbols->failure;
}

bool kernel_symbols_resolve(struct kernel_symbols *symbols, uint64_t address, struct place *place,
                            GError **error)
{
    *place = (struct place){0};
    if (!is_kernel_address(address))
        return true;
    const struct entry *entry = find_in_core(symbols, address);
    if (!entry) {
        while (read_more(symbols))
            continue;
        entry = find_in_loaded(symbols, address);
    }
    if (!entry && !symbols->failure && refresh(symbols))
        entry = find_in_loaded(symbols, address);
    if (!check_readable(symbols, error))
        return false;
    if (entry)
        *place = (struct place){
            .module = entry->module, .function = entry->name, .offset = address - entry->address};
    return true;
}

struct name_search {
    const char *module, *name;
    struct entry found;
    unsigned matches;
};

/* A global name is the only one of its kind, and ends the search. */
static void search_entries(struct name_search *search, const GArray *entries, guint from)
{
    for (guint i = from; i < entries->len && !search->found.is_global; i++) {
        const struct entry *entry = entry_at(entries, i);
        if (strcmp(entry->name, search->name) == 0 &&
            (!search->module || strcmp(entry->module, search->module) == 0)) {
            search->found = *entry;
            search->matches = entry->is_global ? 1 : search->matches + 1;
        }
    }
}

bool kernel_symbols_find(struct kernel_symbols *symbols, const char *module, const char *name,
                         uint64_t *address, GError **error)
{
    struct name_search search = {.module = module, .name = name};
    guint searched = 0;
    do {
        search_entries(&search, symbols->core, searched);
        searched = symbols->core->len;
    } while (!(search.found.is_global && search.found.address) && read_more(symbols));
    search_entries(&search, symbols->loaded, 0);

    if (!check_readable(symbols, error))
        return false;
    if (search.matches == 0) {
        fail(error, "%s has no symbol %s", module ? module : "the kernel", name);
        if (error)
            (*error)->code = ENOENT;
        return false;
    }
    if (search.matches > 1)
        return fail(error, "%u kernel symbols are named %s", search.matches, name);
    *address = search.found.address;
    return true;
}

static void list_entries(const GArray *entries, size_t from, size_t to, GArray *list)
{
    for (size_t i = from; i < to; i++) {
        const struct entry *entry = entry_at(entries, i);
        struct kernel_symbol symbol = {entry->address, entry->name, entry->module, entry->is_code};
        g_array_append_val(list, symbol);
    }
}

GArray *kernel_symbols_list(struct kernel_symbols *symbols, GError **error)
{
    while (read_more(symbols))
        continue;
    if (!check_readable(symbols, error))
        return NULL;
    const GArray *core = symbols->core, *loaded = symbols->loaded;
    uint64_t core_end = core->len ? entry_at(core, core->len - 1)->address : 0;
    size_t below = count_up_to(loaded->data, loaded->len, sizeof(struct entry), core_end);
    size_t first = 0;
    /* Per-CPU variables are listed by their offsets. */
    while (first < core->len && !is_kernel_address(entry_at(core, first)->address))
        first++;
    GArray *list =
        g_array_sized_new(false, false, sizeof(struct kernel_symbol), core->len + loaded->len);
    list_entries(loaded, 0, below, list);
    list_entries(core, first, core->len, list);
    list_entries(loaded, below, loaded->len, list);
    return list;
}
