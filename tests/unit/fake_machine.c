#include "fake_machine.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "unit.h"

#include "base/arena.h"
#include "os/os.h"

struct fake_kernel fake_kernel;
GRecMutex fake_kernel_lock;

static struct os real;
static char *root;
static GPtrArray *events;

#define LOCKED \
    g_autoptr(GRecMutexLocker) G_GNUC_UNUSED locker = g_rec_mutex_locker_new(&fake_kernel_lock)

static int fake_open(const char *path)
{
    g_autofree char *moved = g_build_filename(root, path, NULL);
    return real.open(moved);
}

static DIR *fake_opendir(const char *path)
{
    g_autofree char *moved = g_build_filename(root, path, NULL);
    return real.opendir(moved);
}

static struct fake_event *event_of(int fd)
{
    FOR_EACH(struct fake_event, event, events)
        if (event->fd == fd)
            return event;
    return NULL;
}

static bool call_fails(void)
{
    errno = ENOMEM;
    return fake_kernel.calls_left && !--fake_kernel.calls_left;
}

static void enable(struct fake_event *event)
{
    unsigned used = 0;
    FOR_EACH(struct fake_event, other, events)
        used += other->cpu == event->cpu && other->attr.type != PERF_TYPE_SOFTWARE &&
                other->enabled_at && !other->stopped_at;
    event->is_displaced = event->attr.type != PERF_TYPE_SOFTWARE && used >= fake_kernel.counters;
    event->enabled_at = os_now();
}

static int fake_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    LOCKED;
    (void)pid;
    if (call_fails() || (fake_kernel.refuse && (errno = fake_kernel.refuse(attr, cpu))))
        return -1;
    int fd = eventfd(0, EFD_NONBLOCK);
    if (fd < 0)
        return -1;
    struct fake_event *event = g_new(struct fake_event, 1);
    *event = (struct fake_event){.attr = *attr, .fd = fd, .cpu = cpu, .group_fd = group_fd};
    g_ptr_array_add(events, event);
    if (!attr->disabled)
        enable(event);
    return event->fd;
}

static int fake_ioctl(int fd, unsigned long request, uintptr_t argument)
{
    LOCKED;
    struct fake_event *event = event_of(fd);
    eventfd_t wakes;
    if (request == PERF_EVENT_IOC_DISABLE) {
        event->stopped_at = event->stopped_at ? event->stopped_at : os_now();
    } else if (call_fails()) {
        return -1;
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        enable(event);
    } else if (request == PERF_EVENT_IOC_SET_BPF) {
        event->program_fd = (int)argument;
    } else if (request == PERF_EVENT_IOC_PERIOD) {
        event->attr.sample_period = *(const uint64_t *)argument; // NOLINT(*-no-int-to-ptr)
        event->restarts++;
        eventfd_read(fd, &wakes);
    }
    return 0;
}

static ssize_t fake_read(int fd, void *buffer, size_t size)
{
    LOCKED;
    const struct fake_event *event = event_of(fd);
    if (!event)
        return real.read(fd, buffer, size);
    if (event->is_displaced)
        return 0;
    uint64_t enabled = (event->stopped_at ? event->stopped_at : os_now()) - event->enabled_at;
    uint64_t reading[] = {event->count, enabled, enabled};
    if (fake_kernel.measure)
        fake_kernel.measure(event, reading);
    if (event->attr.read_format & PERF_FORMAT_GROUP) {
        /* As of a group that has been broken up. */
        uint64_t alone[] = {1, reading[1], reading[2], reading[0]};
        memcpy(buffer, alone, sizeof alone);
        return sizeof alone;
    }
    memcpy(buffer, reading, sizeof reading);
    return sizeof reading;
}

static void *fake_mmap(int fd, size_t size, off_t offset)
{
    LOCKED;
    (void)offset;
    event_of(fd)->ring_size = size;
    return call_fails() ? NULL : (event_of(fd)->ring = g_malloc0(size));
}

static int fake_munmap(void *address, size_t size)
{
    (void)size;
    g_free(address);
    return 0;
}

static int fake_close(int fd)
{
    LOCKED;
    g_ptr_array_remove(events, event_of(fd));
    return real.close(fd);
}

struct fake_event *fake_event_find(int program_fd, int cpu)
{
    LOCKED;
    FOR_EACH(struct fake_event, event, events)
        if (event->program_fd == program_fd && event->cpu == cpu)
            return event;
    return NULL;
}

struct fake_event *fake_event_of(uint32_t type, uint64_t config, int cpu)
{
    LOCKED;
    FOR_EACH(struct fake_event, event, events)
        if (event->attr.type == type && event->attr.config == config && event->cpu == cpu)
            return event;
    return NULL;
}

unsigned fake_event_count(void)
{
    LOCKED;
    return events->len;
}

void fake_event_write(struct fake_event *event, uint32_t type, const uint64_t *words, size_t count)
{
    LOCKED;
    size_t page = sysconf(_SC_PAGESIZE), size = event->ring_size - page;
    struct perf_event_header header = {.type = type, .size = (count + 1) * sizeof *words};
    uint64_t head = event->ring->data_head;
    for (size_t i = 0; i <= count; i++, head += sizeof *words)
        memcpy((char *)event->ring + page + head % size, i ? (const void *)&words[i - 1] : &header,
               sizeof *words);
    __atomic_store_n(&event->ring->data_head, head, __ATOMIC_RELEASE);
    eventfd_write(event->fd, 1);
}

void fake_event_record(struct fake_event *event, uint32_t type, uint64_t time)
{
    fake_event_write(event, type, (uint64_t[]){time, time}, 2);
}

void fake_machine_write(const char *path, const char *content)
{
    g_autofree char *moved = g_build_filename(root, path, NULL);
    g_autofree char *folder = g_path_get_dirname(moved);
    g_mkdir_with_parents(folder, 0700);
    assert_true(g_file_set_contents_full(
        moved, content, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
        0600, NULL));
}

static void load_fixture(const char *name)
{
    g_autofree char *path = g_strdup_printf(TESTS_DIR "/fixtures/machines/%s.txt", name);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const char *folder = "/";
    for (char **line = lines; *line; line++) {
        if (**line == '[') {
            folder = g_strchomp(g_strdelimit(*line + 1, "]", ' '));
        } else if (**line && **line != '#') {
            g_auto(GStrv) words = g_strsplit(*line, " ", 2);
            g_autofree char *file = g_build_filename(folder, words[0], NULL);
            fake_machine_write(file, words[1]);
        }
    }
}

void fake_machine_use(const char *name)
{
    assert_int_equal(fake_machine_remove(NULL), 0);
    root = g_dir_make_tmp("cpctrace-XXXXXX", NULL);
    events = g_ptr_array_new_with_free_func(g_free);
    load_fixture(name);
    fake_kernel = (struct fake_kernel){.counters = 4};
    real = os;
    os.perf_event_open = fake_perf_event_open;
    os.ioctl = fake_ioctl;
    os.read = fake_read;
    os.mmap = fake_mmap;
    os.munmap = fake_munmap;
    os.close = fake_close;
    os.open = fake_open;
    os.opendir = fake_opendir;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void fake_machine_delete(const char *path)
{
    g_autofree char *moved = g_build_filename(root, path, NULL);
    nftw(moved, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int fake_machine_remove(void **state)
{
    (void)state;
    if (!root)
        return 0;
    unsigned left_open = events->len;
    os = real;
    fake_machine_delete("/");
    g_clear_pointer(&root, g_free);
    g_clear_pointer(&events, g_ptr_array_unref);
    return left_open ? -1 : 0;
}
