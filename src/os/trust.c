#include "os/trust.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/os.h"

enum { MOST_LINKS = 40 };

enum purpose { TO_READ, TO_WRITE, TO_CREATE };

struct walk {
    enum purpose purpose;
    const char *root, *path;
    uid_t author;
    GString *rest; /* of the path, with the links so far spelt out */
    bool is_search;
    unsigned links;
    uid_t guide; /* the last stranger whose link was followed, or 0 */
    struct stat folder;
    struct os_entry *entry;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_stranger(const struct walk *walk, uid_t user)
{
    const char *sudoer = geteuid() == 0 ? g_getenv("SUDO_UID") : NULL;
    return user != 0 && user != geteuid() && user != walk->author &&
           !(sudoer && user == strtoul(sudoer, NULL, 10));
}

static bool is_shared(const struct stat *folder)
{
    return folder->st_mode & (geteuid() == 0 ? S_IWOTH | S_IWGRP : S_IWOTH);
}

/* Asks by name too: whoever made the second name could remove it once we have the file open. */
static bool has_second_name(const struct os_entry *entry)
{
    struct stat named;
    return !S_ISDIR(entry->status.st_mode) &&
           (entry->status.st_nlink > 1 ||
            (fstatat(entry->folder, entry->name, &named, AT_SYMLINK_NOFOLLOW) == 0
                 ? is_same_file(&named, &entry->status) && named.st_nlink > 1
                 : errno == ENOENT));
}

enum objection { NO_OBJECTION, IS_FOREIGN, HAS_SECOND_NAME, IS_WRITABLE_BY_ALL };

static enum objection object_to_reading(const struct walk *walk)
{
    const struct stat *folder = &walk->folder, *file = &walk->entry->status;
    if (!is_shared(folder))
        return NO_OBJECTION;
    if (is_stranger(walk, file->st_uid) && file->st_uid != folder->st_uid)
        return IS_FOREIGN;
    /* A file system without permissions shows everything as writable, but no folder as sticky. */
    if (folder->st_mode & S_ISVTX && S_ISREG(file->st_mode) && file->st_mode & S_IWOTH)
        return IS_WRITABLE_BY_ALL;
    return folder->st_mode & S_IWOTH && has_second_name(walk->entry) ? HAS_SECOND_NAME
                                                                     : NO_OBJECTION;
}

static enum objection object_to_writing(const struct walk *walk)
{
    const struct stat *folder = &walk->folder, *file = &walk->entry->status;
    bool is_exposed = is_shared(folder) || (geteuid() == 0 && is_stranger(walk, folder->st_uid));
    if (!is_exposed || S_ISDIR(file->st_mode))
        return NO_OBJECTION;
    if (is_stranger(walk, file->st_uid) &&
        !(S_ISREG(file->st_mode) && file->st_uid == folder->st_uid))
        return IS_FOREIGN;
    return has_second_name(walk->entry) ? HAS_SECOND_NAME : NO_OBJECTION;
}

static const char *action_of(const struct walk *walk)
{
    return (const char *[]){"read", "write to", "create"}[walk->purpose];
}

static bool fail_walk(const struct walk *walk, int cause, GError **error)
{
    return fail_errno(error, cause, "cannot %s %s", action_of(walk), walk->path);
}

static bool check_entry(const struct walk *walk, GError **error)
{
    enum objection objection =
        (walk->purpose == TO_READ ? object_to_reading : object_to_writing)(walk);
    if (!objection)
        return true;
    const struct stat *file = &walk->entry->status;
    const char *kind = S_ISLNK(file->st_mode)    ? "symbolic link"
                       : S_ISDIR(file->st_mode)  ? "folder"
                       : S_ISFIFO(file->st_mode) ? "FIFO"
                                                 : "file";
    g_autofree char *flaw =
        objection == IS_FOREIGN
            ? g_strdup_printf("belongs to another user (uid %u)", file->st_uid)
            : g_strdup(objection == HAS_SECOND_NAME ? "is a hard link" : "is writable by all");
    fail(error,
         "will not %s %s: the %s '%s' %s, in a folder that others can write to, so it may have "
         "been planted; %s",
         action_of(walk), walk->path, kind, walk->entry->name, flaw,
         walk->purpose == TO_READ ? "if you trust it, make a copy of your own"
                                  : "remove it, or choose another path");
    (*error)->code = OS_UNTRUSTED;
    return false;
}

/* Takes over `fd`, which is -1 if it could not be opened. */
static bool enter(struct walk *walk, int fd, GError **error)
{
    os_close_keeping_errno(walk->entry->folder);
    walk->entry->folder = fd;
    return (fd >= 0 && fstat(fd, &walk->folder) == 0) || fail_walk(walk, errno, error);
}

static bool enter_root(struct walk *walk, GError **error)
{
    return enter(walk, open(*walk->root ? walk->root : "/", O_PATH | O_CLOEXEC), error);
}

static bool is_at_root(const struct walk *walk)
{
    struct stat root;
    return *walk->root && stat(walk->root, &root) == 0 && is_same_file(&root, &walk->folder);
}

/* A path that ends in a slash ends in ".". */
static void take_name(struct walk *walk)
{
    const char *name = walk->rest->str + strspn(walk->rest->str, "/");
    size_t length = strcspn(name, "/");
    bool stays = !length || (length == 2 && g_str_has_prefix(name, "..") && is_at_root(walk));
    g_free(walk->entry->name);
    walk->entry->name = stays ? g_strdup(".") : g_strndup(name, length);
    g_string_erase(walk->rest, 0, name + length - walk->rest->str);
}

static bool look_up(struct os_entry *entry, int flags)
{
    os_close_keeping_errno(entry->file);
    entry->file = openat(entry->folder, entry->name, O_PATH | O_CLOEXEC | flags);
    return entry->file >= 0 && fstat(entry->file, &entry->status) == 0;
}

/* The links in /proc are the kernel's, and lead to things that have no path. */
static bool is_in_proc(int folder)
{
    struct statfs system;
    return fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool follow_link(struct walk *walk, GError **error)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->entry->file, "", target, sizeof target);
    if (length <= 0 || ++walk->links > MOST_LINKS)
        return fail_walk(walk, length < 0 ? errno : ELOOP, error);
    if (is_stranger(walk, walk->entry->status.st_uid))
        walk->guide = walk->entry->status.st_uid;
    g_string_prepend_len(walk->rest, target, length);
    return *target != '/' || enter_root(walk, error);
}

