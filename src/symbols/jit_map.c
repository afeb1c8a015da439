#include "symbols/jit_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "os/trust.h"
#include "symbols/procfs.h"

enum { START_TIME_FIELD = 22 };

struct entry {
    uint64_t start, size;
    const char *name;
};

struct jit_map {
    int folder_fd; /* the process's /tmp, which so outlasts its container */
    pid_t inner_pid;
    uid_t owner;
    time_t began;
    FILE *file;
    GArray *entries;
    GStringChunk *names;
};

static time_t start_time(pid_t task, time_t otherwise)
{
    g_autofree char *status = os_read_text("/proc/%d/stat", task);
    const char *field = status ? strrchr(status, ')') : NULL;
    for (int i = 2; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return field ? time(NULL) - uptime.tv_sec + strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK)
                 : otherwise;
}

struct jit_map *jit_map_new(pid_t pid, time_t began)
{
    pid_t task = procfs_task(pid, pid), inner_pid = procfs_inner_pid(pid);
    g_autofree char *process = g_strdup_printf("/proc/%d", task);
    g_autofree char *folder = g_strconcat(process, "/root/tmp", NULL);
    struct stat status;
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct jit_map map = {
        .folder_fd = folder_fd >= 0 ? folder_fd : open("/tmp", O_PATH | O_CLOEXEC),
        .inner_pid = folder_fd >= 0 ? inner_pid : pid,
        .owner = stat(process, &status) == 0 ? status.st_uid : geteuid(),
        .began = start_time(task, began) - 2, /* each of the three clocks is rounded */
        .entries = g_array_new(false, false, sizeof(struct entry)),
        .names = g_string_chunk_new(4096),
    };
    return g_memdup2(&map, sizeof map);
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    if (map->file)
        fclose(map->file);
    if (map->folder_fd >= 0)
        close(map->folder_fd);
    g_array_unref(map->entries);
    g_string_chunk_free(map->names);
    g_free(map);
}

/* Anybody can write to /tmp, and process ids are used again. */
static FILE *open_file(const struct jit_map *map)
{
    g_autofree char *folder = g_strdup_printf("/proc/self/fd/%d", map->folder_fd);
    g_autofree char *name = g_strdup_printf("/perf-%d.map", map->inner_pid);
    int fd = os_open_found(folder, name, map->owner);
    struct stat status;
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && status.st_mtime >= map->began &&
        (status.st_uid == map->owner || status.st_uid == 0))
        return fdopen(fd, "r");
    close(fd);
    return NULL;
}

/* START SIZE NAME, the first two in hexadecimal. */
static void parse_line(struct jit_map *map, char *line)
{
    struct entry entry = {.start = strtoull(line, &line, 16)};
    entry.size = strtoull(line, &line, 16);
    if (*line != ' ' || !*g_strstrip(line))
        return;
    entry.name = g_string_chunk_insert(map->names, line);
    g_array_append_val(map->entries, entry);
}

void jit_map_refresh(struct jit_map *map)
{
    if (!map->file && !(map->file = open_file(map)))
        return;
    g_autofree char *line = NULL;
    size_t room = 0;
    ssize_t length;
    clearerr(map->file);
    while ((length = getline(&line, &room, map->file)) > 0 && line[length - 1] == '\n')
        parse_line(map, line);
    if (length > 0) /* the rest of the line is yet to be written */
        fseek(map->file, -length, SEEK_CUR);
}

bool jit_map_resolve(const struct jit_map *map, uint64_t address, struct place *place)
{
    for (guint i = map->entries->len; i-- > 0;) {
        const struct entry *entry = &g_array_index(map->entries, struct entry, i);
        if (address - entry->start < entry->size) {
            place->function = entry->name;
            place->offset = address - entry->start;
            return true;
        }
    }
    return false;
}
