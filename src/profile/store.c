#include "profile/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "os/trust.h"
#include "output/output.h"

/* Like the version after the magic, these are little-endian. */
struct block_header {
    uint32_t packed_size, size;
};

enum { BEST_COMPRESSION_RATIO = 1032 }; /* of zlib's format */

struct store {
    char *path;
    GMutex lock;
    struct output *output;
    uint64_t size;
};

struct store *store_create(const char *path, GError **error)
{
    g_autofree char *name = NULL;
    struct output *output = NULL;
    for (unsigned number = 1; !output; number++) {
        g_free(name);
        name = path ? g_strdup(path) : g_strdup_printf("test.%u.er", number);
        g_autoptr(GError) failure = NULL;
        output = output_open_as(name, OUTPUT_NEW_PRIVATE, &failure);
        if (output || (failure->code == EEXIST && !path))
            continue;
        if (failure->code == EEXIST)
            fail(error, "%s exists already; remove it, or give -o another name", name);
        else
            g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    struct store *store = g_new0(struct store, 1);
    g_mutex_init(&store->lock);
    store->path = g_steal_pointer(&name);
    store->output = output;
    uint32_t version = GUINT32_TO_LE(EXPERIMENT_VERSION);
    g_string_append(output->text, EXPERIMENT_MAGIC);
    g_string_append_len(output->text, (char *)&version, sizeof version);
    return store;
}

bool store_close(struct store *store, bool discards, GError **error)
{
    int cause = store->output->failure;
    if (discards)
        output_truncate(store->output, NULL);
    else if (cause)
        fail_errno(error, cause,
                   store->size ? "%s ends early, since no more could be written to it"
                               : "cannot write to %s",
                   store->path);
    (discards || cause ? output_abandon : output_free)(store->output);
    g_mutex_clear(&store->lock);
    g_free(store->path);
    g_free(store);
    return !cause;
}

const char *store_path(const struct store *store)
{
    return store->path;
}

void store_add_block(struct store *store, GString *records)
{
    if (!records->len)
        return;
    uLongf packed_size = compressBound(records->len);
    g_autofree Bytef *packed = g_malloc(packed_size);
    compress2(packed, &packed_size, (Bytef *)records->str, records->len, Z_BEST_SPEED);
    struct block_header header = {GUINT32_TO_LE(packed_size), GUINT32_TO_LE(records->len)};
    g_string_truncate(records, 0);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_string_append_len(store->output->text, (char *)&header, sizeof header);
    g_string_append_len(store->output->text, (char *)packed, (gssize)packed_size);
    size_t size = store->output->text->len;
    if (output_flush(store->output, NULL))
        store->size += size;
}

uint64_t store_size(struct store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return store->size;
}

bool store_has_failed(struct store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return store->output->failure;
}

void record_append(GString *records, enum record_kind kind, const struct field_value *fields)
{
    g_autoptr(GString) record = g_string_new(NULL);
    for (unsigned i = 1; i < MOST_FIELDS; i++) {
        wire_put_text(record, i, fields[i].text);
        wire_put_number(record, i, fields[i].number);
    }
    wire_put_message(records, kind, record);
}

static bool read_header(FILE *file, const char *path, GError **error)
{
    char magic[sizeof EXPERIMENT_MAGIC] = {0};
    uint32_t version;
    bool is_whole =
        fread(magic, sizeof magic - 1, 1, file) && fread(&version, sizeof version, 1, file);
    if (ferror(file) && errno != EISDIR)
        return fail_errno(error, errno, "cannot read %s", path);
    if (!is_whole || !g_str_equal(magic, EXPERIMENT_MAGIC))
        return fail(error, "%s is not an experiment from cpctrace collect", path);
    return GUINT32_FROM_LE(version) <= EXPERIMENT_VERSION ||
           fail(error,
                "%s has format version %u, and this cpctrace reads up to %d; use a newer one", path,
                GUINT32_FROM_LE(version), EXPERIMENT_VERSION);
}

static bool read_block(FILE *file, bool (*take)(struct wire_span records, void *data), void *data)
{
    struct block_header header;
    if (!fread(&header, sizeof header, 1, file))
        return false;
    uLongf packed_size = GUINT32_FROM_LE(header.packed_size), size = GUINT32_FROM_LE(header.size);
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
        packed_size > (uLongf)status.st_size)
        return false;
    g_autofree Bytef *packed = g_try_malloc(packed_size);
    if (!packed || !fread(packed, packed_size, 1, file) ||
        size > packed_size * BEST_COMPRESSION_RATIO)
        return false;
    g_autofree Bytef *records = g_try_malloc(size);
    return records && uncompress(records, &size, packed, packed_size) == Z_OK &&
           take((struct wire_span){records, size}, data);
}

bool store_read(const char *path, bool (*take)(struct wire_span records, void *data), void *data,
                GError **error)
{
    int fd = os_open_input(path, error);
    if (fd < 0)
        return false;
    FILE *file = fdopen(fd, "rb");
    if (!file) {
        fail_errno(error, errno, "cannot read %s", path);
        close(fd);
        return false;
    }
    bool is_experiment = read_header(file, path, error);
    while (is_experiment && read_block(file, take, data))
        continue;
    fclose(file);
    return is_experiment;
}
