#include "loader/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/thread.h"
#include "os/os.h"
#include "output/output.h"

enum { VERIFIER_LOG_SIZE = 64 << 20, LOAD_ATTEMPTS = 5, MOST_CLOSERS = 128 };

struct mapping {
    void *address;
    size_t size;
};

struct loader {
    struct linker *linker;
    GArray *descriptors;
    GArray *links;
    GArray *mappings;
};

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

static void unmap(void *mapping)
{
    os.munmap(((struct mapping *)mapping)->address, ((struct mapping *)mapping)->size);
}

static GArray *array_of(size_t element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, element_size);
    g_array_set_clear_func(array, clear);
    return array;
}

struct loader *loader_new(struct arena *arena)
{
    libbpf_set_print(NULL);
    struct loader *loader = ARENA_NEW(arena, struct loader);
    loader->linker = linker_new(arena);
    loader->descriptors = array_of(sizeof(int), close_descriptor);
    loader->links = array_of(sizeof(int), NULL);
    loader->mappings = array_of(sizeof(struct mapping), unmap);
    return loader;
}

struct closing {
    const GArray *links;
    gint next;
};

static void *close_some(void *shared)
{
    struct closing *closing = shared;
    for (guint i; (i = g_atomic_int_add(&closing->next, 1)) < closing->links->len;)
        close(g_array_index(closing->links, int, i));
    return NULL;
}

/* Closing a link can wait for several RCU grace periods. Threads wait for the same ones. */
static void close_links(const GArray *links)
{
    struct closing closing = {links, 0};
    pthread_t threads[MOST_CLOSERS];
    guint count = 0;
    while (count < MOST_CLOSERS && count + 1 < links->len &&
           thread_start(&threads[count], close_some, &closing) == 0)
        count++;
    close_some(&closing);
    while (count)
        pthread_join(threads[--count], NULL);
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    close_links(loader->links);
    g_array_unref(loader->links);
    g_array_unref(loader->mappings);
    g_array_unref(loader->descriptors);
}

struct linker *loader_linker(struct loader *loader)
{
    return loader->linker;
}

bool loader_fail(GError **error, int cause, const char *action, const char *what)
{
    if (cause == EPERM && geteuid() != 0)
        return fail(error, "tracing needs privilege: run cpctrace as root, or give it CAP_BPF and "
                           "CAP_PERFMON");
    if (cause == EPERM)
        return fail(error,
                    "the kernel does not let even root %s %s: it is locked down, or a "
                    "container or security policy withholds CAP_BPF and CAP_PERFMON",
                    action, what);
    return fail_errno(error, cause, "cannot %s %s", action, what);
}

int loader_map(struct loader *loader, const char *name, struct map_shape shape, GError **error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = shape.flags);
    int fd =
        bpf_map_create(shape.type, name, shape.key_size, shape.value_size, shape.entries, &options);
    if (fd < 0) {
        loader_fail(error, errno, "create", "a BPF map");
        return -1;
    }
    g_array_append_val(loader->descriptors, fd);
    linker_define_map(loader->linker, name, fd);
    return fd;
}

void *loader_memory(struct loader *loader, const char *name, size_t size, GError **error)
{
    struct map_shape shape = {BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size, 1, BPF_F_MMAPABLE};
    int fd = loader_map(loader, name, shape, error);
    if (fd < 0)
        return NULL;
    struct mapping mapping = {os.mmap(fd, size, 0), size};
    if (!mapping.address) {
        fail_errno(error, errno, "cannot map %zu bytes of BPF memory", size);
        return NULL;
    }
    g_array_append_val(loader->mappings, mapping);
    linker_define_memory(loader->linker, name, fd);
    return mapping.address;
}

static int load(struct program_kind kind, const struct linked_program *linked, char *log)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .attempts = LOAD_ATTEMPTS,
                .expected_attach_type = kind.attach_type, .attach_btf_id = kind.attach_btf_id,
                .attach_btf_obj_fd = kind.attach_btf_fd, .prog_flags = kind.flags,
                .prog_btf_fd = btf__fd(linked->btf), .func_info = linked->functions->data,
                .func_info_cnt = linked->functions->len,
                .func_info_rec_size = sizeof(struct bpf_func_info), .log_buf = log,
                .log_size = log ? VERIFIER_LOG_SIZE : 0, .log_level = log != NULL);
    return bpf_prog_load(kind.type, "cpctrace", "GPL",
                         (struct bpf_insn *)linked->instructions->data, linked->instructions->len,
                         &options);
}

static void save_log(const char *path, const char *log)
{
    g_autoptr(GError) error = NULL;
    struct output *output = output_open_as(path, OUTPUT_OVERWRITE, &error);
    if (output) {
        g_string_append(output->text, log);
        output_finish(output, &error);
        output_free(output);
    }
    if (error)
        diagnose("%s", error->message);
}

static void explain_refusal(const char *what, struct program_kind kind,
                            const struct linked_program *linked, GError **error)
{
    int cause = errno;
    const char *log_path = g_getenv("CPCTRACE_VERIFIER_LOG");
    if (log_path) {
        g_autofree char *log = g_malloc0(VERIFIER_LOG_SIZE);
        load(kind, linked, log);
        save_log(log_path, log);
    }
    g_autofree char *program = g_strdup_printf("the program for %s", what);
    if (cause == E2BIG)
        fail(error, "%s is too large for the kernel; shorten its clauses", program);
    else if (cause == EACCES || cause == EINVAL)
        fail(error,
             "the kernel refused %s. cpctrace needs Linux 6.1 or later, not locked down for "
             "confidentiality; on such a kernel this is a fault in cpctrace, and "
             "CPCTRACE_VERIFIER_LOG=FILE saves the details for a report",
             program);
    else
        loader_fail(error, cause, "load", program);
}

int loader_program(struct loader *loader, const char *what, struct program_kind kind,
                   GPtrArray *code, GError **error)
{
    __attribute__((cleanup(linked_program_clear))) struct linked_program linked;
    if (!linker_link(loader->linker, code, &linked, error))
        return -1;
    if (btf__load_into_kernel(linked.btf) != 0) {
        loader_fail(error, errno, "load", "BPF type information");
        return -1;
    }
    int fd = load(kind, &linked, NULL);
    if (fd < 0) {
        explain_refusal(what, kind, &linked, error);
        return -1;
    }
    g_array_append_val(loader->descriptors, fd);
    return fd;
}

int loader_routine(struct loader *loader, const char *what, enum bpf_prog_type type,
                   const char *routine, GError **error)
{
    struct code entry = *linker_routine(loader->linker, routine);
    entry.is_global = false;
    g_autoptr(GPtrArray) code = g_ptr_array_new();
    g_ptr_array_add(code, &entry);
    return loader_program(loader, what, (struct program_kind){.type = type}, code, error);
}

bool loader_run(int program_fd, GError **error)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);
    return bpf_prog_test_run_opts(program_fd, &options) == 0 ||
           loader_fail(error, errno, "run", "a BPF program");
}

bool loader_attach_tracepoint(struct loader *loader, const char *tracepoint,
                              struct program_kind kind, int program_fd, GError **error)
{
    int link = bpf_raw_tracepoint_open(kind.attach_btf_id ? NULL : tracepoint, program_fd);
    if (link < 0)
        return loader_fail(error, errno, "attach to the tracepoint", tracepoint);
    loader_hold_link(loader, link);
    return true;
}

void loader_hold_link(struct loader *loader, int link_fd)
{
    g_array_append_val(loader->links, link_fd);
}
