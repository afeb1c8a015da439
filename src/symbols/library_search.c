#include "symbols/library_search.h"

#include "base/arena.h"
#include "os/os.h"
#include "os/trust.h"
#include "symbols/elf_file.h"
#include "symbols/procfs.h"

/* Directories, by the process's own names for them. */
struct directories {
    GPtrArray *names;
    const char *current, *origin;
};

static void add_directory(struct directories *directories, const char *name)
{
    g_autoptr(GString) expanded = g_string_new(name);
    g_string_replace(expanded, "${ORIGIN}", directories->origin, 0);
    g_string_replace(expanded, "$ORIGIN", directories->origin, 0);
    char *whole = g_canonicalize_filename(expanded->str, directories->current);
    if (g_ptr_array_find_with_equal_func(directories->names, whole, g_str_equal, NULL))
        g_free(whole);
    else
        g_ptr_array_add(directories->names, whole);
}

static void add_list(struct directories *directories, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ":", -1);
    for (char **name = names; *name; name++)
        add_directory(directories, *name);
}

static void add_parent(struct directories *directories, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    add_directory(directories, parent);
}

static void add_from_argument(struct directories *directories, const char *argument)
{
    if (strstr(argument, ".so"))
        add_parent(directories, argument);
}

static void add_from_variable(struct directories *directories, const char *variable)
{
    if (g_str_has_prefix(variable, "LD_LIBRARY_PATH="))
        add_list(directories, strchr(variable, '=') + 1);
}

static void add_from_strings(struct directories *directories, pid_t task, const char *file,
                             void (*add)(struct directories *directories, const char *text))
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", task, file);
    g_autofree char *text = NULL;
    gsize size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    for (gsize at = 0; at < size; at += strlen(text + at) + 1)
        add(directories, text + at);
}

static void add_run_path(struct directories *directories, Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *entries = elf_getdata(elf_section_of_type(elf, SHT_DYNAMIC, &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
        const char *list = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH
                               ? elf_strptr(elf, header.sh_link, entry.d_un.d_val)
                               : NULL;
        if (list)
            add_list(directories, list);
    }
}

static GPtrArray *list_directories(pid_t pid, pid_t task, const struct code_reader *program)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", task);
    g_autofree char *current = g_file_read_link(link, NULL);
    g_autofree char *origin = g_path_get_dirname(binary_path(program->binary));
    struct directories directories = {g_ptr_array_new_with_free_func(g_free),
                                      current && *current == '/' ? current : "/", origin};
    add_from_strings(&directories, task, "cmdline", add_from_argument);
    add_from_strings(&directories, task, "environ", add_from_variable);
    add_run_path(&directories, program->file.elf);
    add_list(&directories, ".:$ORIGIN");
    g_autoptr(GArray) mappings = procfs_mappings(pid, NULL);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const char *path = g_array_index(mappings, struct code_mapping, i).path;
        if (path && *path == '/')
            add_parent(&directories, path);
    }
    return directories.names;
}

static struct binary *open_in_root(const char *root, const char *path, uid_t author)
{
    int fd = os_open_found(root, path, author);
    if (fd < 0)
        return NULL;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *real = g_file_read_link(link, NULL);
    return binary_adopt(fd, root, real ? real : path, NULL);
}

/* Whoever made the program, or else whoever runs it, may have made its libraries. */
static uid_t find_author(pid_t task, const struct code_reader *program)
{
    g_autofree char *process = g_strdup_printf("/proc/%d", task);
    struct stat status;
    uid_t builder = binary_status(program->binary)->st_uid;
    return builder || stat(process, &status) != 0 ? builder : status.st_uid;
}

struct binary *library_search(pid_t pid, const struct code_reader *program,
                              bool (*accepts)(const char *name, const void *data), const void *data)
{
    pid_t task = procfs_task(pid, pid);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", task);
    g_autoptr(GPtrArray) directories = list_directories(pid, task, program);
    FOR_EACH(const char, directory, directories) {
        g_autoptr(GPtrArray) names = os_list_directory("%s%s", root, directory);
        FOR_EACH(const char, name, names) {
            if (!strstr(name, ".so") || !accepts(name, data))
                continue;
            g_autofree char *path = g_build_filename(directory, name, NULL);
            struct binary *binary = open_in_root(root, path, find_author(task, program));
            if (binary)
                return binary;
        }
    }
    return NULL;
}