/* What is found may be copied into an experiment, so a link must not lead root to a secret. */
static bool check_guide(const struct walk *walk, GError **error)
{
    uid_t owner = walk->entry->status.st_uid;
    if (!walk->is_search || !walk->guide || geteuid() != 0 || owner == walk->guide ||
        (owner && owner == walk->author))
        return true;
    fail(error,
         "will not read %s: a symbolic link of another user's (uid %u) leads to a file that is not "
         "theirs",
         walk->path, walk->guide);
    (*error)->code = OS_UNTRUSTED;
    return false;
}

static bool walk_names(struct walk *walk, GError **error)
{
    struct os_entry *entry = walk->entry;
    for (;;) {
        take_name(walk);
        bool is_last = !walk->rest->len;
        /* Only O_DIRECTORY sets off an automounter. */
        if (!(!is_last && look_up(entry, O_NOFOLLOW | O_DIRECTORY)) && !look_up(entry, O_NOFOLLOW))
            return (errno == ENOENT && is_last && walk->purpose != TO_READ) ||
                   fail_walk(walk, errno, error);
        if (is_last && walk->purpose == TO_CREATE)
            return fail_walk(walk, EEXIST, error);
        if (!g_str_equal(entry->name, "..") && !check_entry(walk, error))
            return false;
        entry->is_descriptor = S_ISLNK(entry->status.st_mode) && is_in_proc(entry->folder);
        if (entry->is_descriptor && !look_up(entry, 0))
            return fail_walk(walk, errno, error);
        if (S_ISLNK(entry->status.st_mode) && !entry->is_descriptor) {
            if (!follow_link(walk, error))
                return false;
        } else if (is_last) {
            return check_guide(walk, error);
        } else if (!enter(walk, g_steal_fd(&entry->file), error)) {
            return false;
        }
    }
}

/* Leaves the cause of a failure in errno too. */
static bool walk_path(struct walk walk, GError **error)
{
    *walk.entry = (struct os_entry){.folder = -1, .file = -1};
    g_autoptr(GString) rest = walk.rest = g_string_new(walk.path);
    GError *failure = NULL;
    bool has_started = !*walk.path         ? fail_walk(&walk, ENOENT, &failure)
                       : *walk.path == '/' ? enter_root(&walk, &failure)
                                           : enter(&walk, open(".", O_PATH | O_CLOEXEC), &failure);
    if (has_started && walk_names(&walk, &failure))
        return true;
    os_entry_clear(walk.entry);
    int cause = failure->code;
    g_propagate_error(error, failure);
    errno = cause;
    return false;
}

bool os_entry_for_writing(struct os_entry *entry, const char *path, bool must_be_new,
                          GError **error)
{
    return walk_path((struct walk){must_be_new ? TO_CREATE : TO_WRITE, "", path, .entry = entry},
                     error);
}

void os_entry_clear(struct os_entry *entry)
{
    os_close_keeping_errno(entry->folder);
    os_close_keeping_errno(entry->file);
    g_free(entry->name);
    *entry = (struct os_entry){.folder = -1, .file = -1};
}

int os_reopen(int handle, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return open(path, flags | O_CLOEXEC | O_NOCTTY);
}

static int reopen_regular(int handle)
{
    struct stat status;
    errno = ENOEXEC;
    /* Without O_NONBLOCK, somebody's lease on the file would hold us up. */
    return fstat(handle, &status) == 0 && S_ISREG(status.st_mode)
               ? os_reopen(handle, O_RDONLY | O_NONBLOCK)
               : -1;
}

int os_open_regular(const char *path)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    int fd = handle < 0 ? -1 : reopen_regular(handle);
    os_close_keeping_errno(handle);
    return fd;
}

int os_open_input(const char *path, GError **error)
{
    struct os_entry entry;
    if (!walk_path((struct walk){TO_READ, "", path, .entry = &entry}, error))
        return -1;
    int fd = os_reopen(entry.file, O_RDONLY);
    if (fd < 0)
        fail_errno(error, errno, "cannot read %s", path);
    os_entry_clear(&entry);
    return fd;
}

bool os_check_input(const char *path, GError **error)
{
    struct os_entry entry;
    bool is_trusted = walk_path((struct walk){TO_READ, "", path, .entry = &entry}, error);
    os_entry_clear(&entry);
    return is_trusted;
}

int os_open_found(const char *root, const char *path, uid_t author)
{
    /* Most searches find nothing, which needs no walk and is no news. */
    if (!*root && access(path, F_OK) != 0)
        return -1;
    struct os_entry entry;
    g_autoptr(GError) error = NULL;
    int fd = -1;
    if (walk_path((struct walk){TO_READ, root, path, author, .is_search = true, .entry = &entry},
                  &error) &&
        (fd = reopen_regular(entry.file)) < 0)
        fail_errno(&error, errno, "cannot read %s", path);
    os_entry_clear(&entry);
    os_note_shortage(error);
    if (error && error->code == OS_UNTRUSTED)
        diagnose_once("%s", error->message);
    errno = error ? error->code : 0;
    return fd;
}
