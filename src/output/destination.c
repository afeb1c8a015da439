#include "output/destination.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/trust.h"

struct destination {
    bool has_path; /* or it is standard output */
    enum output_mode mode;
    struct os_entry entry;
    int fd;
    bool is_file; /* a regular one, reached by its name */
    bool is_pending;
};

/* Shares the position of a descriptor that we hold, and works for a socket too. */
static int duplicate_own(const struct os_entry *entry)
{
    int number = (int)strtol(entry->name, NULL, 10);
    struct stat held;
    bool is_ours = fstat(number, &held) == 0 && held.st_dev == entry->status.st_dev &&
                   held.st_ino == entry->status.st_ino &&
                   (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY;
    return is_ours ? fcntl(number, F_DUPFD_CLOEXEC, 0) : -1;
}

static int create(const struct destination *self, const char *name, mode_t permissions)
{
    return openat(self->entry.folder, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
                  permissions);
}

static bool open_entry(struct destination *self)
{
    const struct os_entry *entry = &self->entry;
    self->is_file = entry->file < 0 || (S_ISREG(entry->status.st_mode) && !entry->is_descriptor);
    self->is_pending =
        self->is_file && (self->mode == OUTPUT_OVERWRITE || self->mode == OUTPUT_REPLACE_EACH);
    if (entry->file < 0 && self->is_pending) {
        self->fd = -1;
        return faccessat(entry->folder, ".", W_OK, AT_EACCESS) == 0;
    }
    if (entry->file < 0)
        self->fd = create(self, entry->name, self->mode == OUTPUT_NEW_PRIVATE ? 0600 : 0666);
    else if (!entry->is_descriptor || (self->fd = duplicate_own(entry)) < 0)
        self->fd = os_reopen(entry->file, O_WRONLY | O_APPEND);
    return self->fd >= 0;
}

struct destination *destination_open(const char *path, enum output_mode mode, GError **error)
{
    struct destination self = {.has_path = path, .mode = mode, .fd = STDOUT_FILENO};
    bool must_be_new = mode == OUTPUT_NEW_PRIVATE;
    for (bool may_retry = true; path; may_retry = false) {
        if (!os_entry_for_writing(&self.entry, path, must_be_new, error))
            return NULL;
        if (open_entry(&self))
            break;
        os_entry_clear(&self.entry);
        /* Another run that appends to the same file may have just made it. */
        if (errno != EEXIST || !may_retry) {
            fail_errno(error, errno, "cannot %s %s", must_be_new ? "create" : "write to", path);
            return NULL;
        }
    }
    return g_memdup2(&self, sizeof self);
}

void destination_free(struct destination *self)
{
    if (self->has_path) {
        if (self->fd >= 0)
            close(self->fd);
        os_entry_clear(&self->entry);
    }
    g_free(self);
}

void destination_remove_if_unused(struct destination *self)
{
    struct stat ours, named;
    if (self->is_file && self->entry.file < 0 && fstat(self->fd, &ours) == 0 && !ours.st_size &&
        fstatat(self->entry.folder, self->entry.name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        named.st_ino == ours.st_ino)
        unlinkat(self->entry.folder, self->entry.name, 0);
}

bool destination_is_pending(const struct destination *self)
{
    return self->is_pending;
}

static int write_all(int fd, const GString *batch, size_t *done)
{
    for (*done = 0; *done < batch->len;) {
        ssize_t length = write(fd, batch->str + *done, batch->len - *done);
        if (length >= 0)
            *done += length;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int append(struct destination *self, const GString *batch)
{
    size_t done;
    int cause = write_all(self->fd, batch, &done);
    struct stat status;
    /* Unless somebody else has appended since, half a batch is taken back. */
    if (cause && done && self->is_file && fstat(self->fd, &status) == 0 &&
        status.st_size == lseek(self->fd, 0, SEEK_CUR))
        return ftruncate(self->fd, status.st_size - (off_t)done) == 0 ? cause : errno;
    return cause;
}

static int inherit_access(int fd, const struct stat *earlier)
{
    struct stat now;
    bool has_owner =
        fstat(fd, &now) == 0 && now.st_uid == earlier->st_uid && now.st_gid == earlier->st_gid;
    return (has_owner || fchown(fd, earlier->st_uid, earlier->st_gid) == 0) &&
                   fchmod(fd, earlier->st_mode & ACCESSPERMS) == 0
               ? 0
               : errno;
}

/* The temporary name has no suffix, so a collector of *.prom never reads half a file. */
static int write_and_rename(struct destination *self, const GString *batch)
{
    const struct os_entry *entry = &self->entry;
    g_autofree char *name = g_strdup_printf(".cpctrace-%08x%08x", g_random_int(), g_random_int());
    int fd = create(self, name, entry->file < 0 ? 0666 : 0600);
    if (fd < 0)
        return errno;
    int cause = entry->file < 0 ? 0 : inherit_access(fd, &entry->status);
    if (!cause)
        cause = write_all(fd, batch, &(size_t){0});
    if (!cause && renameat(entry->folder, name, entry->folder, entry->name) != 0)
        cause = errno;
    if (cause)
        unlinkat(entry->folder, name, 0);
    int unused = cause ? fd : self->fd;
    if (unused >= 0)
        close(unused);
    if (!cause)
        self->fd = fd;
    return cause;
}

static int replace(struct destination *self, const GString *batch)
{
    bool has_earlier = self->entry.file >= 0;
    /* Other names keep leading to the file only if it is rewritten in place. */
    if (!has_earlier || self->entry.status.st_nlink == 1) {
        /* No signal may leave the temporary file behind. */
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int cause = write_and_rename(self, batch);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        /* These say that its folder or its owner is not ours, or that it is a mount point. */
        if (!has_earlier || (cause != EACCES && cause != EPERM && cause != EROFS && cause != EBUSY))
            return cause;
    }
    int cause = destination_truncate(self);
    return cause ? cause : append(self, batch);
}

int destination_write(struct destination *self, const GString *batch)
{
    bool replaces = self->is_pending || (self->is_file && self->mode == OUTPUT_REPLACE_EACH);
    self->is_pending = false;
    return (replaces ? replace : append)(self, batch);
}

int destination_truncate(struct destination *self)
{
    if (ftruncate(self->fd, 0) != 0)
        return errno == EINVAL ? 0 : errno;
    lseek(self->fd, 0, SEEK_SET);
    return 0;
}
