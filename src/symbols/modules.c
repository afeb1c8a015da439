#include "symbols/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/os.h"
#include "os/trust.h"
#include "symbols/elf_file.h"

#define MOST_PINNED 4096
#define LINGER_NS UINT64_C(10000000000)

struct entry {
    struct module module;
    unsigned *pinned;      /* the count that this file is in, if it is kept open */
    uint64_t unused_since; /* as of a sweep; 0 if it had a user then, or has been mapped since */
};

struct modules {
    GHashTable *by_identity; /* text that tells one file from all others, to struct entry */
    GHashTable *by_build;    /* build id and path, to the latest such entry */
    struct module anonymous;
    unsigned pinned, most_pinned;
};

static void free_entry(void *pointer)
{
    struct entry *entry = pointer;
    if (entry->pinned)
        --*entry->pinned;
    binary_unref(entry->module.binary);
    g_clear_error(&entry->module.trouble);
    g_free(entry->module.name);
    g_free(entry);
}

/*
 * Once a process has a second thread, each doubling of its descriptor table waits for an RCU grace
 * period, some milliseconds. Before that it is free.
 */
static void grow_descriptor_table(unsigned size)
{
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, size);
    if (fd >= 0)
        close(fd);
}

struct modules *modules_new(void)
{
    struct modules *modules = g_new0(struct modules, 1);
    modules->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_entry);
    modules->by_build = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur >= 256) /* or none can be spared */
        modules->most_pinned = MIN(files.rlim_cur / 4, MOST_PINNED);
    grow_descriptor_table(modules->most_pinned * 3 / 2);
    return modules;
}

void modules_free(struct modules *modules)
{
    g_hash_table_unref(modules->by_build);
    g_hash_table_unref(modules->by_identity);
    g_free(modules);
}

static struct entry *add_entry(struct modules *modules, const char *identity, const char *path)
{
    struct entry *entry = g_new0(struct entry, 1);
    entry->module.name = g_path_get_basename(path);
    g_hash_table_insert(modules->by_identity, g_strdup(identity), entry);
    return entry;
}

static struct binary *copy_own_vdso(void)
{
    const ElfW(Ehdr) *image = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    if (write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0) {
        close(fd);
        return NULL;
    }
    return binary_adopt(fd, "", "[vdso]", NULL);
}

static struct entry *get_vdso(struct modules *modules, const struct code_mapping *mapping)
{
    bool is_like_ours = mapping->start > UINT32_MAX; /* 32-bit programs have another */
    const char *identity = is_like_ours ? "vdso" : "vdso32";
    struct entry *entry = g_hash_table_lookup(modules->by_identity, identity);
    if (!entry) {
        entry = add_entry(modules, identity, mapping->path);
        entry->module.binary = is_like_ours ? copy_own_vdso() : NULL;
    }
    return entry;
}

static char *describe_build(const struct build_id *id, const char *path)
{
    g_autofree char *text = g_base64_encode(id->bytes, id->size);
    return g_strconcat(text, " ", path, NULL);
}

static char *describe_file(const struct stat *status, const char *path)
{
    g_autofree char *file = file_identity(status);
    return g_strconcat(file, " ", path, NULL);
}

/* "" if we see the same file under the same name. */
static char *root_of(const struct code_mapping *mapping, const struct stat *status)
{
    struct stat ours;
    bool is_shared = stat(mapping->path, &ours) == 0 && ours.st_dev == status->st_dev &&
                     ours.st_ino == status->st_ino;
    return is_shared ? g_strdup("") : g_strdup_printf("/proc/%d/root", mapping->task);
}

/* Takes over `fd`. */
static struct entry *add_file(struct modules *modules, const struct code_mapping *mapping, int fd,
                              const struct stat *status)
{
    g_autofree char *identity = describe_file(status, mapping->path);
    struct entry *entry = g_hash_table_lookup(modules->by_identity, identity);
    if (entry) {
        close(fd);
        return entry;
    }
    entry = add_entry(modules, identity, mapping->path);
    g_autofree char *root = root_of(mapping, status);
    struct binary *binary = entry->module.binary = binary_adopt(fd, root, mapping->path, NULL);
    if (!binary)
        return entry;
    if (modules->pinned < modules->most_pinned) {
        entry->pinned = &modules->pinned;
        modules->pinned++;
    } else {
        binary_unpin(binary);
    }
    g_hash_table_insert(modules->by_build, describe_build(binary_build_id(binary), mapping->path),
                        entry);
    return entry;
}

/* For want of a build id. Inode numbers are used again at once. */
static bool is_mapped_inode(const struct code_mapping *mapping, int fd, const struct stat *status)
{
    if (status->st_ino != mapping->inode)
        return false;
    long generation = 0;
    return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == mapping->generation;
}

