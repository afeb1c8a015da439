#include "providers/pid_process.h"

#include <string.h>
#include <unistd.h>

#include "symbols/library_search.h"
#include "symbols/modules.h"

enum { ADDRESS_BITS = 40 };

pid_t parse_pid(const char *text)
{
    guint64 pid = 0;
    return *text != '0' && g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &pid, NULL) ? (pid_t)pid
                                                                                        : 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static struct user_module *find_module(const struct user_process *process,
                                       const struct binary *binary)
{
    FOR_EACH(struct user_module, module, process->modules)
        if (is_same_file(binary_status(module->code->binary), binary_status(binary)))
            return module;
    return NULL;
}

static GError **first_trouble(struct user_process *process)
{
    return process->trouble ? NULL : &process->trouble;
}

static struct user_module *add_module(struct catalog *catalog, struct user_process *process,
                                      struct binary *binary)
{
    struct user_module *module = find_module(process, binary);
    if (module)
        return module;
    struct code_reader *code = code_reader_open(binary, first_trouble(process));
    if (!code)
        return NULL;
    g_autofree char *name = g_path_get_basename(binary_path(binary));
    module = ARENA_NEW(catalog->arena, struct user_module);
    *module = (struct user_module){
        .process = process,
        .name = arena_printf(catalog->arena, "%s", name),
        .code = catalog_keep(catalog, code, (GDestroyNotify)code_reader_free),
        .go = code_reader_go_convention(code),
        .claimed = arena_table(catalog->arena, g_int64_hash, g_int64_equal),
        .places = arena_list(catalog->arena),
    };
    g_ptr_array_add(process->modules, module);
    return module;
}

static bool stat_program(const struct user_process *process, struct stat *status)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/exe", procfs_task(process->pid, process->pid));
    return stat(link, status) == 0;
}

bool user_process_check_leader(const struct user_process *process, GError **error)
{
    if (stat_program(process, &(struct stat){0}))
        return true;
    g_autoptr(GArray) mappings = procfs_mappings(process->pid, NULL);
    return !mappings || mappings->len == 0 ||
           fail(error,
                "the first thread of process %d has exited, and the kernel finds a process's "
                "uprobes through that thread",
                process->pid);
}

/* A scan follows each dlopen, and must not open every file again. */
static struct user_module *module_behind(struct catalog *catalog, struct user_process *process,
                                         const struct code_mapping *mapping)
{
    g_autofree char *key =
        g_strdup_printf("%lx %lu %s", mapping->start, mapping->inode, mapping->path);
    struct user_module *module = g_hash_table_lookup(process->by_mapping, key);
    if (module)
        return module;
    struct module *file = modules_get(process->files, mapping);
    if (file->trouble && !process->trouble)
        process->trouble = g_steal_pointer(&file->trouble);
    module = file->binary ? add_module(catalog, process, file->binary) : NULL;
    if (module)
        g_hash_table_insert(process->by_mapping, arena_printf(catalog->arena, "%s", key), module);
    return module;
}

bool user_process_scan(struct catalog *catalog, struct user_process *process, GError **error)
{
    g_autoptr(GArray) mappings = procfs_mappings(process->pid, error);
    struct stat program = {0};
    if (!mappings ||
        (!stat_program(process, &program) && !user_process_check_leader(process, error)))
        return false;
    for (guint i = 0; i < mappings->len; i++) {
        const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
        if (!mapping->path || *mapping->path != '/')
            continue;
        struct user_module *module = module_behind(catalog, process, mapping);
        if (module) {
            module->is_mapped = true;
            module->is_program = is_same_file(binary_status(module->code->binary), &program);
        }
    }
    return true;
}

static void clear_process(void *pointer)
{
    struct user_process *process = pointer;
    modules_free(process->files);
    g_clear_error(&process->trouble);
}

static struct user_process *get_process(struct catalog *catalog, pid_t pid, GError **error)
{
    FOR_EACH(struct user_process, process, catalog->user_processes)
        if (process->pid == pid)
            return process;
    if (pid == getpid()) {
        fail(error, "process %d is cpctrace itself", pid);
        return NULL;
    }
    struct user_process *process = ARENA_NEW(catalog->arena, struct user_process);
    *process = (struct user_process){
        .pid = pid,
        .modules = arena_list(catalog->arena),
        .by_mapping = arena_table(catalog->arena, g_str_hash, g_str_equal),
        .open_descriptions = arena_table(catalog->arena, NULL, NULL),
        .files = modules_new(),
    };
    if (!user_process_scan(catalog, catalog_keep(catalog, process, clear_process), error))
        return NULL;
    g_ptr_array_add(catalog->user_processes, process);
    return process;
}

