#include "profile/describer.h"

#include <unistd.h>

#include "os/trust.h"
#include "profile/store.h"
#include "symbols/elf_file.h"
#include "symbols/lines.h"

enum {
    LARGEST_SOURCE = 16 << 20,
    /* Text is kept for the sake of those who edit it next. Beyond this, only its checksum is. */
    MOST_KEPT_TEXT = 1 << 20,
};

struct describer {
    GString *records, *key;
    GHashTable *functions, *sources;
    uint32_t last_function, last_source;
    GArray *frames;
    size_t kept_text;
};

struct describer *describer_new(GString *records, uint32_t last_function, uint32_t last_source)
{
    struct describer describer = {
        .records = records,
        .key = g_string_new(NULL),
        .functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .last_function = last_function,
        .last_source = last_source,
        .frames = g_array_new(false, true, sizeof(struct source_frame)),
    };
    return g_memdup2(&describer, sizeof describer);
}

void describer_free(struct describer *describer)
{
    g_string_free(describer->key, true);
    g_hash_table_unref(describer->functions);
    g_hash_table_unref(describer->sources);
    g_array_unref(describer->frames);
    g_free(describer);
}

char *source_text_take(int fd)
{
    if (fd < 0)
        return NULL;
    struct stat status;
    char *text = NULL;
    if (fstat(fd, &status) == 0 && status.st_size > 0 && status.st_size <= LARGEST_SOURCE) {
        text = g_malloc0(status.st_size + 1);
        if (read(fd, text, status.st_size) < 0 || strlen(text) != (size_t)status.st_size)
            g_clear_pointer(&text, g_free);
    }
    close(fd);
    return text;
}

char *source_text_checksum(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* A binary can name any file as its source, so another user's must not make us copy secrets. */
static char *read_compiled_text(const char *path, struct origin origin, const struct binary *binary)
{
    uid_t builder = binary_status(binary)->st_uid;
    int fd = *path == '/' ? os_open_found("", path, builder) : -1;
    if (fd < 0)
        return NULL;
    struct stat status;
    if (fstat(fd, &status) == 0 && file_modified_ns(&status) <= origin.modified_ns &&
        (builder == 0 || builder == geteuid() || status.st_uid == builder))
        return source_text_take(fd);
    close(fd);
    return NULL;
}

static uint32_t source_number(struct describer *describer, const char *path, struct origin origin,
                              const struct binary *binary)
{
    if (!path)
        return 0;
    g_string_printf(describer->key, "%u %s", origin.module, path);
    uint32_t number =
        GPOINTER_TO_UINT(g_hash_table_lookup(describer->sources, describer->key->str));
    if (number)
        return number;
    g_hash_table_insert(describer->sources, g_strdup(describer->key->str),
                        GUINT_TO_POINTER(++describer->last_source));
    g_autofree char *text = read_compiled_text(path, origin, binary);
    g_autofree char *checksum = text ? source_text_checksum(text) : NULL;
    bool is_kept = text && !g_str_has_prefix(path, "/usr/") &&
                   describer->kept_text + strlen(text) <= MOST_KEPT_TEXT;
    describer->kept_text += is_kept ? strlen(text) : 0;
    RECORD(describer->records,
           RECORD_SOURCE, [SOURCE_PATH].text = path, [SOURCE_CHECKSUM].text = checksum,
           [SOURCE_TEXT].text = is_kept ? text : NULL, [SOURCE_MODULE].number = origin.module);
    return describer->last_source;
}

static uint32_t function_number(struct describer *describer, const struct source_frame *frame,
                                const char *module)
{
    const char *slash = frame->declared.file ? strrchr(frame->declared.file, '/') : NULL;
    const char *file = slash ? slash + 1 : frame->declared.file;
    g_string_printf(describer->key, "%s/%s/%s", module, file ? file : "",
                    frame->function ? frame->function : "");
    uint32_t number =
        GPOINTER_TO_UINT(g_hash_table_lookup(describer->functions, describer->key->str));
    if (number)
        return number;
    g_hash_table_insert(describer->functions, g_strdup(describer->key->str),
                        GUINT_TO_POINTER(++describer->last_function));
    RECORD(describer->records,
           RECORD_FUNCTION, [FUNCTION_NAME].text = frame->function, [FUNCTION_MODULE].text = module,
           [FUNCTION_FILE].text = file, [FUNCTION_LINE].number = frame->declared.number);
    return describer->last_function;
}

void describer_add(struct describer *describer, uint32_t location, struct origin origin,
                   struct place place)
{
    GArray *frames = g_array_set_size(describer->frames, 0);
    if (place.binary) {
        if (!place.function)
            binary_name_place(&place);
        binary_frames(place.binary, place.link_address, frames);
    }
    if (!place.function && !frames->len)
        return;
    g_array_set_size(frames, MAX(frames->len, 1));
    if (place.function)
        g_array_index(frames, struct source_frame, frames->len - 1).function = place.function;

    g_autoptr(GString) numbers = g_string_new(NULL);
    for (guint i = 0; i < frames->len; i++) {
        const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);
        wire_put_varint(numbers, function_number(describer, frame, place.module));
        wire_put_varint(numbers, source_number(describer, frame->line.file, origin, place.binary));
        wire_put_varint(numbers, frame->line.number);
    }
    g_autoptr(GString) record = g_string_new(NULL);
    wire_put_number(record, DESCRIPTION_LOCATION, location);
    wire_put_number(record, DESCRIPTION_HAS_SYMBOL, place.function != NULL);
    wire_put_number(record, DESCRIPTION_OFFSET, place.offset);
    wire_put_message(record, DESCRIPTION_FRAMES, numbers);
    wire_put_message(describer->records, RECORD_DESCRIPTION, record);
}
