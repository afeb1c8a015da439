#include "symbols/unwinder.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/os.h"
#include "symbols/kernel_layout.h"
#include "symbols/kernel_tables.h"
#include "symbols/procfs.h"
#include "symbols/stack_walker.h"
#include "symbols/worker.h"

enum {

    /* A larger file waits until a stack leads into it: its table would hold up those requests. */
    LARGEST_UNASKED = 8 << 20,
    REDEEM_ATTEMPTS = 1000,
};

struct announcement {
    struct binary *binary;
    bool is_mapped; /* or else forgotten */
};

/* What a ticket stands for. */
struct deferred {
    uint64_t time;
    size_t count;
    uint64_t frames[];
};

struct unwinder {
    struct spaces *spaces;
    struct worker feeder;
    GAsyncQueue *announced; /* struct announcement */
    int requests_fd;

    GMutex lock; /* over all that follows */
    struct ring_buffer *requests;
    struct kernel_tables tables;
    struct stack_walker *walker;
    GHashTable *by_ticket; /* struct deferred */
    bool has_reported_overflow;
};

static struct unwind_file_key key_of(const struct binary *binary)
{
    if (strcmp(binary_path(binary), "[vdso]") == 0)
        return (struct unwind_file_key){0};
    const struct stat *status = binary_status(binary);
    return (struct unwind_file_key){status->st_ino, status->st_size, status->st_ctim.tv_sec,
                                    status->st_ctim.tv_nsec};
}

static void load_binary(struct unwinder *unwinder, const struct binary *binary)
{
    struct unwind_file_key key = key_of(binary);
    if (kernel_tables_lack(&unwinder->tables, &key))
        kernel_tables_add(&unwinder->tables, &key, stack_walker_table(unwinder->walker, binary),
                          binary_identity(binary));
}

/* Under the kernel's key, which on some file systems is not the one that we would have guessed. */
static void load_requested(struct unwinder *unwinder, const struct unwind_request *request)
{
    const struct unwind_table generated_code = {
        .rows = &(struct unwind_row){0, 0},
        .row_count = 1,
        .rules = (struct unwind_rule *)&unwind_by_frame_pointer,
        .rule_count = 1,
    };
    if (!kernel_tables_lack(&unwinder->tables, &request->file))
        return;
    const struct unwind_table *table = NULL;
    struct binary *binary;
    uint64_t offset, address = unwind_address(&request->walk);
    if (spaces_locate(unwinder->spaces, (pid_t)request->pid, request->time, address, &binary,
                      &offset))
        table = binary ? stack_walker_table(unwinder->walker, binary) : &generated_code;
    kernel_tables_add(&unwinder->tables, &request->file, table,
                      binary ? binary_identity(binary) : NULL);
    binary_unref(binary);
}

static void keep_frames(struct unwinder *unwinder, const struct unwind_request *request,
                        const uint64_t *frames, size_t count)
{
    struct deferred *stack = g_malloc(sizeof *stack + count * sizeof *frames);
    *stack = (struct deferred){request->time, count};
    memcpy(stack->frames, frames, count * sizeof *frames);
    g_hash_table_insert(unwinder->by_ticket, GSIZE_TO_POINTER(request->ticket), stack);
}

static int serve_request(void *data, void *record, size_t size)
{
    struct unwinder *unwinder = data;
    const struct unwind_request *request = record;
    load_requested(unwinder, request);
    struct stack_copy copy = {
        .walk = request->walk,
        .pid = (pid_t)request->pid,
        .time = request->time,
        .address = request->address,
        .bytes = request + 1,
        .size = size - sizeof *request,
        .holes = request->holes,
    };
    g_autofree uint64_t *frames = g_new(uint64_t, request->room);
    keep_frames(unwinder, request, frames,
                stack_walker_walk(unwinder->walker, &copy, frames, request->room));
    return 0;
}

static void free_announcement(void *announcement)
{
    binary_unref(((struct announcement *)announcement)->binary);
    g_free(announcement);
}

/* Returns whether there is more to do. */
static bool feed(struct unwinder *unwinder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwinder->lock);
    ring_buffer__consume(unwinder->requests);
    struct announcement *news = g_async_queue_try_pop(unwinder->announced);
    if (!news)
        return false;
    if (!news->is_mapped) {
        kernel_tables_drop(&unwinder->tables, binary_identity(news->binary));
        stack_walker_drop_table(unwinder->walker, news->binary);
    } else if (unwinder->tables.files->len < KERNEL_TABLES_MOST_FILES / 2) {
        load_binary(unwinder, news->binary);
    }
    free_announcement(news);
    return true;
}

static void *run_feeder(void *data)
{
    struct unwinder *unwinder = data;
    /* To come before the process whose stacks pile up. Where that is refused, more may be cut. */
    setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
    struct pollfd fds[] = {{unwinder->requests_fd, POLLIN, 0},
                           {unwinder->feeder.wake_fd, POLLIN, 0}};
    while (worker_continues(&unwinder->feeder))
        if (!feed(unwinder))
            poll(fds, G_N_ELEMENTS(fds), -1);
    return NULL;
}

static void notice_binary(struct binary *binary, bool is_mapped, void *data)
{
    struct unwinder *unwinder = data;
    if (is_mapped && binary_status(binary)->st_size > LARGEST_UNASKED)
        return;
    struct announcement news = {binary_ref(binary), is_mapped};
    g_async_queue_push(unwinder->announced, g_memdup2(&news, sizeof news));
    worker_wake(&unwinder->feeder);
}

