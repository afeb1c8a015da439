#include "symbols/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/os.h"
#include "os/trust.h"
#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/function_table.h"
#include "symbols/line_table.h"

struct segment {
    uint64_t address, offset, size;
    bool is_code;
    uint64_t memory_size;
};

struct binary {
    char *root, *path, *identity;
    int fd;       /* -1 once unpinned */
    int debug_fd; /* a debug file under another root, which may be gone by the time it is read */
    struct stat status;
    struct build_id build_id;
    GArray *segments;

    struct function_table *functions, *variables;
    struct line_table *lines;
    bool has_read_lines;
    GError *trouble;
};

static GArray *read_segments(Elf *elf)
{
    GArray *segments = g_array_new(false, false, sizeof(struct segment));
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        struct segment segment = {header.p_vaddr, header.p_offset, header.p_filesz,
                                  header.p_flags & PF_X, header.p_memsz};
        if (header.p_type == PT_LOAD)
            g_array_append_val(segments, segment);
    }
    return segments;
}

struct binary *binary_adopt(int fd, const char *root, const char *path, GError **error)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct elf_reader reader, debug;
    if (!elf_reader_begin(&reader, fd)) {
        fail_errno(error, ENOEXEC, "%s is not an ELF file", path);
        return NULL;
    }
    struct binary *binary = g_atomic_rc_box_new0(struct binary);
    *binary = (struct binary){
        .root = g_strdup(root),
        .path = g_strdup(path),
        .identity = file_identity(&status),
        .fd = fd,
        .debug_fd = -1,
        .status = status,
        .build_id = elf_build_id(reader.elf),
        .segments = read_segments(reader.elf),
    };
    if (*root && debug_file_find(reader.elf, root, path, status.st_uid, &debug)) {
        binary->debug_fd = debug.fd;
        elf_end(debug.elf);
    }
    elf_end(reader.elf);
    return binary;
}

static struct binary *adopt_named(int fd, const char *path, GError **error)
{
    if (fd < 0) {
        fail_errno(error, errno, "cannot read %s", path);
        return NULL;
    }
    /* Debug files are looked for beside the file, not beside a link to it. */
    g_autofree char *real = realpath(path, NULL);
    return binary_adopt(fd, "", real ? real : path, error);
}

struct binary *binary_open(const char *path, GError **error)
{
    return adopt_named(os_open_regular(path), path, error);
}

struct binary *binary_open_found(const char *path)
{
    return adopt_named(os_open_found("", path, 0), path, NULL);
}

void binary_unpin(struct binary *binary)
{
    if (binary->fd >= 0)
        close(binary->fd);
    if (binary->debug_fd >= 0)
        close(binary->debug_fd);
    binary->fd = binary->debug_fd = -1;
}

struct binary *binary_ref(struct binary *binary)
{
    return g_atomic_rc_box_acquire(binary);
}

static void clear_binary(void *pointer)
{
    struct binary *binary = pointer;
    binary_unpin(binary);
    function_table_free(binary->functions);
    function_table_free(binary->variables);
    line_table_free(binary->lines);
    g_clear_error(&binary->trouble);
    g_array_unref(binary->segments);
    g_free(binary->root);
    g_free(binary->path);
    g_free(binary->identity);
}

