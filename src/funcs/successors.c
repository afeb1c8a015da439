#include "funcs/successors.h"

#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "funcs/launch.h"
#include "os/trust.h"
#include "symbols/elf_file.h"

enum { MOST_INTERPRETERS = 4, LONGEST_LINE = 256, MOST_NAMED = 8 };

static const char not_asked_for[] = "to measure one, name it with -m";

/* Takes over `fd`. Returns the file that the kernel will load for it, or -1. */
static int pass_scripts(pid_t pid, int fd)
{
    for (int depth = 0; fd >= 0 && depth < MOST_INTERPRETERS; depth++) {
        char line[LONGEST_LINE] = "";
        if (pread(fd, line, sizeof line - 1, 0) < 0 || !g_str_has_prefix(line, "#!"))
            break;
        char *name = line + 2 + strspn(line + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        g_autofree char *path =
            g_strdup_printf("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
        close(fd);
        fd = os_open_regular(path);
    }
    return fd;
}

static bool uses_glibc(const struct elf_reader *file)
{
    GElf_Phdr segment;
    char name[LONGEST_LINE] = "";
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP &&
            pread(file->fd, name, MIN(segment.p_filesz, sizeof name - 1), segment.p_offset) > 0)
            return strstr(name, GLIBC_LINKER_PREFIX);
    return false;
}

static bool needs_asan(Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *entries = elf_getdata(elf_section_of_type(elf, SHT_DYNAMIC, &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (name && g_str_has_prefix(name, ASAN_LIBRARY))
            return true;
    }
    return false;
}

static bool gains_privilege(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || status.st_mode & (S_ISUID | S_ISGID) ||
           fgetxattr(fd, "security.capability", NULL, 0) >= 0;
}

/* Takes over `fd`. */
static const char *find_obstacle(int fd)
{
    struct elf_reader file;
    if (fd < 0 || !elf_reader_begin(&file, fd))
        return "it is no ELF file that can be read";
    const char *obstacle = !elf_is_for_this_machine(file.elf)
                               ? "it is not this machine's 64-bit code"
                           : !uses_glibc(&file)       ? OBSTACLE_NO_GLIBC
                           : needs_asan(file.elf)     ? OBSTACLE_ASAN
                           : gains_privilege(file.fd) ? OBSTACLE_NO_PRELOAD
                                                      : NULL;
    elf_reader_end(&file);
    return obstacle;
}

static char *name_of(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    return g_path_get_basename(path ? path : "a program");
}

bool successor_is_followed(struct inventory *inventory, pid_t pid, int fd, bool can_follow)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
    int program = pass_scripts(pid, os_open_regular(link));
    g_autofree char *name = name_of(program);
    const char *reason = find_obstacle(program);
    if (!reason && !can_follow)
        reason = "its process had changed its user or its /proc, or had too large an environment";
    if (!reason && inventory->request->module_globs->len == 0)
        reason = not_asked_for;
    if (reason && !g_hash_table_contains(inventory->unfollowed, name))
        g_hash_table_insert(inventory->unfollowed, arena_printf(inventory->arena, "%s", name),
                            (char *)reason);
    return !reason;
}

static void tell_reason(struct inventory *inventory, GPtrArray *names, const char *reason)
{
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned count = 0;
    FOR_EACH(const char, name, names)
        if (g_hash_table_lookup(inventory->unfollowed, name) == reason && count++ < MOST_NAMED)
            g_string_append_printf(list, count > 1 ? ", %s" : "%s", name);
    if (count > MOST_NAMED)
        g_string_append_printf(list, " and %u more", count - MOST_NAMED);
    g_ptr_array_add(inventory->notices,
                    arena_printf(inventory->arena,
                                 "A process called exec, and the program that it became is not "
                                 "measured (%s): %s.",
                                 list->str, reason));
}

void successors_tell(struct inventory *inventory)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, inventory->unfollowed);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names, name);
    g_ptr_array_sort(names, text_compare_indirect);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    FOR_EACH(const char, name, names) {
        char *reason = g_hash_table_lookup(inventory->unfollowed, name);
        if (g_hash_table_add(told, reason))
            tell_reason(inventory, names, reason);
    }
}
