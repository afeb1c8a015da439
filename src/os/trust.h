/*
 * Every file outside /proc and /sys is reached through here, so that no other user decides what
 * cpctrace writes to or believes. Paths are walked a name at a time, whatever the kernel's
 * fs.protected_* settings are.
 *
 * A *stranger* is anybody but root, the user that we run as, and the one who ran sudo. A folder is
 * *shared* if everybody can write to it or, when we are root, if its group can.
 *
 * Reading:  nothing on the path that lies in a shared folder belongs to a stranger, but for the
 *           folder's owner. When root searches, a stranger's link leads only to their own files.
 * Writing:  in a shared folder, and for root in a stranger's too, no stranger's link is followed,
 *           and no stranger's FIFO or device, or file with a second name, is opened. Nor is a
 *           stranger's file, unless the folder is theirs.
 */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"

/* The code of an error that these rules cause. */
enum { OS_UNTRUSTED = EKEYREJECTED };

/* Where a path leads. The descriptors are O_PATH. */
struct os_entry {
    int folder;
    char *name;
    int file; /* -1 if there is none yet */
    struct stat status;
    bool is_descriptor; /* as /dev/stdout and /dev/fd/63 are */
};

/*
 * A failure's code is in errno too. With `must_be_new`, it is EEXIST if anything has the name, even
 * a link to nowhere.
 */
bool os_entry_for_writing(struct os_entry *entry, const char *path, bool must_be_new,
                          GError **error);
void os_entry_clear(struct os_entry *entry);

/* Opens the very file that an O_PATH descriptor holds. -1 and errno on failure. */
int os_reopen(int handle, int flags);

/* Opens a regular file for reading, else -1 and errno. Only for contents that are then verified. */
int os_open_regular(const char *path);

/* Opens for reading a file or pipe that the user has named. */
int os_open_input(const char *path, GError **error);

/* The same test, for a file that something else reads. */
bool os_check_input(const char *path, GError **error);

/*
 * Opens for reading a regular file that was searched for, under `root` ("" for our own). `author`,
 * the owner of what it describes, is no stranger. -1 and errno on failure; a file that breaks the
 * rules is also reported, once, and a shortage is noted (os_note_shortage()).
 */
int os_open_found(const char *root, const char *path, uid_t author);