static bool is_before_mapping(const struct code_mapping *mapping, struct timespec time)
{
    if (!mapping->mapped_at)
        return true;
    int64_t since_mapping = (int64_t)(os_now() - mapping->mapped_at) / 1000;
    int64_t microseconds_old = g_get_real_time() - time.tv_nsec / 1000 -
                               CLAMP(time.tv_sec, 0, UINT32_MAX) * G_USEC_PER_SEC;
    return microseconds_old >= since_mapping || microseconds_old < 0; /* another machine's clock */
}

/* Once the file is gone, anybody could put one with its build id and time in its place. */
static bool may_be_planted(const struct code_mapping *mapping, const char *path,
                           const struct stat *status)
{
    return !is_before_mapping(mapping, status->st_ctim) && !os_check_input(path, NULL);
}

/* NULL and errno, which is ESTALE for a file other than the one that was mapped. */
static struct entry *try_path(struct modules *modules, const struct code_mapping *mapping,
                              const char *path)
{
    int fd = os_open_regular(path);
    if (fd < 0)
        return NULL;
    struct stat status;
    if (fstat(fd, &status) != 0 || !is_before_mapping(mapping, status.st_mtim) ||
        may_be_planted(mapping, path, &status) ||
        (!mapping->build_id.size && !is_mapped_inode(mapping, fd, &status))) {
        close(fd);
        errno = ESTALE;
        return NULL;
    }
    struct entry *entry = add_file(modules, mapping, fd, &status);
    const struct binary *binary = entry->module.binary;
    errno = ESTALE;
    return !mapping->build_id.size ||
                   (binary && build_id_equal(binary_build_id(binary), &mapping->build_id))
               ? entry
               : NULL;
}

static struct entry *get_missing(struct modules *modules, const char *path, int cause)
{
    struct entry *entry = g_hash_table_lookup(modules->by_identity, path);
    if (entry)
        return entry;
    entry = add_entry(modules, path, path);
    entry->module.is_missing = true;
    if (cause == ESTALE || cause == ENOENT)
        fail(&entry->module.trouble, "%s was deleted or replaced before it could be opened", path);
    else
        fail_errno(&entry->module.trouble, cause, "cannot read %s", path);
    return entry;
}

static struct entry *get_file(struct modules *modules, const struct code_mapping *mapping)
{
    g_auto(GStrv) candidates = code_mapping_candidates(mapping);
    int cause = ENOENT;
    for (char **path = candidates; *path; path++) {
        struct entry *entry = try_path(modules, mapping, *path);
        if (entry)
            return entry;
        if (errno != ENOENT && errno != ESRCH)
            cause = errno;
    }
    /* The process is gone with its view of the file, but another may have shown us the same. */
    g_autofree char *build = describe_build(&mapping->build_id, mapping->path);
    struct entry *same =
        mapping->build_id.size ? g_hash_table_lookup(modules->by_build, build) : NULL;
    return same ? same : get_missing(modules, mapping->path, cause);
}

static struct entry *get_data(struct modules *modules, const char *path)
{
    g_autofree char *identity = g_strconcat("data ", path, NULL);
    struct entry *entry = g_hash_table_lookup(modules->by_identity, identity);
    entry = entry ? entry : add_entry(modules, identity, path);
    entry->module.is_data = true;
    return entry;
}

struct module *modules_get(struct modules *modules, const struct code_mapping *mapping)
{
    if (!mapping->path)
        return &modules->anonymous;
    if (mapping->is_data)
        return &get_data(modules, mapping->path)->module;
    struct entry *entry = (mapping->path[0] == '/' ? get_file : get_vdso)(modules, mapping);
    entry->unused_since = 0;
    return &entry->module;
}

static gboolean is_done_with(void *key, void *value, void *now)
{
    (void)key;
    const struct entry *entry = value;
    return entry->unused_since &&
           (!entry->module.lingers || *(uint64_t *)now - entry->unused_since >= LINGER_NS);
}

void modules_sweep(struct modules *modules, void (*farewell)(struct module *module, void *data),
                   void *data)
{
    uint64_t now = os_now();
    GHashTableIter each;
    g_hash_table_iter_init(&each, modules->by_identity);
    for (struct entry *entry; g_hash_table_iter_next(&each, NULL, (void **)&entry);) {
        if (entry->module.users || !entry->unused_since)
            entry->unused_since = entry->module.users ? 0 : now;
        if (is_done_with(NULL, entry, &now))
            farewell(&entry->module, data);
    }
    g_hash_table_foreach_remove(modules->by_build, is_done_with, &now);
    g_hash_table_foreach_remove(modules->by_identity, is_done_with, &now);
}
