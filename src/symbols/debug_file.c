#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#include "os/trust.h"
#include "symbols/elf_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

static uint32_t checksum(int fd)
{
    uint8_t block[65536];
    uLong sum = 0;
    ssize_t length;
    for (off_t offset = 0; (length = pread(fd, block, sizeof block, offset)) > 0; offset += length)
        sum = crc32(sum, block, (uInt)length);
    return (uint32_t)sum;
}

bool debug_file_matches(Elf *elf, const struct elf_reader *debug)
{
    struct build_id id = elf_build_id(elf);
    if (id.size) {
        struct build_id other = elf_build_id(debug->elf);
        return build_id_equal(&id, &other);
    }
    GElf_Word expected;
    return dwelf_elf_gnu_debuglink(elf, &expected) && checksum(debug->fd) == expected;
}

char *debug_file_path(const struct build_id *id)
{
    g_autofree char *text = build_id_format(id);
    return g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", text, text + 2);
}

static GPtrArray *list_candidates(Elf *elf, const char *path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    struct build_id id = elf_build_id(elf);
    if (id.size)
        g_ptr_array_add(paths, debug_file_path(&id));

    GElf_Word sum;
    const char *link = dwelf_elf_gnu_debuglink(elf, &sum);
    if (!link || strchr(link, '/'))
        return paths;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *own_name = g_path_get_basename(path);
    if (strcmp(link, own_name) != 0)
        g_ptr_array_add(paths, g_strconcat(directory, "/", link, NULL));
    g_ptr_array_add(paths, g_strconcat(directory, "/.debug/", link, NULL));
    g_ptr_array_add(paths, g_strconcat(DEBUG_DIRECTORY, directory, "/", link, NULL));
    return paths;
}

bool debug_file_find(Elf *elf, const char *root, const char *path, uid_t author,
                     struct elf_reader *debug)
{
    g_autoptr(GPtrArray) candidates = list_candidates(elf, path);
    for (guint i = 0; i < candidates->len; i++) {
        int fd = os_open_found(root, candidates->pdata[i], author);
        if (fd < 0 || !elf_reader_begin(debug, fd))
            continue;
        elf_tell_damage(debug, candidates->pdata[i]);
        if (debug_file_matches(elf, debug))
            return true;
        elf_reader_end(debug);
    }
    return false;
}

bool debug_file_find_common(const char *name, const struct build_id *id, int user_fd, uid_t author,
                            struct elf_reader *common)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", user_fd);
    g_autofree char *user = g_file_read_link(link, NULL);
    g_autofree char *directory = g_path_get_dirname(user ? user : "/");
    g_autofree char *installed = debug_file_path(id);
    g_autofree char *named = g_build_filename(*name == '/' ? "/" : directory, name, NULL);
    for (char **path = (char *[]){installed, named, NULL}; *path; path++) {
        int fd = os_open_found("", *path, author);
        if (fd < 0 || !elf_reader_begin(common, fd))
            continue;
        struct build_id found = elf_build_id(common->elf);
        if (build_id_equal(id, &found))
            return true;
        elf_reader_end(common);
    }
    return false;
}
