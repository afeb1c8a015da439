#include "symbols/builds.h"

#include <dlfcn.h>
#include <unistd.h>

#include "symbols/debug_file.h"
#include "symbols/elf_file.h"

#define LIBRARY "libdebuginfod.so.1"

static void *load_library(void)
{
    static bool has_tried;
    static void *library;
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    if (has_tried || !servers || !servers[strspn(servers, " ")])
        return library;
    has_tried = true;
    library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        diagnose("DEBUGINFOD_URLS is set, but no server is asked: %s", dlerror());
    return library;
}

/* `finder` is one of the library's debuginfod_find_ functions; only one of them takes `source`. */
static char *fetch(const char *finder, const struct build_id *id, const char *source)
{
    void *library = id->size ? load_library() : NULL;
    void *client = library ? ((void *(*)(void))dlsym(library, "debuginfod_begin"))() : NULL;
    if (!client)
        return NULL;
    int (*find)(void *, const uint8_t *, int, char **) = dlsym(library, finder);
    int (*find_source)(void *, const uint8_t *, int, const char *, char **) =
        dlsym(library, finder);
    char *path = NULL;
    int fd = source ? find_source(client, id->bytes, id->size, source, &path)
                    : find(client, id->bytes, id->size, &path);
    ((void (*)(void *))dlsym(library, "debuginfod_end"))(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}

struct binary *build_open_at(const struct build_id *id, const char *path)
{
    struct binary *binary = path ? binary_open_found(path) : NULL;
    if (binary && !build_id_equal(binary_build_id(binary), id))
        g_clear_pointer(&binary, binary_unref);
    return binary;
}

struct binary *build_open_debug(const struct build_id *id)
{
    g_autofree char *installed = id->size ? debug_file_path(id) : NULL;
    struct binary *binary = build_open_at(id, installed);
    g_autofree char *fetched = binary ? NULL : fetch("debuginfod_find_debuginfo", id, NULL);
    return binary ? binary : build_open_at(id, fetched);
}

struct binary *build_fetch_code(const struct build_id *id)
{
    g_autofree char *fetched = fetch("debuginfod_find_executable", id, NULL);
    return build_open_at(id, fetched);
}

char *build_fetch_source(const struct build_id *id, const char *path)
{
    return *path == '/' ? fetch("debuginfod_find_source", id, path) : NULL;
}

struct binary *build_open_kernel(const struct build_id *id, const char *release)
{
    static const char *const places[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
                                            {"/usr/lib/debug/lib/modules/", "/vmlinux"},
                                            {"/lib/modules/", "/build/vmlinux"},
                                            {"/boot/vmlinux-", ""}};
    for (size_t i = 0; id->size && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_strconcat(places[i][0], release, places[i][1], NULL);
        struct binary *binary = build_open_at(id, path);
        if (binary)
            return binary;
    }
    return build_open_debug(id);
}

struct build_id build_of_running_kernel(void)
{
    struct build_id id = {0};
    g_autofree char *notes = NULL;
    gsize size = 0;
    g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
    for (gsize at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const void *)(notes + at);
        gsize name = at + sizeof *note, value = name + ((note->n_namesz + 3UL) & ~3UL);
        at = value + ((note->n_descsz + 3UL) & ~3UL);
        if (at <= size && note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= sizeof id.bytes &&
            strcmp(notes + name, ELF_NOTE_GNU) == 0) {
            id.size = note->n_descsz;
            memcpy(id.bytes, notes + value, id.size);
        }
    }
    return id;
}