/* libc.so.6 is also libc.so and libc; the dynamic linker is also ld.so.1, as on Solaris. */
static bool names_file(const char *name, const void *description)
{
    g_autofree char *shorter = g_strdup(name);
    for (char *end = strchr(shorter, '\0'); end; end = strrchr(shorter, '.')) {
        *end = '\0';
        if (description_matches(description, PART_MODULE, shorter))
            return true;
    }
    return g_str_has_prefix(name, "ld-") && names_file("ld.so.1", description);
}

static bool names_program(const struct description *description)
{
    return strcmp(description->parts[PART_MODULE], "a.out") == 0;
}

static bool names_module(const struct description *description, const struct user_module *module)
{
    return names_program(description) ? module->is_program : names_file(module->name, description);
}

static const struct user_module *program_of(const struct user_process *process)
{
    FOR_EACH(struct user_module, module, process->modules)
        if (module->is_program)
            return module;
    return NULL;
}

static bool names_only_program(const struct user_process *process,
                               const struct description *description)
{
    const struct user_module *program = program_of(process);
    return names_program(description) ||
           (program && strcmp(program->name, description->parts[PART_MODULE]) == 0);
}

static bool map_libraries(struct catalog *catalog, struct user_process *process, GError **error)
{
    struct held_command *command = &catalog->command;
    if (process->pid != command->pid || !command->map_libraries)
        return true;
    bool has_mapped = command->map_libraries(command->target, error);
    command->map_libraries = NULL;
    return has_mapped && user_process_scan(catalog, process, error);
}

static bool collect(const struct user_process *process, const struct description *description,
                    GPtrArray *found)
{
    bool has_mapped = false;
    FOR_EACH(struct user_module, module, process->modules) {
        if (module_index >= process->settled && names_module(description, module)) {
            g_ptr_array_add(found, module);
            has_mapped |= module->is_mapped;
        }
    }
    return has_mapped;
}

/* A uprobe belongs to a file, so one that is set before the file is mapped misses nothing. */
static void foresee_library(struct catalog *catalog, struct user_process *process,
                            const struct description *description, GPtrArray *found)
{
    const struct user_module *program = program_of(process);
    struct binary *binary =
        program ? library_search(process->pid, program->code, names_file, description) : NULL;
    struct user_module *module = binary ? add_module(catalog, process, binary) : NULL;
    if (module)
        g_ptr_array_add(found, module);
    binary_unref(binary);
}

GPtrArray *user_modules_matching(struct catalog *catalog, pid_t pid,
                                 const struct description *description, bool needs_linking,
                                 GError **error)
{
    struct user_process *process = get_process(catalog, pid, error);
    if (!process || ((needs_linking || !names_only_program(process, description)) &&
                     !map_libraries(catalog, process, error)))
        return NULL;
    GPtrArray *found = arena_list(catalog->arena);
    bool has_mapped = collect(process, description, found);
    bool has_glob = description_has_glob(description, PART_MODULE);
    if (process->settled)
        return found;
    if (found->len == 0 && !has_glob && !names_program(description))
        foresee_library(catalog, process, description, found);
    /* With -Z, a.out is also whatever the process comes to execute. */
    if (has_glob || !has_mapped || (catalog->program->options->zdefs && names_program(description)))
        g_hash_table_add(process->open_descriptions, (void *)description);
    if (found->len > 0 || (catalog->program->options->zdefs && !process->trouble))
        return found;
    /* A program that was started through a link, as redis-server is, has another name here. */
    const struct user_module *program = program_of(process);
    if (process->trouble)
        fail(error, "%s", process->trouble->message);
    else
        fail(error,
             "process %d has no module %s (its program is a.out%s%s); if it loads one later, -Z "
             "makes cpctrace wait for it",
             pid, description->parts[PART_MODULE], program ? ", or " : "",
             program ? program->name : "");
    return NULL;
}

bool user_module_claim(struct catalog *catalog, struct user_module *module,
                       const struct probe *probe, uint64_t address)
{
    uint64_t key = (uint64_t)probe->id << ADDRESS_BITS ^ address;
    return g_hash_table_add(module->claimed, arena_copy(catalog->arena, &key, sizeof key));
}