static struct binary *binary_at(struct unwinder *unwinder, pid_t pid, uint64_t address)
{
    struct binary *binary;
    uint64_t offset;
    spaces_locate(unwinder->spaces, pid, os_now(), address, &binary, &offset);
    return binary;
}

static bool open_requests(struct unwinder *unwinder, struct loader *loader, GError **error)
{
    struct map_shape shape = {.type = BPF_MAP_TYPE_RINGBUF, .entries = UNWIND_REQUEST_BYTES};
    unwinder->requests_fd = loader_map(loader, "UNWIND_REQUESTS", shape, error);
    if (unwinder->requests_fd < 0)
        return false;
    unwinder->requests = ring_buffer__new(unwinder->requests_fd, serve_request, unwinder, NULL);
    return unwinder->requests || fail_errno(error, errno, "cannot map the buffer for user stacks");
}

struct unwinder *unwinder_start(struct loader *loader, struct spaces *spaces,
                                const struct btf *kernel, GError **error)
{
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    g_mutex_init(&unwinder->lock);
    unwinder->spaces = spaces;
    unwinder->announced = g_async_queue_new_full(free_announcement);
    unwinder->walker = stack_walker_new(spaces);
    unwinder->by_ticket = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    struct linker *linker = loader_linker(loader);
    linker_define_number(linker, "UNWIND_PAGE_SIZE", getpagesize());
    linker_define_number(linker, "UNWIND_ADDRESS_MASK", code_address_mask());
    if (!kernel_tables_init(&unwinder->tables, loader, error) ||
        !kernel_layout_define(linker, kernel, error) || !open_requests(unwinder, loader, error) ||
        !worker_start(&unwinder->feeder, run_feeder, unwinder, error)) {
        unwinder_free(unwinder);
        return NULL;
    }
    spaces_announce(spaces, notice_binary, unwinder);
    struct binary *libc = spaces_own_libc(spaces);
    if (libc)
        notice_binary(libc, true, unwinder);
    binary_unref(libc);
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    spaces_announce(unwinder->spaces, NULL, NULL);
    worker_stop(&unwinder->feeder);
    ring_buffer__free(unwinder->requests);
    kernel_tables_clear(&unwinder->tables);
    stack_walker_free(unwinder->walker);
    g_async_queue_unref(unwinder->announced);
    g_hash_table_unref(unwinder->by_ticket);
    g_mutex_clear(&unwinder->lock);
    g_free(unwinder);
}

void unwinder_prepare(struct unwinder *unwinder, pid_t pid)
{
    while (feed(unwinder))
        continue;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwinder->lock);
    g_autoptr(GArray) mappings = procfs_mappings(pid, NULL);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        struct binary *binary =
            binary_at(unwinder, pid, g_array_index(mappings, struct code_mapping, i).start);
        if (binary)
            load_binary(unwinder, binary);
        binary_unref(binary);
    }
}

static const struct deferred *frames_of(const struct unwinder *unwinder, uint64_t ticket)
{
    return g_hash_table_lookup(unwinder->by_ticket, GSIZE_TO_POINTER(ticket));
}

/* The request was made before its ticket, but may be queued behind one still being written. */
static const struct deferred *await_frames(struct unwinder *unwinder, uint64_t ticket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwinder->lock);
    for (int attempt = 0; !frames_of(unwinder, ticket) && attempt < REDEEM_ATTEMPTS; attempt++)
        if (ring_buffer__consume(unwinder->requests) == 0)
            g_usleep(100);
    return frames_of(unwinder, ticket);
}

size_t unwinder_redeem(struct unwinder *unwinder, uint64_t *frames, size_t count, size_t room)
{
    if (count == 0 || !(frames[count - 1] & FRAME_DEFERRED))
        return count;
    const struct deferred *rest = await_frames(unwinder, FRAME_ADDRESS(frames[count - 1]));
    if (!rest) {
        frames[count - 1] = FRAME_CUT;
        return count;
    }
    size_t all = --count + rest->count;
    memcpy(frames + count, rest->frames, (MIN(all, room) - count) * sizeof *frames);
    if (all > room)
        frames[room - 1] |= FRAME_MORE;
    return MIN(all, room);
}

static gboolean is_older(void *ticket, void *stack, void *time)
{
    (void)ticket;
    return ((struct deferred *)stack)->time < *(uint64_t *)time;
}

void unwinder_forget_before(struct unwinder *unwinder, uint64_t time)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwinder->lock);
    g_hash_table_foreach_remove(unwinder->by_ticket, is_older, &time);
}

char *unwinder_next_warning(struct unwinder *unwinder)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unwinder->lock);
    uint64_t lost = __atomic_exchange_n(&unwinder->tables.shared->lost_copies, 0, __ATOMIC_RELAXED);
    if (lost)
        return g_strdup_printf("%lu user stacks were cut off while unwind tables were being loaded",
                               lost);
    if (!unwinder->tables.has_overflowed || unwinder->has_reported_overflow)
        return NULL;
    unwinder->has_reported_overflow = true;
    return g_strdup("the kernel has no room for more unwind tables; some user stacks are cut off");
}