void binary_unref(struct binary *binary)
{
    if (binary)
        g_atomic_rc_box_release_full(binary, clear_binary);
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const char *binary_identity(const struct binary *binary)
{
    return binary->identity;
}

const struct stat *binary_status(const struct binary *binary)
{
    return &binary->status;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
    return &binary->build_id;
}

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    for (guint i = 0; i < binary->segments->len; i++) {
        const struct segment *segment = &g_array_index(binary->segments, struct segment, i);
        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

bool binary_is_code(const struct binary *binary, uint64_t address)
{
    for (guint i = 0; i < binary->segments->len; i++) {
        const struct segment *segment = &g_array_index(binary->segments, struct segment, i);
        if (segment->is_code && address - segment->address < segment->size)
            return true;
    }
    return false;
}

bool binary_address_at(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    bool found = false;
    for (guint i = 0; i < binary->segments->len; i++) {
        const struct segment *segment = &g_array_index(binary->segments, struct segment, i);
        if (offset - segment->offset < segment->size && (!found || segment->is_code)) {
            *address = offset - segment->offset + segment->address;
            found = true;
        }
    }
    return found;
}

bool binary_address_beside(const struct binary *binary, uint64_t offset, uint64_t size,
                           uint64_t distance, uint64_t *address)
{
    const struct segment *first = (struct segment *)binary->segments->data;
    const struct segment *end = first + binary->segments->len, *code = first;
    while (code < end &&
           !(code->is_code && code->offset < offset + size && offset < code->offset + code->size))
        code++;
    if (code == end)
        return false;
    *address = code->address - code->offset + offset + distance;
    for (const struct segment *segment = first; segment < end; segment++)
        if (*address - segment->address < segment->memory_size)
            return true;
    return false;
}

static bool check_unchanged(const struct binary *binary, const struct elf_reader *reader,
                            GError **error)
{
    const struct stat *then = &binary->status;
    struct stat now;
    struct build_id id = elf_build_id(reader->elf);
    /* A build id is not enough: GNU ld leaves the names of symbols out of it. */
    if (fstat(reader->fd, &now) == 0 && now.st_size == then->st_size &&
        (now.st_uid == then->st_uid || binary->fd >= 0) && build_id_equal(&id, &binary->build_id) &&
        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return true;
    return fail(error, "%s has been overwritten", binary->path);
}

static int open_again(const struct binary *binary)
{
    if (binary->fd >= 0)
        return fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);
    g_autofree char *path = g_strconcat(binary->root, binary->path, NULL);
    return os_open_regular(path);
}

bool binary_begin_reading(const struct binary *binary, struct elf_reader *reader, GError **error)
{
    *reader = (struct elf_reader){.fd = -1};
    int fd = open_again(binary);
    if (fd < 0)
        return fail_errno(error, errno, "cannot read %s", binary->path);
    elf_reader_begin(reader, fd);
    if (check_unchanged(binary, reader, error))
        return true;
    elf_reader_end(reader);
    return false;
}

bool binary_end_reading(const struct binary *binary, struct elf_reader *reader, GError **error)
{
    /* A second handle, since the first remembers what it has read. */
    struct elf_reader afresh;
    elf_end(reader->elf);
    elf_reader_begin(&afresh, reader->fd);
    *reader = (struct elf_reader){.fd = -1};
    bool is_unchanged = check_unchanged(binary, &afresh, error);
    elf_reader_end(&afresh);
    return is_unchanged;
}

static void begin_debug_file(const struct binary *binary, Elf *elf, struct elf_reader *debug)
{
    *debug = (struct elf_reader){.fd = -1};
    if (binary->debug_fd >= 0 &&
        elf_reader_begin(debug, fcntl(binary->debug_fd, F_DUPFD_CLOEXEC, 0)) &&
        debug_file_matches(elf, debug))
        return;
    elf_reader_end(debug);
    debug_file_find(elf, "", binary->path, binary->status.st_uid, debug);
}

static GError **trouble_of(struct binary *binary)
{
    g_clear_error(&binary->trouble);
    return &binary->trouble;
}

static struct function_table *read_symbols(const struct binary *binary,
                                           __typeof__(function_table_read) *read, GError **error)
{
    struct elf_reader reader, debug;
    if (binary_begin_reading(binary, &reader, error)) {
        elf_tell_damage(&reader, binary->path);
        begin_debug_file(binary, reader.elf, &debug);
        struct function_table *table = read(reader.elf, debug.elf);
        elf_reader_end(&debug);
        if (binary_end_reading(binary, &reader, error))
            return table;
        function_table_free(table);
    }
    return function_table_read(NULL, NULL);
}

static struct function_table *functions_of(struct binary *binary)
{
    if (!binary->functions) {
        binary->functions = read_symbols(binary, function_table_read, trouble_of(binary));
        os_note_shortage(binary->trouble);
    }
    return binary->functions;
}

const struct symbol *binary_functions(struct binary *binary, size_t *count)
{
    return function_table_all(functions_of(binary), count);
}

const struct symbol *binary_function_at(struct binary *binary, uint64_t address)
{
    return function_table_at(functions_of(binary), address);
}

const char *binary_demangle(struct binary *binary, const struct symbol *symbol)
{
    return function_table_demangle(binary->functions, symbol);
}

void binary_name_place(struct place *place)
{
    const struct symbol *symbol = binary_function_at(place->binary, place->link_address);
    if (symbol) {
        place->function = binary_demangle(place->binary, symbol);
        place->offset = place->link_address - symbol->address;
    }
}

const char *binary_variable_at(struct binary *binary, uint64_t address)
{
    if (!binary->variables)
        binary->variables = read_symbols(binary, function_table_read_variables, NULL);
    const struct symbol *symbol = function_table_at(binary->variables, address);
    return symbol ? function_table_demangle(binary->variables, symbol) : NULL;
}

static struct line_table *take_lines(const struct binary *binary, struct elf_reader *reader)
{
    struct line_table *table = reader->elf ? line_table_read(reader, binary->status.st_uid) : NULL;
    if (table)
        reader->elf = NULL;
    else if (reader->elf && line_table_is_unreadable(reader->elf))
        diagnose_once("the DWARF of %s is damaged, or in a form that cannot be read, so it has no "
                      "source lines",
                      binary->path);
    return table;
}

static struct line_table *read_lines(struct binary *binary)
{
    struct elf_reader reader, debug;
    if (!binary_begin_reading(binary, &reader, trouble_of(binary)))
        return NULL;
    struct line_table *table = take_lines(binary, &reader);
    if (!table) {
        begin_debug_file(binary, reader.elf, &debug);
        table = take_lines(binary, &debug);
        elf_reader_end(&debug);
    }
    if (binary_end_reading(binary, &reader, trouble_of(binary)))
        return table;
    line_table_free(table);
    return NULL;
}

static struct line_table *lines_of(struct binary *binary)
{
    if (!binary->has_read_lines) {
        binary->lines = read_lines(binary);
        binary->has_read_lines = true;
    }
    return binary->lines;
}

bool binary_line(struct binary *binary, uint64_t link_address, struct source_line *line)
{
    return binary && lines_of(binary) && line_table_at(binary->lines, link_address, line);
}

void binary_frames(struct binary *binary, uint64_t link_address, GArray *frames)
{
    g_array_set_size(frames, 0);
    if (lines_of(binary))
        line_table_frames(binary->lines, link_address, frames);
}

GError *binary_take_trouble(struct binary *binary)
{
    return g_steal_pointer(&binary->trouble);
}
